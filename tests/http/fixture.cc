#include "tests/http/fixture.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <stdexcept>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "bank.waybill.h"
#include "view/json_value.h"
#include "waybill/builtin.waybill.h"
#include "waybill/saga.h"
#include "waybill/service_application.h"

namespace waybill::http_test {
namespace {

using view::JsonValue;

void ReadHead(const std::string& head, Response& response) {
  for (const absl::string_view line : absl::StrSplit(head, "\r\n", absl::SkipEmpty())) {
    const std::pair<std::string, std::string> header = absl::StrSplit(line, absl::MaxSplits(": ", 1));
    if (header.first.starts_with("HTTP/1.1 ")) response.status = std::stoi(header.first.substr(9));
    response.headers[absl::AsciiStrToLower(header.first)] = header.second;
  }
}

size_t Append(char* bytes, size_t /*one*/, size_t size, void* text) {
  static_cast<std::string*>(text)->append(bytes, size);
  return size;
}

Response Perform(const HttpClient& client, const std::string& path, const std::string* body,
                 const Strings& headers) {
  Response response;
  std::string head;
  curl_slist* list = nullptr;
  for (const std::string& header : headers) list = curl_slist_append(list, header.c_str());
  CURL* curl = curl_easy_init();
  curl_easy_setopt(curl, CURLOPT_URL, (client.url + path).c_str());
  curl_easy_setopt(curl, CURLOPT_PROXY, "");
  curl_easy_setopt(curl, CURLOPT_TIMEOUT, static_cast<long>(test_support::kPatience.count()));
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, list);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Append);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &response.body);
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, &head);
  if (body != nullptr) {
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, static_cast<long>(body->size()));
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body->data());
  }
  if (!client.authority.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, client.authority.c_str());
  if (!client.identity.empty()) {
    curl_easy_setopt(curl, CURLOPT_SSLCERT, (client.identity + ".pem").c_str());
    curl_easy_setopt(curl, CURLOPT_SSLKEY, (client.identity + ".key").c_str());
  }
  const CURLcode outcome = curl_easy_perform(curl);
  curl_easy_cleanup(curl);
  curl_slist_free_all(list);
  if (outcome != CURLE_OK) return {.body = curl_easy_strerror(outcome)};
  ReadHead(head, response);
  return response;
}

class Teller final : public bank::TellerSkeleton {
 public:
  absl::StatusOr<bank::Slip> Echo(Context& context, const bank::Slip& slip) override {
    if (absl::Status filed = File(context, slip); !filed.ok()) return filed;
    return slip;
  }
  absl::StatusOr<bank::Slip> EchoLater(Context& context, const bank::Slip& slip) override {
    return Echo(context, slip);
  }
  absl::Status File(Context& context, const bank::Slip& slip) override {
    Record(absl::StrCat(slip.cents(), " from ", std::string(context.caller().application()), " key ",
                        context.key(), " headers ",
                        absl::StrJoin(context.headers(), " ", absl::PairFormatter(":"))));
    return slip.refusal().empty() ? absl::OkStatus() : absl::FailedPreconditionError(slip.refusal());
  }
  absl::Status Print(Context& /*context*/, const std::vector<bank::Lines>& batch) override {
    std::string all;
    for (const bank::Lines& lines : batch) absl::StrAppend(&all, "[", lines.data(), "]");
    Record(all);
    return absl::OkStatus();
  }

  void Record(const std::string& call) {
    const std::scoped_lock lock(mutex_);
    calls_.push_back(call);
  }
  Strings calls() const {
    const std::scoped_lock lock(mutex_);
    return calls_;
  }

 private:
  mutable std::mutex mutex_;
  Strings calls_;
};

// Makes each fault a dead letter, which a test can look at.
class Alarms final : public FaultsSkeleton {
 public:
  absl::Status OnFault(Context& /*context*/, const Fault& /*fault*/) override {
    return absl::FailedPreconditionError("nobody is on call");
  }
};

class Loans final : public Saga<bank::Slip, bank::Slip::Phase> {
 public:
  Loans() : Saga("bank.Loans") {
    StartOn(bank::LoansMethods::kOpen, [](Step& step, const bank::Slip& slip) {
      step.data() = slip;
      step.Undo("Bank", bank::TellerMethods::kFile, slip);
      step.Become(bank::Slip::OPENED);
    });
  }
};

}  // namespace

