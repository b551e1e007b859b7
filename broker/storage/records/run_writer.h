#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "broker/storage/store/store.h"
#include "waybill/storage.pb.h"

namespace waybill::records {

// Locators cover this many ids each, which bounds the search for one.
inline constexpr uint64_t kIdsPerLocator = 1024;

// The index entries of one run: a locator for each range of ids, and a timer for each expiry time. They
// follow from the run's messages alone, so a run that is read back knows which keys to erase.
class RunIndex {
 public:
  void Add(const wire::Message& message);

  // Calls emit(key, value) for each entry.
  void ForEach(const std::string& location, absl::FunctionRef<void(std::string, std::string)> emit) const;

 private:
  // By stream and range: the lowest and the highest number.
  std::map<std::pair<uint64_t, uint64_t>, std::pair<uint64_t, uint64_t>> locators_;
  std::set<int64_t> expiries_;
};

// Encodes a run as its messages come.
class RunWriter {
 public:
  void Add(const storage::Stored& stored);

  bool empty() const { return count_ == 0; }
  // A run takes no more after this. It bounds what one slow message pins, and what a search reads.
  bool full() const { return count_ >= kMaxMessages || encoded_.size() >= kMaxBytes; }
  size_t bytes() const { return encoded_.size(); }

  // Puts the run and its index into the batch, and starts afresh. Returns the index's keys.
  std::vector<std::string> Write(const std::string& location, store::Batch& batch);

 private:
  static constexpr size_t kMaxMessages = 1024;
  static constexpr size_t kMaxBytes = size_t{256} << 10;

  std::string encoded_;
  size_t count_ = 0;
  RunIndex index_;
};

// Erases a run and its index.
void EraseRun(const std::string& location, const std::vector<std::string>& index_keys, store::Batch& batch);

storage::Settled EncodeSettled(std::vector<uint64_t> positions);

}  // namespace waybill::records
