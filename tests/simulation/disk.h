#pragma once

#include <optional>

#include "broker/storage/store/memory_store.h"
#include "tests/simulation/model.h"
#include "tests/simulation/planted_fault.h"

namespace waybill::simulation {

// A store on a disk that may have a size. As in RocksDB, every write takes room, even an erasure, and the
// room of old values comes back only when the broker has it reclaimed.
class Disk final : public store::MemoryStore {
 public:
  Disk(World& world, Model& model, std::string node, PlantedFault planted, std::optional<uint64_t> capacity)
      : world_(world), model_(model), node_(std::move(node)), planted_(planted), capacity_(capacity) {}

  absl::Status Commit(const store::Batch& batch) override;
  absl::Status Scan(std::string_view begin, std::string_view end, Visitor visit) const override {
    return MemoryStore::Scan(begin, end, [&](std::string_view key, std::string_view value) {
      ++scanned_keys_;
      return visit(key, value);
    });
  }
  uint64_t scanned_keys() const { return scanned_keys_; }
  std::optional<uint64_t> FreeBytes() override;
  void Reclaim(bool /*urgent*/) override { used_ = live_; }

  // The next commit fails, having taken effect or not.
  void FailNextCommit() { fail_next_commit_ = true; }
  void CancelFailure() { fail_next_commit_ = false; }
  // Another program takes all but `bytes`, or gives its room back.
  void LeaveFree(uint64_t bytes);
  void ReleaseForeignFiles() { foreign_ = 0; }
  void OnCrash();

  store::Batch Copy() const;
  void Replace(const store::Batch& contents);

 private:
  uint64_t Free() const;
  void Apply(const store::Batch& batch);

  World& world_;
  Model& model_;
  const std::string node_;
  const PlantedFault planted_;
  const std::optional<uint64_t> capacity_;
  uint64_t live_ = 0;
  uint64_t used_ = 0;
  uint64_t foreign_ = 0;
  mutable uint64_t scanned_keys_ = 0;
  bool fail_next_commit_ = false;
  // What it held before its last commit, for one that lies about fsync.
  store::Batch undo_;
};

}  // namespace waybill::simulation
