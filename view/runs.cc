#include "view/runs.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/names.h"
#include "view/report.h"
#include "view/text.h"

namespace waybill::view {

using wire::RunReport;

bool IsOpen(RunReport::State state) { return state == RunReport::RUNNING || state == RunReport::HELD; }

std::string RunStateName(RunReport::State state) {
  if (state == RunReport::NO_STATE || !RunReport::State_IsValid(state)) return "unknown";
  return absl::AsciiStrToLower(RunReport::State_Name(state));
}

absl::StatusOr<RunStates> ParseRunStates(std::string_view text) {
  RunStates states;
  for (const absl::string_view name : absl::StrSplit(wire::Absl(text), ',')) {
    if (RunReport::State state{};
        RunReport::State_Parse(absl::AsciiStrToUpper(name), &state) && state != RunReport::NO_STATE) {
      states.push_back(state);
    } else if (name == "open") {
      states.insert(states.end(), {RunReport::RUNNING, RunReport::HELD});
    } else {
      return absl::InvalidArgumentError(
          wire::Quoted(std::string(name)) +
          " is not open, running, held, completed, failed, cancelled, terminated or restarted");
    }
  }
  return states;
}

std::string RunIdText(uint64_t run) { return absl::StrCat(absl::Hex(run, absl::kZeroPad16)); }

absl::StatusOr<uint64_t> ParseRunId(std::string_view text) {
  if (uint64_t run = 0; absl::SimpleHexAtoi(wire::Absl(text), &run) && run != 0) return run;
  return absl::InvalidArgumentError(wire::Quoted(text) + " is not a run's id, such as 9c1d0a5be27f4c11");
}

std::string ShortMethodName(std::string_view name) { return std::string(name.substr(name.rfind('/') + 1)); }

std::string RunSummary(const RunReport& run) {
  switch (run.state()) {
    case RunReport::RUNNING:
      return absl::StrCat("The run ", run.cancel_requested() ? "has been told to cancel, and " : "",
                          run.waiting_for().empty() ? "is under way" : "waits for " + run.waiting_for(), ".");
    case RunReport::HELD:
      return absl::StrCat("The run is held: ", run.error().message());
    case RunReport::COMPLETED:
      return "The run has completed.";
    case RunReport::FAILED:
      return absl::StrCat("The run has failed: ", ErrorText(run.error()));
    case RunReport::CANCELLED:
      return absl::StrCat("The run was cancelled: ", run.error().message());
    case RunReport::TERMINATED:
      return absl::StrCat("The run was terminated, and sent no undo: ", run.error().message());
    case RunReport::RESTARTED:
      return "The run has gone on with a new journal.";
    default:
      return "The run is in a state that this version of waybill does not know.";
  }
}

JsonObject RunJson(const RunReport& run, std::string_view node) {
  JsonObject json;
  json.Text("application", run.application()).Text("node", node).Text("method", run.method());
  json.Bytes("key", run.key()).Text("run", RunIdText(run.run())).Text("state", RunStateName(run.state()));
  json.Text("id", wire::IdText(run.start())).Text("caller", run.caller());
  if (!run.correlation_id().empty()) json.Bytes("correlation_id", run.correlation_id());
  json.Time("started_at", run.started_at_ms()).Time("updated_at", run.updated_at_ms());
  json.Number("entries", run.entries()).Number("bytes", run.bytes());
  json.Text("status", run.status()).Text("waiting_for", run.waiting_for());
  json.Flag("cancel_requested", run.cancel_requested()).Number("waiting_inputs", run.waiting_inputs());
  json.Number("restarts", run.restarts());
  if (run.has_error()) json.Object("error", ErrorJson(run.error()));
  return json.Text("summary", RunSummary(run));
}

}  // namespace waybill::view
