#pragma once

#include "broker/storage/store/store.h"

namespace waybill::store {

// Passes everything on to a store that outlives it, so that a broker can be restarted on memory.
class BorrowedStore : public Store {
 public:
  explicit BorrowedStore(Store& store) : store_(store) {}

  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) const override {
    return store_.Get(key);
  }
  absl::Status Scan(std::string_view begin, std::string_view end, Visitor visit) const override {
    return store_.Scan(begin, end, visit);
  }
  std::vector<DamagedRange> Damage() const override { return store_.Damage(); }
  absl::Status Commit(const Batch& batch) override { return store_.Commit(batch); }
  std::optional<uint64_t> FreeBytes() override { return store_.FreeBytes(); }
  void Reclaim(bool urgent) override { store_.Reclaim(urgent); }
  absl::Status RenewLease() override { return store_.RenewLease(); }
  std::vector<Finding> TakeFindings() override { return store_.TakeFindings(); }
  absl::StatusOr<std::unique_ptr<Reader>> Snapshot() const override { return store_.Snapshot(); }

 private:
  Store& store_;
};

}  // namespace waybill::store
