#pragma once

#include <optional>
#include <string>

#include "broker/core/calls/retention.h"
#include "broker/core/common/disk_budget.h"
#include "broker/core/settings.h"
#include "broker/core/workflows/workflow_run.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/records/reader.h"
#include "broker/storage/records/startup_state.h"
#include "waybill/message.pb.h"
#include "waybill/workflow.pb.h"

namespace waybill::core {

// What is left of a run after its end. Its report and its journal are kept for `keep_ended_runs`. The oldest
// go sooner at `ended_runs_size`, and while the disk is nearly full.
//
// A call's idempotency key lapses at its first broker, counting from the call's acceptance, and a run may
// take longer than that. So the run's own node keeps the result under that key too, counting from the end.
//
// The time of the end shows that a signal is late. If the report goes within `keep_early_signals`, that time
// is kept among the results.
class EndedRuns final : private Retention::SizeLimit {
 public:
  struct Deps {
    const Settings& settings;
    Retention::Deps retention;
    const DiskBudget& disk;
  };

  EndedRuns(const Deps& deps, const records::StartupState& saved)
      : deps_(deps),
        runs_(deps.retention, records::Kind::kEndedRunAges, deps.settings.keep_ended_runs, saved, this),
        results_(deps.retention, records::Kind::kRunResultAges, deps.settings.keep_idempotency_keys, saved) {}

  void Keep(const std::string& application, const WorkflowRun& run);

  // When the last run ended that had this WorkflowRun::store_key; a restart is no end. It runs on the store's
  // thread.
  static std::optional<Millis> ReadLastEnd(records::Reader& reader, const std::string& store_key);

  // These are for a call that has an idempotency key. The value is a storage::Retained.
  static std::string ResultKey(const WorkflowRun& run, const wire::Message& call);
  void KeepResult(const WorkflowRun& run, const wire::Message& call, const wire::JournalEntry& end);

  // For the move of a partition: where the time of a run's end is among the results, and taking such a record
  // or a result from another node.
  static std::string EndTimeKey(const std::string& store_key);
  void AdoptResult(const std::string& key, storage::Retained& value, Millis age) {
    results_.Adopt(key, value, age);
  }

  // The settings or the disk's level have changed.
  void OnLimitsChanged() {
    runs_.Schedule();
    results_.Schedule();
  }

 private:
  void EraseJournal(const wire::RunReport& run);
  void KeepEndTime(const std::string& store_key, const wire::RunReport& run);

  bool MustShrink(const Retention& retention) const override {
    return retention.bytes() > deps_.settings.ended_runs_bytes || deps_.disk.is_short();
  }
  void OnEvicted(const Retention& /*retention*/, const std::string& key, storage::Retained& value) override;
  void OnShrunk() override {}
  void OnErased(const std::string& /*key*/, const storage::Retained& value) override {
    EraseJournal(value.ended_run());
  }

  const Deps deps_;
  Retention runs_;
  Retention results_;
};

}  // namespace waybill::core
