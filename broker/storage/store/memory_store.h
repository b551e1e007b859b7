#pragma once

#include "broker/storage/store/store.h"

namespace waybill::store {

// A store that lasts as long as the object does.
class MemoryStore : public Store {
 public:
  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) const override;
  absl::Status Scan(std::string_view begin, std::string_view end, Visitor visit) const override;
  absl::Status Commit(const Batch& batch) override;
  std::optional<uint64_t> FreeBytes() override { return std::nullopt; }
  void Reclaim(bool /*urgent*/) override {}
  absl::StatusOr<std::unique_ptr<Reader>> Snapshot() const override {
    return std::make_unique<MemoryStore>(*this);
  }

 private:
  std::map<std::string, std::string, std::less<>> values_;
};

}  // namespace waybill::store
