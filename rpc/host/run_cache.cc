#include "rpc/host/run_cache.h"

namespace waybill::internal {

std::shared_ptr<CachedRun> RunCache::Get(const Key& key) {
  const std::scoped_lock lock(mutex_);
  const auto [found, is_new] = index_.try_emplace(key);
  if (is_new) {
    found->second = entries_.insert(entries_.end(), {.key = key, .cached = std::make_shared<CachedRun>()});
  } else {
    entries_.splice(entries_.end(), entries_, found->second);
  }
  return found->second->cached;
}

void RunCache::Update(const Key& key, size_t bytes) {
  // Destroyed after the lock is released, since that runs users' destructors.
  std::list<Entry> evicted;
  const std::scoped_lock lock(mutex_);
  const auto evict = [&](std::list<Entry>::iterator entry) {
    bytes_ -= entry->bytes;
    index_.erase(entry->key);
    evicted.splice(evicted.end(), entries_, entry);
  };
  const auto found = index_.find(key);
  if (found == index_.end()) return;
  if (bytes == 0 || bytes > max_bytes_) return evict(found->second);
  bytes_ += bytes;
  bytes_ -= std::exchange(found->second->bytes, bytes);
  while (bytes_ > max_bytes_) evict(entries_.begin());
}

}  // namespace waybill::internal
