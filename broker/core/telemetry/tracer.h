#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "broker/core/common/random.h"
#include "broker/core/effects.h"
#include "broker/core/now.h"
#include "broker/core/settings.h"
#include "broker/core/span.h"
#include "broker/core/telemetry/trace_parent.h"
#include "broker/storage/records/encoded_message.h"
#include "waybill/message.pb.h"

namespace waybill::core {

// Makes the spans of sampled messages. Call it only while it is enabled.
//
// The first broker decides whether a message is sampled, and makes its own span the parent in the message's
// `traceparent`. Every later step reads only that header, so nodes agree and a restart loses nothing. A
// handler gets the header of its attempt, which puts all that it does and sends below that attempt.
class Tracer {
 public:
  // An attempt that has ended.
  struct Attempt {
    // From BeginAttempt().
    uint64_t span;
    uint32_t number;
    int64_t start_us;
    int64_t end_us;
    absl::StatusCode code;
    const std::string& instance;
  };

  // It has random numbers of its own, so that turning it on changes none of the node's decisions.
  Tracer(const Settings& settings, const Now& now, Effects& effects, uint64_t seed)
      : settings_(settings), now_(now), effects_(effects), random_(seed) {}

  bool enabled() const { return settings_.makes_spans; }

  // For a message that begins on this node. If it is sampled, returns a span for End().
  std::optional<Span> Begin(wire::Message& message);
  void End(Span&& span, absl::StatusCode code);

  // For a message from a neighbour: its wait there, and the hop. Both come from the trail, so they are
  // reported even if the neighbour has no collector.
  void OnArrived(const wire::Message& message);

  // Gives `delivered` the header of a new attempt, and returns that attempt's id. Zero if it is not sampled.
  uint64_t BeginAttempt(records::EncodedMessage& delivered);
  // Adds the attempt and the wait before it. `waiting_since` is zero for a message's first wait on this node.
  void OnAttempt(const std::string& queue, const wire::Message& envelope, Millis waiting_since,
                 const Attempt& attempt);

  // For a message that was cancelled, purged or dropped while it waited.
  void OnRemoved(const std::string& queue, const records::QueuedMessage& message);
  void OnDeadLetter(const std::string& queue, const records::QueuedMessage& letter);

 private:
  uint64_t NewId();
  Span NewSpan(Span::Kind kind, const TraceParent& parent, const wire::Message& envelope);
  void Add(Span&& span, int64_t start_us, int64_t end_us);
  void AddWaits(const TraceParent& parent, const std::string& queue, const wire::Message& envelope,
                Millis waiting_since, int64_t until_us, absl::StatusCode code = absl::StatusCode::kOk);

  const Settings& settings_;
  const Now& now_;
  Effects& effects_;
  Random random_;
};

}  // namespace waybill::core