std::string JsonAt(const std::string& json, const std::string& path) {
  const absl::StatusOr<JsonValue> whole = JsonValue::Parse(json);
  if (!whole.ok()) throw std::runtime_error("not JSON: " + json);
  const JsonValue* value = &*whole;
  for (const std::string& step : Strings(absl::StrSplit(path, ' '))) {
    size_t index = 0;
    const bool is_item = absl::SimpleAtoi(step, &index) && index < value->items.size();
    value = value->kind == JsonValue::Kind::kList && is_item ? &value->items[index] : value->Find(step);
    if (value == nullptr) return "(absent)";
  }
  return value->kind == JsonValue::Kind::kText ? value->text : value->ToString();
}

::testing::AssertionResult IsError(const Response& response, int status, const std::string& cause) {
  const bool fits = response.status == status && response.At("error code") != "(absent)" &&
                    response.At("error message").find(cause) != std::string::npos;
  return ::testing::AssertionResult(fits) << response.status << " " << response.body.substr(0, 1000);
}

Response HttpClient::Get(const std::string& path, const Strings& headers) const {
  return Perform(*this, path, nullptr, headers);
}

Response HttpClient::Post(const std::string& path, const std::string& body, Strings headers) const {
  if (std::ranges::none_of(headers, [](const auto& header) { return header.starts_with("Content-Type"); }))
    headers.emplace_back("Content-Type: application/json");
  return Perform(*this, path, &body, headers);
}

RawConnection::RawConnection(const std::string& address, std::string_view first_bytes)
    : socket_(test_support::ConnectToLoopback(address)) {
  const timeval patience{.tv_sec = test_support::kPatience.count(), .tv_usec = 0};
  test_support::Checked(setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience),
                        "connect");
  Send(first_bytes);
}

void RawConnection::StopSending() const { shutdown(socket_.get(), SHUT_WR); }

bool RawConnection::Receive() {
  std::array<char, 4096> bytes{};
  const ssize_t size = recv(socket_.get(), bytes.data(), bytes.size(), 0);
  if (size < 0 && errno == EAGAIN) throw std::runtime_error("the broker neither answers nor closes");
  if (size > 0) unread_.append(bytes.data(), size);
  return size > 0;
}

Response RawConnection::ReadResponse() {
  while (unread_.find("\r\n\r\n") == std::string::npos) {
    if (!Receive()) return {};
  }
  Response response;
  const size_t head_size = unread_.find("\r\n\r\n") + 4;
  ReadHead(unread_.substr(0, head_size), response);
  const size_t body_size = std::stoul("0" + response.headers["content-length"]);
  while (unread_.size() < head_size + body_size) {
    if (!Receive()) return {};
  }
  response.body = unread_.substr(head_size, body_size);
  unread_.erase(0, head_size + body_size);
  return response;
}

std::string RawConnection::ReadToEnd() {
  while (Receive()) {
  }
  return std::exchange(unread_, "");
}

struct Bank::Parts {
  explicit Parts(const std::string& broker) : application("Bank", {.broker = broker}) {}

  Teller teller;
  Loans loans;
  Alarms alarms;
  ServiceApplication application;
};

Bank::Bank(const BrokerProcess& broker) : parts_(std::make_unique<Parts>(broker.address())) {
  parts_->application.Add(parts_->teller).Add(parts_->loans).Add(parts_->alarms);
  parts_->application.Subscribe<bank::Card>("cards.*", [this](Context& /*context*/, const bank::Card& card) {
    parts_->teller.Record("card of " + card.holder());
    return absl::OkStatus();
  });
  if (const absl::Status started = parts_->application.Start(); !started.ok())
    throw std::runtime_error(started.ToString());
  const HttpClient http{.url = "http://" + broker.http_address()};
  if (!Eventually([&] { return http.Get("/api/v1/services").At("applications 0 address") == "Bank@local"; }))
    throw std::runtime_error("the broker does not list Bank");
}

Bank::~Bank() = default;

Strings Bank::AwaitCalls(size_t count) const {
  EXPECT_TRUE(Eventually([&] { return parts_->teller.calls().size() >= count; }));
  return parts_->teller.calls();
}

}  // namespace waybill::http_test
