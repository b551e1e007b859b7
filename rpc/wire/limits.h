#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "waybill/message.pb.h"

namespace waybill::wire {

inline constexpr uint32_t kProtocolVersion = 1;

// A frame takes no further message once it has this much, and travels in fragments of this size.
inline constexpr size_t kFrameBytes = size_t{1} << 20;
// A full frame is a message's worth over kFrameBytes, and is not cut for that.
inline constexpr size_t kMaxUnfragmentedBytes = 2 * kFrameBytes;
// What a frame may hold beside one payload of the largest size.
inline constexpr size_t kFrameSlackBytes = size_t{16} << 20;

// A client's first frame, before which it is not authenticated.
inline constexpr size_t kMaxHelloBytes = size_t{16} << 10;
// The most accepted streams of one protocol that have yet to send a frame. One more ends the oldest.
inline constexpr size_t kMaxStreamsInHandshake = 1024;
// Past this, an accepted stream is not read from, so a peer that reads no answers cannot cause more of them.
inline constexpr size_t kMaxUnwrittenBytes = size_t{64} << 20;

// For one client: a lane for each address and rule.
inline constexpr size_t kMaxLanes = 65'536;
inline constexpr size_t kMaxKeyBytes = 1024;
inline constexpr size_t kMaxTenantBytes = 256;
inline constexpr uint32_t kMaxTenantWeight = 1000;
inline constexpr int kMaxHeaders = 64;
inline constexpr size_t kMaxHeaderBytes = size_t{16} << 10;
inline constexpr size_t kMaxErrorTextBytes = size_t{4} << 10;
inline constexpr size_t kMaxErrorDetailBytes = size_t{16} << 10;
inline constexpr int kMaxErrorDetails = 256;
inline constexpr size_t kMaxSchemaBytes = size_t{8} << 20;
// A result or a fault event wraps a payload that may itself be at the limit.
inline constexpr size_t kWrappingBytes = size_t{64} << 10;
inline constexpr uint32_t kMaxPartitions = 1024;
inline constexpr size_t kMaxStateBytes = size_t{1} << 20;
// For one outcome: its sends and cancels, and how far it may be over the size of one message.
inline constexpr int kMaxOutcomeActions = 10'000;
inline constexpr size_t kOutcomeSlackBytes = size_t{8} << 20;
inline constexpr int kMaxMoveDestinations = 64;
// The longest delay, time to live or back-off: 100 years. It keeps sums of times far from overflow.
inline constexpr int64_t kMaxSpanMs = int64_t{100} * 365 * 24 * 3600 * 1000;

// For reading stored replies and watching events: how long a question may stay open, and the size past which
// its answer takes no further item.
inline constexpr uint32_t kMaxPollWaitMs = 10'000;
inline constexpr size_t kPollPageBytes = size_t{256} << 10;

// Roughly the memory that a message takes, and more than its size on the wire. Cheap to compute.
size_t Weight(const Message& message);

// Checks all that a sender controls but the destination. The client does it to fail early, the broker
// because it trusts no client.
absl::Status CheckMessage(const Message& message, Rule rule, uint64_t max_payload_bytes);

// Checks a message that a handler sends with its outcome.
absl::Status CheckSend(const Message& message, uint64_t max_payload_bytes);

absl::Status CheckPayloadSize(size_t size, uint64_t max_payload_bytes);

// A message without a payload that fails CheckMessage() under any limit and in every release. A broker thus
// never stores it: it refuses it, or knows its sequence number as a repeat and answers for `original`.
Message InvalidPlaceholderFor(const Message& original);

}  // namespace waybill::wire
