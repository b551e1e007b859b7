#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "broker/core/effects.h"
#include "broker/core/settings.h"
#include "broker/storage/records/message_reader.h"
#include "broker/storage/records/migration.h"
#include "broker/storage/records/startup_state.h"
#include "broker/storage/store/store.h"

namespace waybill::runtime {

// One round of work at the store. It goes to the store's thread and comes back done.
struct StoreJob {
  enum class Maintenance : uint8_t { kNone, kReclaim, kReclaimUrgently };

  // Opens the store afresh and loads it, in place of everything else.
  bool load = false;
  store::Batch writes{};
  std::vector<std::unique_ptr<core::Read>> reads{};
  Maintenance maintenance = Maintenance::kNone;

  absl::Status status{};
  std::optional<records::StartupState> saved{};
  std::optional<uint64_t> free_bytes{};
  // Only after a load or maintenance.
  std::optional<store::Replication> replication{};
  // What an operator should know, such as damage that was met.
  std::vector<store::Finding> findings{};
  // Only measured: nothing is decided by it.
  std::optional<std::chrono::nanoseconds> commit_time{};
};

// Owns the store and does its jobs. For one thread at a time.
class StoreWorker {
 public:
  using Opener = std::function<absl::StatusOr<std::unique_ptr<store::Store>>()>;

  StoreWorker(const core::Settings& settings, Opener open)
      : node_(settings.node),
        keep_{settings.keep_results, settings.keep_idempotency_keys},
        open_(std::move(open)) {}

  // If the job's reads are likely to be slow, it calls `on_committed`, on any thread, as soon as the writes
  // are on disk.
  void Do(StoreJob& job, const std::function<void()>& on_committed = {});

 private:
  absl::Status Load(StoreJob& job);
  absl::Status CommitAndRead(StoreJob& job, const std::function<void()>& on_committed);
  absl::Status Read(StoreJob& job);

  const std::string node_;
  const records::KeepTimes keep_;
  const Opener open_;
  std::unique_ptr<store::Store> store_;
  records::PayloadCache payloads_;
  bool reads_were_slow_ = false;
};

}  // namespace waybill::runtime
