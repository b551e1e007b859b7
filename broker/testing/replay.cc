#include "waybill/testing/replay.h"

#include <algorithm>
#include <fstream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "google/protobuf/util/json_util.h"
#include "rpc/wire/names.h"
#include "rpc/workflow/workflow_run.h"

namespace waybill::testing {
namespace {

constexpr size_t kMaxReportedRuns = 20;

absl::StatusOr<wire::ExportedRun> ParseExportedRun(const std::string& line) {
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  wire::ExportedRun exported;
  if (const auto parsed = google::protobuf::util::JsonStringToMessage(line, &exported, options); !parsed.ok())
    return absl::InvalidArgumentError(std::string(parsed.message()));
  if (exported.run().method().empty() || exported.entries().empty())
    return absl::InvalidArgumentError("it has no workflow or no journal");
  return exported;
}

absl::Status ReplayExportedRun(const internal::ServiceTable& table, const wire::ExportedRun& exported) {
  const auto definition = std::ranges::find_if(
      table.workflows, [&](const auto& workflow) { return workflow->start.name == exported.run().method(); });
  if (definition == table.workflows.end()) return absl::NotFoundError("the service has no such workflow");
  internal::JournalSpan entries = internal::SpanOf(exported.entries());
  // An admin has ended such a run, and not its code.
  if (exported.run().state() == wire::RunReport::TERMINATED &&
      entries.back()->kind() == wire::JournalEntry::END)
    entries = entries.first(entries.size() - 1);
  return internal::WorkflowRun(**definition, exported.run().run()).Replay(entries);
}

}  // namespace

absl::StatusOr<size_t> ReplayJournals(const Service& hosted, const std::string& path) {
  std::ifstream file(path);
  if (!file) return absl::NotFoundError(absl::StrCat("cannot read ", path));
  const internal::ServiceTable& table = internal::TableOf(hosted);
  size_t replayed = 0;
  size_t failed = 0;
  std::string problems;
  std::string line;
  for (size_t number = 1; std::getline(file, line); ++number) {
    if (absl::StripAsciiWhitespace(line).empty()) continue;
    const absl::StatusOr<wire::ExportedRun> exported = ParseExportedRun(line);
    if (!exported.ok()) {
      return absl::InvalidArgumentError(absl::StrCat(
          path, ":", number, ": not a line of `waybill workflow export`: ", exported.status().message()));
    }
    const wire::RunReport& run = exported->run();
    if (!run.method().starts_with(table.name + "/")) continue;
    ++replayed;
    const absl::Status status = ReplayExportedRun(table, *exported);
    if (!status.ok() && ++failed <= kMaxReportedRuns)
      absl::StrAppend(&problems, "\n", run.method(), " ", wire::Quoted(run.key()), ": ", status.message());
  }
  if (replayed == 0) return absl::NotFoundError(absl::StrCat(path, " has no run of ", table.name));
  if (failed == 0) return replayed;
  return absl::FailedPreconditionError(
      absl::StrCat(failed, " of ", replayed, " runs would be held:", problems));
}

}  // namespace waybill::testing
