// What the two sides of a measured stream do, with Waybill and with plain gRPC alike.
#pragma once

#include <cstdint>
#include <string>

#include "source.pb.h"
#include "tests/bench/trial.h"

namespace waybill::bench {

// Calls `write` with each chunk of the order, until it returns false.
template <typename Write>
void WriteChunks(const stream_bench::Order& order, Write write) {
  stream_bench::Chunk chunk;
  chunk.set_data(std::string(order.bytes(), 'x'));
  for (uint64_t number = 1; number <= order.count(); ++number) {
    chunk.set_number(number);
    if (!write(chunk)) return;
  }
}

// Throws unless it is shown exactly the order's chunks.
class ChunkCounter {
 public:
  explicit ChunkCounter(const stream_bench::Order& order) : order_(order) {}

  uint64_t count() const { return count_; }
  void Add(const stream_bench::Chunk& chunk) {
    if (chunk.number() != ++count_ || chunk.data().size() != order_.bytes())
      Require(false, "a chunk is wrong");
  }
  void Finish() const { Require(count_ == order_.count(), "chunks are missing"); }

 private:
  const stream_bench::Order& order_;
  uint64_t count_ = 0;
};

}  // namespace waybill::bench
