#pragma once

#include <cstdint>
#include <functional>

#include "broker/core/common/read_cursor.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/queue/fifo.h"
#include "broker/storage/records/found_message.h"
#include "broker/storage/records/message_reader.h"
#include "broker/storage/records/reader.h"

namespace waybill::core {

class Queue;

// Keeps the head of a queue in memory. It reads messages back from disk as they become due, fires the timers
// of those in memory, and gives memory back when the queue holds more than its share.
class QueueLoader {
 public:
  // How much the queue's owner wants messages.
  enum class Demand : uint8_t {
    // Nobody can take any, so none is read.
    kNone,
    // The receivers are busy, and will want more.
    kSteady,
    // A receiver could take one now.
    kStarving,
  };

  explicit QueueLoader(Queue& queue);

  void Step(Demand demand, Wakeup& wakeup);

  // The store has met damage. A key whose holder is lost would stay blocked for ever, so every holder is
  // checked.
  void OnDamage();

  // Whether the queue may take more stored messages into memory.
  bool has_room() const;
  // The same for the backlog of one FIFO.
  bool HasRoomIn(const Fifo& fifo) const;
  // Whether messages that are due are about to come from disk.
  bool is_filling() const;
  // Whether the backlog cannot be read further, because the disk has no room to park what fills the memory.
  bool waits_for_disk() const { return waits_for_disk_; }
  uint64_t pages_read() const { return pages_read_; }

 private:
  using Page = records::Page<records::FoundMessage>;

  void FireTimers(Wakeup& wakeup);
  void ReadDueRecords(Wakeup& wakeup);
  void ReadAhead(Wakeup& wakeup);
  void Shrink();
  // The memory that this class controls. With several FIFOs, the FifoLoader controls that of their backlogs.
  uint64_t OwnBytes() const;
  void ParkToLookAhead(Wakeup& wakeup);
  void CheckForLostMessages();

  template <typename ReadFunction, typename Then>
  void StartRead(ReadFunction read, Then then);
  void ReadPage(records::Range range, std::function<void(Page&)> then);
  size_t PageBytes() const;

  void ReadBacklog();
  void OnBacklog(Page& page);
  void ReadRetrying();
  void ReadParked();
  void ReadRunnableKeys();
  void LookUpKeys();
  void CheckHolders();
  void ReadDelayed();
  void ReadExpiring();
  // Returns whether the timer has done its work.
  bool Expire(records::ExpiryTimer& timer);

  Queue& queue_;
  ReadCursor unchecked_holders_;
  Demand demand_ = Demand::kNone;
  bool reading_parked_ = false;
  bool waits_for_disk_ = false;
  uint64_t pages_read_ = 0;
};

}  // namespace waybill::core
