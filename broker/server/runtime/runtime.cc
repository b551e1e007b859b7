#include "broker/server/runtime/runtime.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace waybill::runtime {
namespace {

constexpr Millis kUpkeepPause = 1000;
constexpr Millis kLongestUnawaited = 2;
constexpr Millis kFirstReloadPause = 50;
constexpr int kMaxReloadDoublings = 6;
// A standby's takeover waits for its next attempt.
constexpr int kMaxWaitingDoublings = 3;
constexpr Millis kFirstDamagePause = 500;
constexpr int kMaxDamageDoublings = 5;
// Damage that has not been met for this long starts again with the first pause.
constexpr Millis kDamageMemory = 60'000;
constexpr size_t kMaxPendingBytes = 32 * core::kMiB;

}  // namespace

void Runtime::OnFrame(ConnectionId connection, wire::Frame& frame, Now now) {
  if (closing_.contains(connection)) return;
  if (!node_) {
    closing_.insert(connection);
    return shell_.Close(connection);
  }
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
  if (job.load && absl::IsUnavailable(job.status)) return AwaitStore(job.status, now);
  if (!job.status.ok()) return Discard(job.status, now);
  if (job.load) {
    if (failures_ > 0) shell_.Log({core::Severity::kInfo, "the store is open, and this broker serves"});
    waiting_for_.clear();
    node_ = std::make_unique<core::Node>(settings_, *job.snapshot, random_(), now);
    if (!damage_.empty()) node_->Alarm("the store has failed on damaged data: " + damage_);
  } else {
    failures_ = 0;
  }
  Release(std::exchange(after_job_, {}));
  node_->SetTime(now);
  node_->OnStored(job.free_bytes);
  for (const std::unique_ptr<core::Read>& read : job.reads) read->Finish();
}

void Runtime::AwaitStore(const absl::Status& why, Now now) {
  if (std::exchange(waiting_for_, std::string(why.message())) != why.message())
    shell_.Log({core::Severity::kWarning, "waiting for the store: " + waiting_for_});
  failures_ = std::min(failures_ + 1, kMaxWaitingDoublings);
  next_chore_ = now.steady + (kFirstReloadPause << failures_);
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
  next_chore_ = now.steady + (kFirstReloadPause << std::min(failures_++, kMaxReloadDoublings));
  if (absl::IsDataLoss(why)) OnDamage(why, now);
}

// Loading again mends nothing, and the jobs that succeed before the damage is met again clear `failures_`.
void Runtime::OnDamage(const absl::Status& why, Now now) {
  const bool again = !damage_.empty() && now.steady - damage_met_at_ < kDamageMemory;
  damage_doublings_ = again ? std::min(damage_doublings_ + 1, kMaxDamageDoublings) : 0;
  damage_ = std::string(why.message());
  damage_met_at_ = now.steady;
  next_chore_ = now.steady + (kFirstDamagePause << damage_doublings_);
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
    ActAtOnce();
  }
  if (!job_running_) SubmitNext(now, flush);
  return std::min(TimeToNextTimer(),
                  job_running_ ? kUpkeepPause : std::min(next_chore_, commit_by_) - now.steady);
}

void Runtime::ActAtOnce() {
  core::Effects& effects = node_->effects();
  for (const core::Notice& notice : std::exchange(effects.notices, {})) shell_.Log(notice);
  if (effects.catalog) shell_.OnCatalog(std::exchange(effects.catalog, nullptr));
  for (const auto& [connection, address] : std::exchange(effects.dials, {})) {
    open_.insert(connection);
    shell_.Dial(connection, address);
  }
  if (!effects.prompt.empty()) Release(std::exchange(effects.prompt, {}));
}

// A commit of their own would make the next send wait for two fsyncs.
bool Runtime::LetsWritesWait(Now now) {
  const core::Effects& effects = node_->effects();
  if (effects.writes.empty() || !effects.held.empty() || !effects.reads.empty()) return false;
  commit_by_ = std::min(commit_by_, now.steady + kLongestUnawaited);
  return now.steady < commit_by_;
}

void Runtime::SubmitNext(Now now, bool flush) {
  const bool chore_due = now.steady >= next_chore_;
  StoreJob job{.load = !node_};
  if (node_) {
    node_->Seal();
    ActAtOnce();
    if (!flush && !chore_due && LetsWritesWait(now)) return;
    commit_by_ = core::kNever;
    core::Effects& effects = node_->effects();
    job.writes.swap(effects.writes);
    job.reads.swap(effects.reads);
    after_job_ = std::exchange(effects.held, {});
    if (job.writes.empty()) Release(std::exchange(after_job_, {}));
    if (chore_due)
      job.upkeep =
          node_->is_short_of_disk() ? StoreJob::Upkeep::kReclaimUrgently : StoreJob::Upkeep::kReclaim;
  }
  if (chore_due) next_chore_ = now.steady + kUpkeepPause;
  job_running_ = chore_due || !job.writes.empty() || !job.reads.empty();
  if (job_running_) shell_.Submit(std::move(job));
}

void Runtime::Release(const core::Outbox& outbox) {
  for (const auto& [connection, out] : outbox.frames()) {
    if (!open_.contains(connection)) continue;
    for (const wire::Frame& frame : out.frames) {
      shell_.Send(connection, frame);
      if (!frame.has_goodbye()) continue;
      closing_.insert(connection);
      shell_.Close(connection);
    }
  }
}

bool Runtime::is_backed_up() const { return node_ && node_->effects().pending_bytes > kMaxPendingBytes; }

}  // namespace waybill::runtime
