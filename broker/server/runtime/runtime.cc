#include "broker/server/runtime/runtime.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace waybill::runtime {
namespace {

constexpr Millis kMaintenanceInterval = 1000;
constexpr Millis kMaxCommitDelay = 2;
constexpr Millis kFirstReloadPause = 50;
constexpr int kMaxReloadDoublings = 6;
// A standby's takeover waits for its next attempt.
constexpr int kMaxWaitingDoublings = 3;
constexpr Millis kFirstDamagePause = 500;
constexpr int kMaxDamageDoublings = 5;
// Damage that has not been met for this long starts again with the first pause.
constexpr Millis kDamageMemory = 60'000;

}  // namespace

void Runtime::OnFrame(ConnectionId connection, wire::Frame& frame, Now now) {
  if (closing_.contains(connection)) return;
  if (!node_) {
    closing_.insert(connection);
    return shell_.Close(connection);
  }
  // The node may have ended the connection since the last turn.
  if (node_->effects().immediate.SaysGoodbye(connection)) return;
  open_.insert(connection);
  node_->SetTime(now);
  node_->OnFrame(connection, frame);
}

void Runtime::OnClosed(ConnectionId connection, const absl::Status& why, Now now) {
  closing_.erase(connection);
  if (open_.erase(connection) == 0) return;
  node_->SetTime(now);
  node_->OnClosed(connection, why);
}

void Runtime::OnJobDone(StoreJob job, Now now) {
  job_running_ = false;
  Report(std::move(job.findings));
  if (job.load && absl::IsUnavailable(job.status)) return AwaitStore(job.status, now);
  if (!job.status.ok()) return Discard(job.status, now);
  if (job.load) {
    if (failures_ > 0) shell_.Log({core::Severity::kInfo, "the store is open, and this broker serves"});
    waiting_for_.clear();
    node_ = std::make_unique<core::Node>(settings_, *std::move(job.saved), random_(), now);
    for (const std::string& alarm : store_alarms_) node_->OnDamage(alarm);
  } else {
    failures_ = 0;
  }
  OnCommitted();
  node_->SetTime(now);
  node_->OnStored(job.free_bytes);
  if (job.replication) node_->OnReplication(*job.replication);
  for (const std::unique_ptr<core::Read>& read : job.reads) read->Finish();
}

void Runtime::OnCommitted() {
  Send(std::exchange(after_job_, {}));
  node_->effects().last_done_commit = node_->effects().next_commit - 1;
}

void Runtime::Report(std::vector<store::Finding> findings) {
  constexpr size_t kMaxStoreAlarms = 20;
  for (store::Finding& finding : findings) {
    if (!finding.is_alarm) {
      shell_.Log({core::Severity::kWarning, std::move(finding.text)});
    } else if (std::ranges::find(store_alarms_, finding.text) == store_alarms_.end()) {
      if (store_alarms_.size() == kMaxStoreAlarms) store_alarms_.pop_front();
      store_alarms_.push_back(finding.text);
      if (node_) node_->OnDamage(std::move(finding.text));
    }
  }
}

void Runtime::AwaitStore(const absl::Status& why, Now now) {
  if (std::exchange(waiting_for_, std::string(why.message())) != why.message())
    shell_.Log({core::Severity::kWarning, "waiting for the store: " + waiting_for_});
  failures_ = std::min(failures_ + 1, kMaxWaitingDoublings);
  next_maintenance_ = now.steady + (kFirstReloadPause << failures_);
}

void Runtime::Discard(const absl::Status& why, Now now) {
  shell_.Log({core::Severity::kError,
              absl::StrCat("the store has failed, and will be opened again: ", why.message())});
  node_.reset();
  shell_.OnCatalog(nullptr);
  after_job_ = {};
  for (const ConnectionId connection : open_) shell_.Close(connection);
  closing_.merge(open_);
  open_.clear();
  next_maintenance_ = now.steady + (kFirstReloadPause << std::min(failures_++, kMaxReloadDoublings));
  if (absl::IsDataLoss(why)) OnDamage(why, now);
}

