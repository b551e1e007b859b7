#pragma once

#include <cstdint>
#include <utility>

#include "absl/strings/cord.h"
#include "broker/core/common/random.h"
#include "broker/core/common/read_cursor.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/effects.h"
#include "broker/storage/records/encoded_message.h"
#include "broker/storage/records/keys.h"
#include "waybill/message.pb.h"

namespace waybill::core {

// A payload on its way into one queue or several.
class Payload {
 public:
  explicit Payload(absl::Cord bytes) : bytes_(std::move(bytes)) {}

  const absl::Cord& bytes() const { return bytes_; }
  // Says that this many messages will have it. If their copies would be large, they share one record.
  void ExpectCopies(size_t copies);
  // Says that it comes straight from a client, and not from a commit that may yet be lost.
  void MarkFromClient() { from_client_ = true; }
  // The disk that it takes for that many messages.
  uint64_t StoredBytes(size_t copies) const { return bytes_.size() * (shared_ ? 1 : copies); }

 private:
  friend class PayloadStore;

  absl::Cord bytes_;
  bool shared_ = false;
  bool from_client_ = false;
  // Set once it has a record.
  uint64_t id_ = 0;
  uint32_t uses_ = 0;
};

// The payloads that have records of their own: those that several messages share, and large ones of messages
// that are in no segment, so that such a message can move without its payload.
//
// Each message that shares a payload has a record of that use. All uses begin in one commit. When one ends,
// the store is asked whether any is left, and if none is, the payload is erased.
class PayloadStore final : public Task {
 public:
  PayloadStore(Scheduler& scheduler, Effects& effects, Random& random)
      : Task(scheduler), effects_(effects), random_(random) {}

  // Makes a message to be queued.
  records::QueuedMessage Attach(wire::Message&& envelope, Payload& payload);
  // Gives a large payload a record of its own, unless it has one.
  void Separate(records::QueuedMessage& message);
  // The message has ended, or left with its payload.
  void Release(records::QueuedMessage& message);

 private:
  void Step(Wakeup& wakeup) override;
  uint64_t Write(const absl::Cord& bytes);

  Effects& effects_;
  Random& random_;
  ReadCursor releases_{records::Prefix(records::Kind::kPayloadRelease)};
};

}  // namespace waybill::core
