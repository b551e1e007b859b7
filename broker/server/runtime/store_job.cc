#include "broker/server/runtime/store_job.h"

#include <algorithm>

namespace waybill::runtime {

void StoreWorker::Do(StoreJob& job, const std::function<void()>& on_committed) {
  job.status = job.load ? Load(job) : CommitAndRead(job, on_committed);
  if (job.status.ok() && job.maintenance != StoreJob::Maintenance::kNone) job.status = store_->RenewLease();
  if (store_) std::ranges::move(store_->TakeFindings(), std::back_inserter(job.findings));
  if (!job.status.ok()) return store_.reset();
  if (job.maintenance != StoreJob::Maintenance::kNone)
    store_->Reclaim(job.maintenance == StoreJob::Maintenance::kReclaimUrgently);
  if (job.load || job.maintenance != StoreJob::Maintenance::kNone)
    job.replication = store_->LastReplication();
  job.free_bytes = store_->FreeBytes();
}

absl::Status StoreWorker::Load(StoreJob& job) {
  store_.reset();
  absl::StatusOr<std::unique_ptr<store::Store>> opened = open_();
  if (!opened.ok()) return opened.status();
  store_ = *std::move(opened);
  absl::StatusOr<records::StartupState> saved = records::Load(*store_, node_, keep_);
  if (!saved.ok()) return saved.status();
  job.saved = *std::move(saved);
  return absl::OkStatus();
}

absl::Status StoreWorker::CommitAndRead(StoreJob& job, const std::function<void()>& on_committed) {
  if (job.writes.empty()) return Read(job);
  const auto start = std::chrono::steady_clock::now();
  const store::Batch writes = std::exchange(job.writes, {});
  if (job.reads.empty() || !reads_were_slow_ || !on_committed) {
    if (absl::Status committed = store_->Commit(writes); !committed.ok()) return committed;
    job.commit_time = std::chrono::steady_clock::now() - start;
    return Read(job);
  }
  const auto on_durable = [&] {
    job.commit_time = std::chrono::steady_clock::now() - start;
    on_committed();
  };
  absl::Status read;
  const absl::Status committed = store_->CommitAndRead(writes, on_durable, [&] { read = Read(job); });
  return committed.ok() ? read : committed;
}

absl::Status StoreWorker::Read(StoreJob& job) {
  // Quicker reads take less time than it does to wake another thread.
  constexpr std::chrono::microseconds kSlowReads{100};
  if (job.reads.empty()) return absl::OkStatus();
  const auto start = std::chrono::steady_clock::now();
  records::MessageReader reader(*store_, payloads_);
  for (const std::unique_ptr<core::Read>& read : job.reads) read->Run(reader, *store_);
  reads_were_slow_ = std::chrono::steady_clock::now() - start > kSlowReads;
  for (const std::string& damage : reader.damage())
    job.findings.push_back({.is_alarm = true, .text = damage});
  return reader.status();
}

}  // namespace waybill::runtime
