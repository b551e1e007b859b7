#include "broker/storage/store/memory_store.h"

#include <algorithm>

namespace waybill::store {

absl::StatusOr<std::optional<std::string>> MemoryStore::Get(std::string_view key) const {
  const auto found = values_.find(key);
  if (found != values_.end()) return found->second;
  if (IsDamaged(key) && !erased_.contains(key))
    return absl::DataLossError("the record may have been lost to damage");
  return std::nullopt;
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
      if (IsDamaged(key)) erased_.insert(key);
    }
  }
  return absl::OkStatus();
}

void MemoryStore::MarkDamaged(const DamagedRange& range) {
  if (range.begin >= range.end) return;
  values_.erase(values_.lower_bound(range.begin), values_.lower_bound(range.end));
  erased_.erase(erased_.lower_bound(range.begin), erased_.lower_bound(range.end));
  damage_.push_back(range);
  findings_.push_back({.is_alarm = true, .text = "records are lost: " + range.cause});
}

bool MemoryStore::IsDamaged(std::string_view key) const {
  return std::ranges::any_of(
      damage_, [&](const DamagedRange& range) { return range.begin <= key && key < range.end; });
}

}  // namespace waybill::store
