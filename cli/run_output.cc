#include "cli/run_output.h"

#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "cli/listing.h"
#include "rpc/wire/ids.h"
#include "view/journal.h"
#include "view/report.h"
#include "view/run_diagnosis.h"
#include "view/runs.h"
#include "view/text.h"

namespace waybill::cli {
namespace {

// `--json` has the whole payload.
constexpr size_t kWidestJournalDetail = 120;

std::string RunStateText(const wire::RunReport& run) {
  return view::RunStateName(run.state()) +
         (view::IsOpen(run.state()) && run.cancel_requested() ? " (cancelling)" : "");
}

void PrintRunFacts(const wire::RunReport& run) {
  std::vector<Row> rows{{"workflow:", run.method()},
                        {"key:", run.key()},
                        {"run:", view::RunIdText(run.run())},
                        {"state:", RunStateText(run)},
                        {"started:", absl::StrCat(view::TimeText(run.started_at_ms()), " by ", run.caller(),
                                                  ", as ", wire::IdText(run.start()))}};
  if (run.restarts() > 0) rows.push_back({"restarts:", absl::StrCat(run.restarts())});
  if (!run.status().empty()) rows.push_back({"status:", run.status()});
  PrintTable(std::move(rows));
}

std::string JournalDetail(const view::JournalDecoder& decoder, const wire::JournalEntry& entry) {
  if (entry.has_error()) return view::Printable(view::ErrorText(entry.error()), kWidestJournalDetail);
  const std::optional<view::Payload> payload = decoder.Masked(entry);
  return payload ? payload->ToText(kWidestJournalDetail) : "";
}

void PrintTimeline(const view::JournalDecoder& decoder, const std::vector<view::TimelineEntry>& timeline) {
  std::vector<Row> rows{{"#", "TIME", "WHAT", "DETAIL"}};
  for (const view::TimelineEntry& item : timeline) {
    rows.push_back({absl::StrCat(item.number), view::TimeText(item.at_ms), view::EntrySummary(item.entry),
                    JournalDetail(decoder, item.entry)});
  }
  PrintTable(std::move(rows));
}

void PrintDiagnosis(const wire::RunReport& run, const view::RunDiagnosis& diagnosis) {
  Print(view::Printable(view::RunSummary(run)));
  if (run.waiting_inputs() > 0)
    Print(absl::StrCat("Kept until it goes on: ", view::Counted(run.waiting_inputs(), "input"), "."));
  for (const view::RunDiagnosis::OpenStep& step : diagnosis.open_steps) {
    Print(view::Printable(
        absl::StrCat("Step ", step.item.number,
                     " is open: ", step.why.empty() ? view::EntrySummary(step.item.entry) + "." : step.why)));
  }
  for (const std::string& obstacle : diagnosis.obstacles) Print(view::Printable("WARNING: " + obstacle));
}

}  // namespace

Row RunHeadings() { return {"KEY", "WORKFLOW", "STATE", "STARTED", "UPDATED", "STATUS", "WAITS-FOR/ERROR"}; }

Row RunRow(const wire::RunReport& run) {
  return {view::Printable(run.key(), kWidestCell),
          view::ShortMethodName(run.method()),
          RunStateText(run),
          view::TimeText(run.started_at_ms()),
          view::TimeText(run.updated_at_ms()),
          view::Printable(run.status(), kWidestCell),
          view::Printable(run.has_error() ? view::ErrorText(run.error()) : run.waiting_for(), kWidestCell)};
}

void PrintRun(const Admin& admin, const wire::ExportedRun& journal, const std::string& node, bool json) {
  const wire::RunReport& run = journal.run();
  view::PayloadDecoder payloads(admin);
  const view::JournalDecoder decoder(payloads, run, node);
  const std::vector<view::TimelineEntry> timeline = view::TimelineOf(journal.entries(), /*first_number=*/0);
  const view::RunDiagnosis diagnosis = view::RunDiagnosis::Of(admin, run, node);
  if (json) {
    view::JsonObject object = decoder.RunWithReply();
    object.Objects("journal", view::EachAsJson(timeline, [&](const view::TimelineEntry& item) {
                     return decoder.Json(item);
                   }));
    diagnosis.AddTo(object, decoder);
    return Print(object.ToString());
  }
  PrintRunFacts(run);
  Print("");
  PrintTimeline(decoder, timeline);
  Print("");
  PrintDiagnosis(run, diagnosis);
}

}  // namespace waybill::cli
