#include "broker/storage/store/memory_store.h"

namespace waybill::store {

absl::StatusOr<std::optional<std::string>> MemoryStore::Get(std::string_view key) const {
  const auto found = values_.find(key);
  if (found == values_.end()) return std::nullopt;
  return found->second;
}

absl::Status MemoryStore::Scan(std::string_view begin, std::string_view end, Visitor visit) const {
  for (auto entry = values_.lower_bound(begin); entry != values_.end() && entry->first < end; ++entry) {
    if (!visit(entry->first, entry->second)) break;
  }
  return absl::OkStatus();
}

absl::Status MemoryStore::Commit(const Batch& batch) {
  for (const auto& [key, value] : batch) {
    if (value) {
      values_.insert_or_assign(key, *value);
    } else {
      values_.erase(key);
    }
  }
  return absl::OkStatus();
}

}  // namespace waybill::store
