#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "broker/tools/repair/damaged_store.h"
#include "broker/tools/repair/store_writer.h"
#include "waybill/storage.pb.h"

namespace waybill::repair {

// Derives the records of one queue's FIFOs from the messages that are kept.
class FifoRecords {
 public:
  // What a message says of its FIFO. That counts only if the FIFO's own record is lost.
  struct Label {
    wire::Priority priority = wire::NORMAL;
    std::string tenant{};
    uint32_t weight = 0;
  };

  FifoRecords(DamagedStore& source, StoreWriter& target, const std::string& queue)
      : source_(source), target_(target), queue_(queue) {}

  void Add(uint64_t position, const Label& label, bool is_dead);
  // For a segment that has messages in the backlog.
  void AddBacklog(uint64_t segment);
  void Write();

 private:
  DamagedStore& source_;
  StoreWriter& target_;
  const std::string& queue_;
  // By number.
  std::map<uint32_t, storage::Fifo> fifos_;
};

}  // namespace waybill::repair
