#include "cli/listing.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_cat.h"
#include "cli/client_flags.h"
#include "cli/output.h"
#include "cli/payloads.h"
#include "cli/report.h"
#include "cli/text.h"
#include "rpc/wire/ids.h"

namespace waybill::cli {
namespace {

constexpr int64_t kDefaultLimit = 100;
constexpr int64_t kLargestPage = 1000;
constexpr size_t kWidestCell = 60;
constexpr std::array kHeadings{"ID",       "APPLICATION", "STATE", "REASON", "ACCEPTED",
                               "ATTEMPTS", "METHOD",      "KEY",   "ERROR",  "PAYLOAD"};

// Prints JSON as the reports come, or gathers them into a table.
class ReportPrinter {
 public:
  ReportPrinter(const Admin& admin, std::vector<Column> columns, bool json)
      : decoder_(admin), columns_(std::move(columns)), json_(json) {}

  void Add(const admin::MessageReport& report) {
    if (json_) return Print(Json(report).ToString());
    Row& row = rows_.emplace_back();
    for (const Column column : columns_) row.push_back(Cell(report, column));
  }

  void Finish() {
    if (rows_.empty()) return;
    Row& headings = *rows_.emplace(rows_.begin());
    for (const Column column : columns_) headings.emplace_back(kHeadings.at(static_cast<size_t>(column)));
    PrintTable(std::move(rows_));
  }

 private:
  Payload PayloadOf(const admin::MessageReport& report) {
    return decoder_.Request(report.application(), report.message().method(), report.message().payload());
  }

  JsonObject Json(const admin::MessageReport& report) {
    JsonObject json = ReportJson(report);
    if (std::ranges::count(columns_, Column::kPayload) > 0) PayloadOf(report).AddTo(json, "payload");
    return json;
  }

  std::string Cell(const admin::MessageReport& report, Column column) {
    switch (column) {
      case Column::kId:
        return wire::IdText(report.message().id());
      case Column::kApplication:
        return report.application();
      case Column::kState:
        return StateName(report.state());
      case Column::kReason:
        return std::string(ReasonName(report.reason()));
      case Column::kAccepted:
        return TimeText(report.message().accepted_at_ms());
      case Column::kAttempts:
        return std::to_string(report.attempts());
      case Column::kMethod:
        return report.message().method();
      case Column::kKey:
        return Printable(report.message().key(), kWidestCell);
      case Column::kError:
        return report.has_last_error() ? Printable(ErrorText(report.last_error()), kWidestCell) : "";
      case Column::kPayload:
        return PayloadOf(report).ToText(kWidestCell);
    }
    return "";
  }

  PayloadDecoder decoder_;
  const std::vector<Column> columns_;
  const bool json_;
  std::vector<Row> rows_;
};

// Gives how many reports it met. That is `limit` + 1 if there are more than it passed on.
absl::StatusOr<int64_t> Walk(const Admin& admin, const Listing& listing, int64_t limit,
                             ReportPrinter& printer) {
  int64_t met = 0;
  std::string cursor;
  do {
    const auto wanted = static_cast<uint32_t>(std::min(limit - met, kLargestPage - 1) + 1);
    const absl::StatusOr<admin::Response> page = admin.Ask(listing.page(wanted, cursor));
    if (!page.ok()) return page.status();
    for (const admin::MessageReport& report : page->messages()) {
      if (++met > limit) return met;
      printer.Add(report);
    }
    if (absl::Status written = Flush(); !written.ok()) return written;
    cursor = page->cursor();
  } while (!cursor.empty());
  return met;
}

}  // namespace

absl::Status List(const Arguments& arguments, const Listing& listing) {
  const absl::StatusOr<Client> client = Connect(arguments);
  if (!client.ok()) return client.status();
  const Admin admin(*client);
  const int64_t limit = arguments.Find(kLimit).value_or(kDefaultLimit);
  ReportPrinter printer(admin, listing.columns, arguments.Has(kJson));
  const absl::StatusOr<int64_t> met = Walk(admin, listing, limit, printer);
  printer.Finish();
  if (!met.ok()) return met.status();
  if (*met == 0 && !arguments.Has(kJson)) Note(listing.none);
  if (*met > limit) Note(absl::StrCat("there are more than these ", limit, "; --limit unlimited lists all"));
  return absl::OkStatus();
}

}  // namespace waybill::cli