// Loading again may not help, and the jobs that succeed before the damage is met again clear `failures_`.
void Runtime::OnDamage(const absl::Status& why, Now now) {
  const bool again = damage_met_at_ && now.steady - *damage_met_at_ < kDamageMemory;
  damage_doublings_ = again ? std::min(damage_doublings_ + 1, kMaxDamageDoublings) : 0;
  Report({{.is_alarm = true, .text = absl::StrCat("the store has failed on damaged data: ", why.message())}});
  damage_met_at_ = now.steady;
  next_maintenance_ = now.steady + (kFirstDamagePause << damage_doublings_);
}

void Runtime::Reload(core::Settings settings, Now now) {
  settings_ = std::move(settings);
  if (!node_) return;
  node_->SetTime(now);
  node_->Reload(settings_);
}

Millis Runtime::Turn(Now now, bool flush) {
  if (node_) {
    node_->SetTime(now);
    node_->Turn();
    ApplyImmediateEffects();
  }
  if (!job_running_) SubmitNext(now, flush);
  return std::min(TimeToNextTimer(),
                  job_running_ ? kMaintenanceInterval : std::min(next_maintenance_, commit_by_) - now.steady);
}

void Runtime::ApplyImmediateEffects() {
  core::Effects& effects = node_->effects();
  for (const core::Notice& notice : std::exchange(effects.notices, {})) shell_.Log(notice);
  if (!effects.spans.empty()) shell_.OnSpans(std::exchange(effects.spans, {}));
  if (effects.catalog) shell_.OnCatalog(std::exchange(effects.catalog, nullptr));
  for (const auto& [connection, address] : std::exchange(effects.dials, {})) {
    open_.insert(connection);
    shell_.Dial(connection, address);
  }
  if (!effects.immediate.empty()) Send(std::exchange(effects.immediate, {}));
}

// A commit of their own would make the next send wait for two fsyncs.
bool Runtime::CanDelayCommit(Now now) {
  const core::Effects& effects = node_->effects();
  if (effects.writes.empty() || !effects.after_commit.empty() || !effects.reads.empty()) return false;
  commit_by_ = std::min(commit_by_, now.steady + kMaxCommitDelay);
  return now.steady < commit_by_;
}

void Runtime::SubmitNext(Now now, bool flush) {
  const bool maintenance_due = now.steady >= next_maintenance_;
  StoreJob job{.load = !node_};
  if (node_) {
    node_->PrepareCommit();
    ApplyImmediateEffects();
    if (!flush && !maintenance_due && CanDelayCommit(now)) return;
    commit_by_ = core::kNever;
    core::Effects& effects = node_->effects();
    job.writes.swap(effects.writes);
    job.reads.swap(effects.reads);
    after_job_ = std::exchange(effects.after_commit, {});
    ++effects.next_commit;
    if (job.writes.empty()) OnCommitted();
    if (maintenance_due)
      job.maintenance = node_->is_short_of_disk() ? StoreJob::Maintenance::kReclaimUrgently
                                                  : StoreJob::Maintenance::kReclaim;
  }
  if (maintenance_due) next_maintenance_ = now.steady + kMaintenanceInterval;
  job_running_ = maintenance_due || !job.writes.empty() || !job.reads.empty();
  if (job_running_) shell_.Submit(std::move(job));
}

void Runtime::Send(core::OutgoingFrames frames) {
  std::move(frames).ForEach([this](ConnectionId connection, wire::OutgoingFrame& frame) {
    if (!open_.contains(connection)) return;
    const bool is_last = frame.fields.has_goodbye();
    shell_.Send(connection, std::move(frame));
    if (!is_last) return;
    closing_.insert(connection);
    shell_.Close(connection);
  });
}

bool Runtime::is_backed_up() const { return node_ && node_->effects().pending_bytes > max_pending_bytes_; }

}  // namespace waybill::runtime
