#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"

namespace waybill::core {

struct TraceId {
  friend bool operator==(const TraceId&, const TraceId&) = default;

  uint64_t high = 0;
  uint64_t low = 0;
};

// One step of a traced message. It holds names, times and codes, and never a payload, key, header or the text
// of an error.
struct Span {
  enum class Kind : uint8_t {
    // The first broker has taken or refused a queued message.
    kSend,
    // A direct call at its first broker, until the answer.
    kCall,
    kWait,
    kHop,
    kAttempt,
    kDeadLetter,
  };

  Kind kind = Kind::kSend;
  TraceId trace{};
  uint64_t id = 0;
  // Zero for the root of a trace.
  uint64_t parent = 0;
  // Microseconds since the Unix epoch.
  int64_t start_us = 0;
  int64_t end_us = 0;
  absl::StatusCode code = absl::StatusCode::kOk;

  std::string message_id{};
  std::string source{};
  // An address, a queue or a topic.
  std::string destination{};
  // Empty for a raw message.
  std::string method{};
  // Where it took place. A hop ends there.
  std::string node{};
  // What a wait was for, where a hop came from, which instance ran an attempt, or a dead letter's reason.
  std::string detail{};
  // Counts from 1.
  uint32_t attempt = 0;
};

}  // namespace waybill::core
