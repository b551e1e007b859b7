#pragma once

#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "waybill/wire.pb.h"

namespace waybill::wire {

// The receiving end of a lane: the last sequence number that was decided, and which messages up to it were
// not stored. It does no I/O.
//
// When the broker refuses one message, the mark records that number and goes on accepting later ones. It
// commits with the messages, so a repeated message gets the same answer as before, also after a crash.
class LaneMark {
 public:
  LaneMark() = default;
  explicit LaneMark(Receipt saved) : state_(std::move(saved)) {}

  // To be saved with the messages.
  const Receipt& state() const { return state_; }

  // Checks that the batch leaves no gap, and forgets what its sender has confirmed.
  absl::Status Begin(const Batch& batch);

  bool IsRepeat(uint64_t sequence) const { return sequence <= state_.sequence(); }
  // Why a repeated message was not stored, or null if it was.
  const Exception* ExceptionAt(uint64_t sequence) const;

  // Each records the decision on the next message. RecordDuplicate() is for a repeated idempotency key.
  void Accept() { state_.set_sequence(state_.sequence() + 1); }
  void Refuse(Status refusal);
  void RecordDuplicate(const Id& original, uint32_t subscribers);
  void AcceptEvent(uint32_t subscribers);

  // Fills in the receipt for a batch whose messages are all decided.
  void FillReceipt(const Batch& batch, Receipt& receipt) const;

 private:
  Exception& AddException();
  // The exception that covers the last message, if there is one.
  Exception* LastException();

  Receipt state_;
};

}  // namespace waybill::wire
