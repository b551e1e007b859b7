#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "waybill/message.pb.h"

// The flow control of one direction of a streaming call. StreamPart in wire.proto states the rules.
namespace waybill::wire {

inline constexpr uint64_t kStreamWindowBytes = uint64_t{512} << 10;

// The credit that an item takes. The constant part bounds the number of small items.
inline uint64_t ItemCost(size_t item_bytes) { return item_bytes + 64; }

inline bool StreamsRequests(Streaming streaming) {
  return streaming == CLIENT_STREAMING || streaming == TWO_WAY_STREAMING;
}
inline bool StreamsReplies(Streaming streaming) {
  return streaming == SERVER_STREAMING || streaming == TWO_WAY_STREAMING;
}

// What a writer may still send. Each broker on the way keeps one too.
class SendWindow {
 public:
  static SendWindow ForRequests() { return SendWindow(0); }
  static SendWindow ForReplies() { return SendWindow(kStreamWindowBytes); }

  // Whether one more item, of any size, may be sent.
  bool is_open() const { return credit_ > 0; }
  void Spend(size_t item_bytes) { credit_ -= static_cast<int64_t>(ItemCost(item_bytes)); }
  // False, with no change, if the reader grants more than it can have read.
  [[nodiscard]] bool Grant(uint64_t credit) {
    if (credit > static_cast<uint64_t>(static_cast<int64_t>(kStreamWindowBytes) - credit_)) return false;
    credit_ += static_cast<int64_t>(credit);
    return true;
  }

 private:
  explicit SendWindow(uint64_t credit) : credit_(static_cast<int64_t>(credit)) {}

  int64_t credit_;
};

// The credit that a reader owes its writer.
class ReceiveWindow {
 public:
  static ReceiveWindow ForRequests() { return ReceiveWindow(kStreamWindowBytes); }
  static ReceiveWindow ForReplies() { return ReceiveWindow(0); }

  // For an item that has left this reader's buffer.
  void OnRead(size_t item_bytes) { owed_ += ItemCost(item_bytes); }
  // Whether enough is owed to be worth a frame.
  bool is_due() const { return owed_ >= kStreamWindowBytes / 4; }
  // The value for StreamPart.credit.
  uint64_t TakeCredit() { return std::exchange(owed_, 0); }

 private:
  explicit ReceiveWindow(uint64_t owed) : owed_(owed) {}

  uint64_t owed_;
};

}  // namespace waybill::wire
