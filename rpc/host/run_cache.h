#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "rpc/workflow/workflow_run.h"

namespace waybill::internal {

// What an instance keeps of a run between its deliveries.
struct CachedRun {
  // Guards the rest, and every WorkflowRun that has been in `run`.
  std::mutex mutex;
  // Null if the run must be replayed from its start.
  std::shared_ptr<WorkflowRun> run;
  // The token of the turn that `run` has taken and that may not have committed, or zero.
  uint64_t unconfirmed_token = 0;
  // The size of the journal before that turn.
  uint32_t confirmed_size = 0;
};

// The most recently used runs, up to a total weight. Thread-safe.
class RunCache {
 public:
  // The number of a connection, since tokens hold only for one, and Turn.run.
  using Key = std::pair<uint64_t, uint64_t>;

  explicit RunCache(size_t max_bytes) : max_bytes_(max_bytes) {}

  // Adds an empty entry if there is none. Call Update() after its use.
  std::shared_ptr<CachedRun> Get(const Key& key);
  // Sets the weight of an entry, and evicts the oldest ones. A weight of zero removes it.
  void Update(const Key& key, size_t bytes);

 private:
  struct Entry {
    Key key;
    std::shared_ptr<CachedRun> cached;
    size_t bytes = 0;
  };

  const size_t max_bytes_;
  std::mutex mutex_;
  // The least recently used first.
  std::list<Entry> entries_;
  absl::flat_hash_map<Key, std::list<Entry>::iterator> index_;
  size_t bytes_ = 0;
};

}  // namespace waybill::internal
