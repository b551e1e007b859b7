#include "broker/core/workflows/ended_runs.h"

#include <cstdint>

#include "broker/storage/records/run_keys.h"

namespace waybill::core {

void EndedRuns::Keep(const std::string& application, const WorkflowRun& run) {
  const wire::RunReport& report = run.report();
  if (deps_.settings.ended_runs_bytes == 0 || deps_.settings.keep_ended_runs == absl::ZeroDuration() ||
      deps_.disk.is_short())
    return EraseJournal(report);
  storage::Retained value;
  *value.mutable_ended_run() = report;
  value.mutable_ended_run()->set_method(run.workflow);
  runs_.Keep(records::EndedRunKey(application, run.key, report.updated_at_ms(), run.id()), value,
             records::JournalBytes(report.entries(), report.bytes()));
}

void EndedRuns::EraseJournal(const wire::RunReport& run) {
  for (uint32_t entry = 0; entry < run.entries(); ++entry)
    deps_.retention.effects.Erase(records::JournalKey(run.run(), entry));
}

std::string EndedRuns::ResultKey(const WorkflowRun& run, const wire::Message& call) {
  return records::Key(records::Kind::kRunResult)
      .Bytes(run.store_key)
      .Name(call.source())
      .Name(call.id().node())
      .Rest(call.idempotency_key());
}

void EndedRuns::KeepResult(const WorkflowRun& run, const wire::Message& call, const wire::JournalEntry& end) {
  storage::Retained value;
  wire::Result& result = *value.mutable_result();
  result.set_payload(end.payload());
  if (end.has_error()) *result.mutable_error() = end.error();
  results_.Keep(ResultKey(run, call), value);
}

}  // namespace waybill::core
