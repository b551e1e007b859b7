#include "broker/core/workflows/ended_runs.h"

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "broker/storage/records/run_keys.h"

namespace waybill::core {

std::string EndedRuns::EndTimeKey(const std::string& store_key) {
  return records::Key(records::Kind::kRunResult).Bytes(store_key);
}

void EndedRuns::Keep(const std::string& application, const WorkflowRun& run) {
  const wire::RunReport& report = run.report();
  const Settings& settings = deps_.settings;
  const bool is_kept = settings.ended_runs_bytes != 0 && settings.keep_ended_runs != absl::ZeroDuration() &&
                       !deps_.disk.is_short();
  if (!is_kept || settings.keep_ended_runs < settings.keep_early_signals) KeepEndTime(run.store_key, report);
  if (!is_kept) return EraseJournal(report);
  storage::Retained value;
  *value.mutable_ended_run() = report;
  value.mutable_ended_run()->set_method(run.workflow);
  runs_.Keep(records::EndedRunKey(application, run.key, report.updated_at_ms(), run.id()), value,
             records::JournalBytes(report.entries(), report.bytes()));
}

void EndedRuns::OnEvicted(const Retention& /*retention*/, const std::string& key, storage::Retained& value) {
  const wire::RunReport& run = value.ended_run();
  KeepEndTime(records::RunKey(records::QueueOf(key), records::UserKeyOf(key), run.method()), run);
}

void EndedRuns::KeepEndTime(const std::string& store_key, const wire::RunReport& run) {
  const Millis ended = run.updated_at_ms();
  if (run.state() == wire::RunReport::RESTARTED ||
      ended + absl::ToInt64Milliseconds(deps_.settings.keep_early_signals) <= deps_.retention.now.wall)
    return;
  storage::Retained value;
  value.mutable_ended_run()->set_updated_at_ms(ended);
  results_.Keep(EndTimeKey(store_key), value);
}

// The reports of a key are in the order of their ends, the newest first.
std::optional<Millis> EndedRuns::ReadLastEnd(records::Reader& reader, const std::string& store_key) {
  std::optional<Millis> ended;
  const std::string prefix = records::RunPrefix(records::Kind::kEndedRun, records::QueueOf(store_key),
                                                records::UserKeyOf(store_key));
  records::Range range{.end = records::PrefixEnd(prefix), .max_keys = 16};
  for (std::optional<std::string> next = prefix; next && !ended;) {
    range.begin = *next;
    next = reader.Scan(range, [&](std::string_view /*key*/, std::string_view bytes) {
      if (storage::Retained value; !ended && records::ParseValue(bytes, value) &&
                                   value.ended_run().method() == records::WorkflowOf(store_key) &&
                                   value.ended_run().state() != wire::RunReport::RESTARTED)
        ended = value.ended_run().updated_at_ms();
      return bytes.size();
    });
  }
  const auto stored = reader.Get<storage::Retained>(EndTimeKey(store_key));
  if (const storage::Retained* kept = reader.Peek(stored))
    return std::max<Millis>(ended.value_or(0), kept->ended_run().updated_at_ms());
  return ended;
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
