#pragma once

#include <cstdint>
#include <vector>

#include "broker/core/queue/fifo.h"
#include "broker/storage/records/found_message.h"
#include "broker/storage/records/reader.h"

namespace waybill::core {

class Queue;

// Keeps the head of each FIFO in memory, while a queue has several. It reads them in the order of their
// turns, each up to its quota, and takes memory from those that sleep or hold too much.
class FifoLoader {
 public:
  explicit FifoLoader(Queue& queue) : queue_(queue) {}

  // Evicts messages where memory is short.
  void Trim();
  // Parks the messages that wait for their keys and keep a FIFO from being read further. False if the disk
  // has no room for that.
  bool Park();
  void Read();

 private:
  using Page = records::Page<records::FoundMessage>;

  void Trim(FifoGroup& group);
  bool Park(const Fifo& fifo);
  void Read(FifoGroup& group);
  void OnPage(Fifo& fifo, Page& page);

  Queue& queue_;
};

}  // namespace waybill::core
