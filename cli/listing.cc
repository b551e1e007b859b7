#include "cli/listing.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "cli/client_flags.h"
#include "cli/output.h"
#include "rpc/wire/ids.h"
#include "view/payloads.h"
#include "view/report.h"
#include "view/text.h"

namespace waybill::cli {
namespace {

constexpr int64_t kDefaultLimit = 100;
constexpr int64_t kLargestPage = 1000;
constexpr std::array kHeadings{"ID",     "APPLICATION", "STATE", "REASON",  "ACCEPTED", "ATTEMPTS",
                               "METHOD", "KEY",         "ERROR", "PAYLOAD", "NODE"};

// Prints JSON as the reports come, or gathers them into a table.
class ReportPrinter {
 public:
  ReportPrinter(const Admin& admin, std::vector<Column> columns, bool json)
      : decoder_(admin), columns_(std::move(columns)), json_(json) {}

  void Add(const admin::MessageReport& report) {
    if (json_) return Print(Json(report).ToString());
    nodes_.push_back(report.node());
    Row& row = rows_.emplace_back();
    for (const Column column : columns_) row.push_back(Cell(report, column));
  }

  void Finish() {
    if (rows_.empty()) return;
    Row& headings = *rows_.emplace(rows_.begin());
    for (const Column column : columns_) headings.emplace_back(kHeadings.at(static_cast<size_t>(column)));
    if (std::set<std::string>(nodes_.begin(), nodes_.end()).size() > 1 &&
        std::ranges::count(columns_, Column::kNode) == 0)
      InsertNodes();
    PrintTable(std::move(rows_));
  }

 private:
  // A message that has moved with its partition has a report on each node.
  void InsertNodes() {
    for (size_t i = 0; i < rows_.size(); ++i)
      rows_[i].insert(rows_[i].begin() + 1, i == 0 ? "NODE" : nodes_[i - 1]);
  }

  view::JsonObject Json(const admin::MessageReport& report) {
    view::JsonObject json = view::ReportJson(report);
    if (std::ranges::count(columns_, Column::kPayload) > 0) decoder_.Masked(report).AddTo(json, "payload");
    return json;
  }

  std::string Cell(const admin::MessageReport& report, Column column) {
    switch (column) {
      case Column::kId:
        return wire::IdText(report.message().id());
      case Column::kApplication:
        return report.application();
      case Column::kState:
        return view::StateName(report.state());
      case Column::kReason:
        return std::string(ReasonName(report.reason()));
      case Column::kAccepted:
        return view::TimeText(report.message().accepted_at_ms());
      case Column::kAttempts:
        return std::to_string(report.attempts());
      case Column::kMethod:
        return report.message().method();
      case Column::kKey:
        return view::Printable(report.message().key(), kWidestCell);
      case Column::kError:
        return report.has_last_error() ? view::Printable(view::ErrorText(report.last_error()), kWidestCell)
                                       : "";
      case Column::kPayload:
        return (report.message().has_edit() ? "(edited) " : "") + decoder_.Masked(report).ToText(kWidestCell);
      case Column::kNode:
        return report.node();
    }
    return "";
  }

  view::PayloadDecoder decoder_;
  const std::vector<Column> columns_;
  const bool json_;
  std::vector<Row> rows_;
  // Of each report.
  std::vector<std::string> nodes_;
};

}  // namespace

int64_t LimitOf(const Arguments& arguments) { return arguments.Find(kLimit).value_or(kDefaultLimit); }

absl::Status CheckComplete(const admin::Response& response) {
  for (const admin::UnansweredNode& node : response.unanswered()) {
    Note(absl::StrCat("left out the part of ", node.application(), " on node ", node.node(),
                      ", which did not answer: ", node.error()));
  }
  return response.unanswered().empty() ? absl::OkStatus() : absl::UnavailableError("the list is incomplete");
}

void PrintReports(const Arguments& arguments, const Admin& admin, std::vector<Column> columns,
                  const std::vector<admin::MessageReport>& reports) {
  ReportPrinter printer(admin, std::move(columns), arguments.Has(kJson));
  for (const admin::MessageReport& report : reports) printer.Add(report);
  printer.Finish();
}

absl::StatusOr<int64_t> ForEachListed(const Arguments& arguments, const Admin& admin, const PageRequest& page,
                                      absl::FunctionRef<void(const admin::Response&, int index)> take) {
  const int64_t limit = LimitOf(arguments);
  int64_t found = 0;
  std::string cursor;
  absl::Status complete;
  do {
    const auto wanted = static_cast<uint32_t>(std::min(limit - found, kLargestPage - 1) + 1);
    admin::Request request = Addressed(arguments, page(wanted, cursor));
    request.set_allow_partial(true);
    const absl::StatusOr<admin::Response> response = admin.Ask(std::move(request));
    if (!response.ok()) return response.status();
    complete.Update(CheckComplete(*response));
    const int listed = response->messages_size() + response->states_size() + response->ended_sagas_size() +
                       response->schedules_size() + response->runs_size();
    for (int index = 0; index < listed; ++index) {
      if (++found > limit) return complete.ok() ? absl::StatusOr<int64_t>(found) : complete;
      take(*response, index);
    }
    if (absl::Status written = Flush(); !written.ok()) return written;
    cursor = response->cursor();
  } while (!cursor.empty());
  if (!complete.ok()) return complete;
  return found;
}

absl::Status EndList(const Arguments& arguments, const absl::StatusOr<int64_t>& found,
                     std::string_view none) {
  if (!found.ok()) return found.status();
  const int64_t limit = LimitOf(arguments);
  if (*found == 0 && !arguments.Has(kJson)) Note(none);
  if (*found > limit)
    Note(absl::StrCat("there are more than these ", limit, "; --limit unlimited lists all"));
  return absl::OkStatus();
}

absl::Status List(const Arguments& arguments, const Listing& listing) {
  const absl::StatusOr<Client> client = Connect(arguments);
  if (!client.ok()) return client.status();
  const Admin admin(*client);
  ReportPrinter printer(admin, listing.columns, arguments.Has(kJson));
  const auto take = [&](const admin::Response& response, int index) {
    printer.Add(response.messages(index));
  };
  const absl::StatusOr<int64_t> found = ForEachListed(arguments, admin, listing.page, take);
  printer.Finish();
  return EndList(arguments, found, listing.none);
}

}  // namespace waybill::cli
