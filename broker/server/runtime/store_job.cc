#include "broker/server/runtime/store_job.h"

namespace waybill::runtime {

void StoreWorker::Do(StoreJob& job) {
  job.status = job.load ? Load(job) : CommitAndRead(job);
  if (job.status.ok() && job.upkeep != StoreJob::Upkeep::kNone) job.status = store_->RenewLease();
  if (!job.status.ok()) return store_.reset();
  if (job.upkeep != StoreJob::Upkeep::kNone)
    store_->Reclaim(job.upkeep == StoreJob::Upkeep::kReclaimUrgently);
  job.free_bytes = store_->FreeBytes();
}

absl::Status StoreWorker::Load(StoreJob& job) {
  store_.reset();
  absl::StatusOr<std::unique_ptr<store::Store>> opened = open_();
  if (!opened.ok()) return opened.status();
  store_ = *std::move(opened);
  absl::StatusOr<records::Snapshot> snapshot = records::Load(*store_, node_);
  if (!snapshot.ok()) return snapshot.status();
  job.snapshot = *std::move(snapshot);
  return absl::OkStatus();
}

absl::Status StoreWorker::CommitAndRead(StoreJob& job) {
  if (!job.writes.empty()) {
    const auto start = std::chrono::steady_clock::now();
    if (absl::Status committed = store_->Commit(job.writes); !committed.ok()) return committed;
    job.commit_time = std::chrono::steady_clock::now() - start;
    job.writes.clear();
  }
  for (const std::unique_ptr<core::Read>& read : job.reads) {
    if (absl::Status done = read->Run(*store_); !done.ok()) return done;
  }
  return absl::OkStatus();
}

}  // namespace waybill::runtime
