#include "cli/schedule_output.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "cli/listing.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/schedule_headers.h"
#include "view/report.h"
#include "view/schedules.h"
#include "view/text.h"

namespace waybill::cli {
namespace {

using admin::ScheduleSettings;

std::string ScheduleTimes(const ScheduleSettings& settings) {
  if (settings.every_ms() > 0) return "every " + view::DurationText(settings.every_ms());
  return settings.cron() + " " + (settings.zone().empty() ? "UTC" : settings.zone());
}

std::string ScheduleState(const admin::ScheduleStatus& status) {
  if (status.paused()) return "paused";
  return status.problem().empty() ? "active" : "blocked: " + status.problem();
}

std::string RunOutcome(const admin::ScheduleRun& run) {
  const std::string state = view::RunStateName(run.state());
  return run.count() > 1 ? absl::StrCat(state, " ", run.count()) : state;
}

void PrintScheduleRuns(const admin::ScheduleStatus& status) {
  std::vector<Row> rows{{"DUE", "STATE", "ID", "TOOK", "ERROR"}};
  for (const admin::ScheduleRun& run : status.runs()) {
    rows.push_back({wire::ScheduleTimeText(run.due_at_ms()),
                    RunOutcome(run) + (run.manual() ? " (manual)" : ""),
                    run.has_id() ? wire::IdText(run.id()) : "",
                    run.ended_at_ms() < run.sent_at_ms() || !run.has_id()
                        ? ""
                        : view::DurationText(run.ended_at_ms() - run.sent_at_ms()),
                    run.has_error() ? view::ErrorText(run.error()) : ""});
  }
  Print("");
  PrintTable(std::move(rows));
}

}  // namespace

Row ScheduleColumns() { return {"NAME", "WHEN", "TO", "NEXT", "LAST DUE", "LAST RUN", "STATE"}; }

Row ScheduleRow(const admin::ScheduleStatus& status) {
  const bool has_run = !status.runs().empty();
  return {status.settings().name(),
          ScheduleTimes(status.settings()),
          status.settings().to(),
          status.next_at_ms().empty() ? "" : wire::ScheduleTimeText(status.next_at_ms(0)),
          has_run ? wire::ScheduleTimeText(status.runs(0).due_at_ms()) : "",
          has_run ? RunOutcome(status.runs(0)) : "",
          ScheduleState(status)};
}

void PrintSchedule(const admin::ScheduleStatus& status, const view::Payload& payload) {
  const ScheduleSettings& settings = status.settings();
  const admin::ScheduleCounts& counts = status.counts();
  std::vector<Row> rows{
      {"name", settings.name() + (status.from_file() ? " (from the file)" : "")},
      {"state", ScheduleState(status)},
      {"when", ScheduleTimes(settings)},
      {"from", settings.from()},
      {"to", settings.to()},
      {"method", settings.method()},
      {"payload", payload.ToText(kWidestCell)},
      {"overlap", absl::AsciiStrToLower(ScheduleSettings::Overlap_Name(settings.overlap()))},
      {"catch_up", absl::AsciiStrToLower(ScheduleSettings::CatchUp_Name(settings.catch_up()))},
      {"runs", absl::StrCat(counts.started(), " started, ", counts.failed(), " failed, ", counts.skipped(),
                            " skipped, ", counts.missed(), " missed")}};
  if (!settings.key().empty()) rows.push_back({"key", settings.key()});
  if (!settings.tenant().empty()) rows.push_back({"tenant", settings.tenant()});
  for (const auto& [name, value] : view::ScheduleHeaders(settings))
    rows.push_back({"header", absl::StrCat(name, "=", value)});
  if (!status.owner().empty()) rows.push_back({"owner", status.owner()});
  for (const int64_t time : status.next_at_ms()) rows.push_back({"next", wire::ScheduleTimeText(time)});
  PrintTable(std::move(rows));
  if (!status.runs().empty()) PrintScheduleRuns(status);
}

}  // namespace waybill::cli
