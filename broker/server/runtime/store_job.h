#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "broker/core/effects.h"
#include "broker/storage/records/snapshot.h"
#include "broker/storage/store/store.h"

namespace waybill::runtime {

// One round of work at the store. It goes to the store's thread and comes back done.
struct StoreJob {
  enum class Upkeep : uint8_t { kNone, kReclaim, kReclaimUrgently };

  // Opens the store afresh and loads it, in place of everything else.
  bool load = false;
  store::Batch writes{};
  std::vector<std::unique_ptr<core::Read>> reads{};
  Upkeep upkeep = Upkeep::kNone;

  absl::Status status{};
  std::optional<records::Snapshot> snapshot{};
  std::optional<uint64_t> free_bytes{};
  // Only measured: nothing is decided by it.
  std::optional<std::chrono::nanoseconds> commit_time{};
};

// Owns the store and does its jobs. For one thread at a time.
class StoreWorker {
 public:
  using Opener = std::function<absl::StatusOr<std::unique_ptr<store::Store>>()>;

  StoreWorker(std::string node, Opener open) : node_(std::move(node)), open_(std::move(open)) {}

  void Do(StoreJob& job);

 private:
  absl::Status Load(StoreJob& job);
  absl::Status CommitAndRead(StoreJob& job);

  std::string node_;
  Opener open_;
  std::unique_ptr<store::Store> store_;
};

}  // namespace waybill::runtime
