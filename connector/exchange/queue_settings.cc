#include "connector/exchange/queue_settings.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "rpc/wire/names.h"

namespace waybill::connector::exchange {
namespace {

constexpr const char* kQuery =
    "SELECT q.Queue_Id, q.Host_Id, q.Direction, q.Name, q.Exchange, q.SenderPollInterval, q.Codepage, "
    "CASE WHEN q.Base64Data <> {no} THEN 1 ELSE 0 END, CASE WHEN h.SslEnabled <> {no} THEN 1 ELSE 0 END, "
    "h.Host, h.Port, h.VirtualHost, h.Username, h.Password, h.PrefetchCount "
    "FROM Queues q LEFT JOIN Hosts h ON h.Host_Id = q.Host_Id";
enum QueueColumn : uint8_t {
  kQueueId,
  kHostId,
  kDirection,
  kName,
  kExchange,
  kPollInterval,
  kCodePage,
  kBase64,
  kTls,
  kHost,
  kPort,
  kVirtualHost,
  kUser,
  kPassword,
  kPrefetch
};

constexpr int kDefaultPollMs = 10'000;
constexpr int kMaxShort = std::numeric_limits<uint16_t>::max();

// Reads the cells of a row, and remembers the first that is wrong.
class RowReader {
 public:
  explicit RowReader(const sql::Row& row) : row_(row) {}

  std::string Text(QueueColumn column, const char* fallback = "") const {
    return row_[column].value_or("").empty() ? fallback : *row_[column];
  }

  std::string Trimmed(QueueColumn column) const {
    return std::string(absl::StripAsciiWhitespace(Text(column)));
  }

  std::string Name(QueueColumn column, const char* name, const char* fallback = "") {
    Expect(Text(column).size() <= amqp::kMaxNameBytes,
           absl::StrCat(name, " has more than ", amqp::kMaxNameBytes, " bytes"));
    return Text(column, fallback);
  }

  int Number(QueueColumn column, const char* name, int fallback, int min,
             int max = std::numeric_limits<int>::max()) {
    const std::optional<int64_t> number = Trimmed(column).empty() ? fallback : sql::IntegerOf(row_[column]);
    const bool fits = number && *number >= min && *number <= max;
    Expect(fits,
           absl::StrCat(name, " is ", wire::Quoted(Text(column)), ", not a number from ", min, " to ", max));
    return fits ? static_cast<int>(*number) : fallback;
  }

  void Expect(bool holds, const std::string& problem) {
    if (!holds) status_.Update(absl::InvalidArgumentError(problem));
  }

  const absl::Status& status() const { return status_; }

 private:
  const sql::Row& row_;
  absl::Status status_;
};

amqp::Server ServerOf(RowReader& cells, const Settings& settings) {
  cells.Expect(!cells.Trimmed(kHost).empty(),
               "Hosts has no Host with Host_Id " + cells.Text(kHostId, "NULL"));
  const bool tls = cells.Text(kTls) == "1";
  return {.host = cells.Trimmed(kHost),
          .port = cells.Number(kPort, "Port", tls ? amqp::kTlsPort : amqp::kPlainPort, 1, kMaxShort),
          .virtual_host = cells.Name(kVirtualHost, "VirtualHost", "/"),
          .user = cells.Text(kUser, "guest"),
          .password = cells.Text(kPassword, "guest"),
          .tls = tls,
          .certificates = settings.certificates,
          .prefetch = static_cast<uint16_t>(cells.Number(kPrefetch, "PrefetchCount", 1, 0, kMaxShort)),
          .create_queues = settings.create_queues};
}

absl::StatusOr<QueueSettings> QueueSettingsOf(const sql::Row& row, const Settings& settings) {
  RowReader cells(row);
  const std::string direction = absl::AsciiStrToLower(cells.Trimmed(kDirection));
  cells.Expect(direction == "in" || direction == "out",
               absl::StrCat("Direction is ", wire::Quoted(cells.Trimmed(kDirection)), ", not In or Out"));
  QueueSettings queue{
      .queue_id = sql::IntegerOf(row[kQueueId]).value_or(0),
      .host_id = sql::IntegerOf(row[kHostId]).value_or(0),
      .outbound = direction == "out",
      .server = ServerOf(cells, settings),
      .target = {.exchange = cells.Name(kExchange, "Exchange"), .routing_key = cells.Name(kName, "Name")},
      .poll_interval = absl::Milliseconds(
          std::max(1, cells.Number(kPollInterval, "SenderPollInterval", kDefaultPollMs, 0))),
      .codec = {.base64 = cells.Text(kBase64) == "1",
                .code_page = cells.Number(kCodePage, "Codepage", Codec::kUtf8, 0)}};
  cells.Expect(!queue.target.routing_key.empty() || (queue.outbound && !queue.target.exchange.empty()),
               "Name is empty");
  absl::Status status = cells.status();
  status.Update(queue.codec.Check());
  if (!status.ok()) return status;
  return queue;
}

}  // namespace

absl::StatusOr<QueuesById> ReadQueues(Session& session, const Settings& settings) {
  const absl::StatusOr<sql::Rows> rows = session.Query(kQuery);
  if (!rows.ok()) {
    absl::Status explained = session.Require("Hosts", "1");
    explained.Update(session.Require("Queues", "1"));
    return absl::IsFailedPrecondition(explained) ? explained : rows.status();
  }
  QueuesById queues;
  for (const sql::Row& row : *rows)
    queues.emplace(sql::IntegerOf(row[kQueueId]).value_or(0), QueueSettingsOf(row, settings));
  return queues;
}

std::vector<Session::Table> Tables() {
  return {
      {.name = "Hosts",
       .columns = "Host_Id {serial}, Host {short_text} NOT NULL, Port INTEGER, VirtualHost {short_text}, "
                  "Username {short_text}, Password {short_text}, SslEnabled {flag} NOT NULL DEFAULT {no}, "
                  "PrefetchCount INTEGER"},
      {.name = "Queues",
       .columns = "Queue_Id {serial}, Host_Id BIGINT NOT NULL, Direction CHAR(10) NOT NULL, "
                  "Name {short_text} NOT NULL, SenderPollInterval INTEGER, "
                  "Base64Data {flag} NOT NULL DEFAULT {no}, Codepage INTEGER, Exchange {short_text}"},
      {.name = "Inbound",
       .columns = "Message_Id {serial}, QueueId BIGINT NOT NULL, DateReceived {time} NOT NULL, "
                  "DateRead {time}, Message {text}"},
      {.name = "Outbound",
       .columns = "Message_Id {serial}, QueueId BIGINT NOT NULL, DateWritten {time}, DateSent {time}, "
                  "Message {text}, ErrorFlag {flag} NOT NULL DEFAULT {no}, AppMsgId {short_text}",
       .index = "QueueId, Message_Id",
       .unless_set = "DateSent"},
      {.name = "Log",
       .columns = "Log_Id {serial}, Timestamp {time} NOT NULL, Source {short_text}, IsError {flag} NOT NULL, "
                  "HostId BIGINT, QueueId BIGINT, Inbound_Id BIGINT, Outbound_Id BIGINT, Message {text}, "
                  "Details {text}"}};
}

}  // namespace waybill::connector::exchange
