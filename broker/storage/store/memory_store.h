#pragma once

#include <set>
#include <utility>

#include "broker/storage/store/store.h"

namespace waybill::store {

// A store that lasts as long as the object does.
class MemoryStore : public Store {
 public:
  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) const override;
  absl::Status Scan(std::string_view begin, std::string_view end, Visitor visit) const override;
  absl::Status Commit(const Batch& batch) override;
  std::vector<DamagedRange> Damage() const override { return damage_; }
  std::vector<Finding> TakeFindings() override { return std::exchange(findings_, {}); }
  std::optional<uint64_t> FreeBytes() override { return std::nullopt; }
  void Reclaim(bool /*urgent*/) override {}
  absl::StatusOr<std::unique_ptr<Reader>> Snapshot() const override {
    return std::make_unique<MemoryStore>(*this);
  }

  // For tests: loses the values in `range`, as a store on a damaged disk does, and reports an alarm.
  void MarkDamaged(const DamagedRange& range);

 private:
  bool IsDamaged(std::string_view key) const;

  std::map<std::string, std::string, std::less<>> values_;
  std::vector<DamagedRange> damage_;
  // The keys in damaged ranges that have been erased since.
  std::set<std::string, std::less<>> erased_;
  std::vector<Finding> findings_;
};

}  // namespace waybill::store
