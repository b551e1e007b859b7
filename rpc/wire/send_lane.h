#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <utility>

#include "rpc/wire/framing.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/status.h"
#include "waybill/wire.pb.h"

namespace waybill::wire {

// How much of a lane may be without a receipt.
struct LaneCredit {
  size_t messages = 0;
  size_t bytes = 0;
  size_t max_payload_bytes = SIZE_MAX;
};

// The sending end of a lane: numbers its messages, keeps within credit, and holds each until its receipt
// so that it can be sent again. It does no I/O. The owner attaches a `Ticket` to each message, and gets
// it back when the message is confirmed or dropped.
template <typename Ticket>
class SendLane {
 public:
  SendLane(uint64_t id, std::string destination, Rule rule)
      : id_(id), destination_(std::move(destination)), rule_(rule) {}

  uint64_t id() const { return id_; }
  Rule rule() const { return rule_; }
  uint64_t next_sequence() const { return confirmed_ + pending_.size() + 1; }
  // Messages without a receipt, and their payload bytes.
  size_t size() const { return pending_.size(); }
  size_t bytes() const { return bytes_; }
  bool has_unsent() const { return sent_ < pending_.size(); }

  void Push(Message&& message, Ticket ticket) {
    bytes_ += message.payload().size();
    pending_.emplace_back(std::move(ticket)).Encode(message);
  }

  // Makes an empty lane a new one, with another id.
  void Renew(uint64_t id) {
    id_ = id;
    confirmed_ = ever_sent_ = 0;
  }

  // Adds a batch of what credit allows, until `frame_bytes` reaches the size of a frame.
  void Fill(OutgoingFrame& frame, const LaneCredit& credit, size_t& frame_bytes) {
    const size_t first = sent_;
    size_t encoded_bytes = 0;
    for (; has_unsent() && frame_bytes < kFrameBytes; ++sent_) {
      Pending& pending = pending_[sent_];
      if (pending.payload.size() > credit.max_payload_bytes) Withhold(pending, credit);
      const size_t size = pending.payload.size();
      if (sent_ > 0 && (sent_ >= credit.messages || sent_bytes_ + size > credit.bytes)) break;
      sent_bytes_ += size;
      frame_bytes += pending.weight;
      encoded_bytes += FieldSize(Batch::kMessagesFieldNumber, pending.encoded_size());
    }
    if (sent_ > first) AppendBatch(first, encoded_bytes, frame.encoded);
    ever_sent_ = std::max(ever_sent_, confirmed_ + sent_);
  }

  // Calls settle(ticket, exception) for each message that the receipt covers; null means "accepted".
  template <typename Settle>
  void Confirm(const Receipt& receipt, Settle settle) {
    auto exception = receipt.exceptions().begin();
    while (sent_ > 0 && confirmed_ < receipt.sequence()) {
      const uint64_t sequence = confirmed_ + 1;
      while (exception != receipt.exceptions().end() && exception->last() < sequence) ++exception;
      const bool excepted = exception != receipt.exceptions().end() && exception->first() <= sequence;
      --sent_;
      sent_bytes_ -= pending_.front().payload.size();
      const std::shared_ptr<const Exception> too_large = std::move(pending_.front().too_large);
      const Exception* reported = excepted ? &*exception : nullptr;
      if (too_large && excepted && exception->has_refusal()) reported = too_large.get();
      settle(PopFront(), reported);
    }
  }

  // The connection is gone: everything without a receipt is to be sent again.
  void Rewind() { sent_ = sent_bytes_ = 0; }

  // For when the receiver has lost its mark, so that a repeat could be a duplicate. Drops each message that
  // was ever sent, and calls give_up(ticket) for it. The others stay.
  template <typename GiveUp>
  void DropDoubtful(GiveUp give_up) {
    Rewind();
    while (confirmed_ < ever_sent_) give_up(PopFront());
  }

  template <typename GiveUp>
  void DropAll(GiveUp give_up) {
    Rewind();
    while (!pending_.empty()) give_up(PopFront());
  }

 private:
  struct Pending {
    explicit Pending(Ticket owners) : ticket(std::move(owners)) {}

    // Takes the payload out of `message`.
    void Encode(Message& message) {
      weight = Weight(message);
      payload = std::move(*message.mutable_payload());
      message.clear_payload();
      envelope = message.SerializeAsString();
    }
    size_t encoded_size() const {
      return envelope.size() + FieldSize(Message::kPayloadFieldNumber, payload.size());
    }

    Ticket ticket;
    // The message's other fields, encoded.
    std::string envelope;
    std::string payload;
    size_t weight = 0;
    // Set once the message is a placeholder: the refusal to report in place of the receiver's.
    std::shared_ptr<const Exception> too_large{};
  };

  // Replaces a message that is over a limit which was lowered after Push(). Sending it whole could end the
  // stream, and it cannot be skipped: it has its sequence number, and may have been stored before.
  void Withhold(Pending& pending, const LaneCredit& credit) {
    const size_t size = pending.payload.size();
    Exception too_large;
    *too_large.mutable_refusal() = Encode(CheckPayloadSize(size, credit.max_payload_bytes), DID_NOT_RUN);
    pending.too_large = std::make_shared<const Exception>(std::move(too_large));
    Message original;
    original.ParseFromString(pending.envelope);
    Message placeholder = InvalidPlaceholderFor(original);
    pending.Encode(placeholder);
    bytes_ -= size;
  }

  // For the messages from `first` up to sent_.
  void AppendBatch(size_t first, size_t encoded_bytes, EncodedFields& out) const {
    Batch batch;
    batch.set_lane(id_);
    batch.set_destination(destination_);
    batch.set_rule(rule_);
    batch.set_first_sequence(confirmed_ + first + 1);
    batch.set_confirmed(confirmed_);
    out.BeginMessage(Frame::kBatchesFieldNumber, batch, encoded_bytes);
    out.Reserve(encoded_bytes);
    for (auto pending = pending_.begin() + first; pending != pending_.begin() + sent_; ++pending) {
      out.BeginField(Batch::kMessagesFieldNumber, pending->encoded_size());
      out.Append(pending->envelope);
      out.BeginField(Message::kPayloadFieldNumber, pending->payload.size());
      out.Append(pending->payload);
    }
  }

  Ticket PopFront() {
    bytes_ -= pending_.front().payload.size();
    Ticket ticket = std::move(pending_.front().ticket);
    pending_.pop_front();
    ++confirmed_;
    return ticket;
  }

  uint64_t id_;
  std::string destination_;
  Rule rule_;
  // The front has sequence number confirmed_ + 1, and the first sent_ are on the present connection.
  std::deque<Pending> pending_;
  uint64_t confirmed_ = 0;
  uint64_t ever_sent_ = 0;
  size_t sent_ = 0;
  size_t sent_bytes_ = 0;
  size_t bytes_ = 0;
};

}  // namespace waybill::wire
