#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "broker/tools/repair/damaged_store.h"
#include "broker/tools/repair/report.h"
#include "broker/tools/repair/store_writer.h"

namespace waybill::repair {

// Rebuilds one queue's BlockedKey and runnable-key records from its keyed messages outside the backlog.
class KeyRecords {
 public:
  KeyRecords(DamagedStore& source, StoreWriter& target, const std::string& queue)
      : source_(source), target_(target), queue_(queue) {}

  void AddParked(const std::string& key, uint64_t position);
  // For a message that is retrying, or has moved to another FIFO with its key's turn.
  void AddHolder(const std::string& key, uint64_t position) { keys_[key].holders.push_back(position); }
  void AddDead(const std::string& key, uint64_t position) { keys_[key].dead.push_back(position); }

  // Returns the number of BlockedKey records.
  uint64_t Write(QueueReport& report);

 private:
  // The positions of one key's messages.
  struct Positions {
    std::vector<uint64_t> holders;
    std::vector<uint64_t> dead;
    uint64_t parked = 0;
    uint64_t first_parked = UINT64_MAX;
  };

  static uint64_t InferHolder(const Positions& positions, QueueReport& report);

  DamagedStore& source_;
  StoreWriter& target_;
  const std::string& queue_;
  std::map<std::string, Positions> keys_;
};

}  // namespace waybill::repair
