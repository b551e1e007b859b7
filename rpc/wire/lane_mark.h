#pragma once

#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "waybill/wire.pb.h"

namespace waybill::wire {

// The receiving end of a lane: how far it has come, and which messages on the way were not stored.
//
// The mark commits with the messages that it covers, and passes a refused one only by naming it. So a
// repeated message gets the answer it got before, also after a crash. It does no I/O.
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

  // Each passes the next message.
  void Accept() { state_.set_sequence(state_.sequence() + 1); }
  void Refuse(Status refusal);
  void StandsFor(const Id& original, uint32_t subscribers);
  void AcceptEvent(uint32_t subscribers);

  // Describes a batch that the mark has passed.
  void FillReceipt(const Batch& batch, Receipt& receipt) const;

 private:
  Exception& AddException();
  // The exception that covers the last message, if there is one.
  Exception* LastException();

  Receipt state_;
};

}  // namespace waybill::wire
