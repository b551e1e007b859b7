#include "broker/core/telemetry/tracer.h"

#include <algorithm>
#include <utility>

#include "broker/core/telemetry/describe.h"
#include "broker/core/telemetry/message_times.h"
#include "rpc/wire/ids.h"

namespace waybill::core {

uint64_t Tracer::NewId() { return std::max<uint64_t>(random_(), 1); }

Span Tracer::NewSpan(Span::Kind kind, const TraceParent& parent, const wire::Message& envelope) {
  return {.kind = kind,
          .trace = parent.trace,
          .id = NewId(),
          .parent = parent.span,
          .message_id = wire::IdText(envelope.id()),
          .source = envelope.source(),
          .destination = envelope.topic().empty() ? envelope.destination() : envelope.topic(),
          .method = envelope.carries_result() ? "result" : envelope.method(),
          .node = settings_.node};
}

// A start after the end means that a clock has stepped, or that two nodes' clocks differ.
void Tracer::Add(Span&& span, int64_t start_us, int64_t end_us) {
  span.start_us = std::min(start_us, end_us);
  span.end_us = end_us;
  effects_.spans.push_back(std::move(span));
}

std::optional<Span> Tracer::Begin(wire::Message& message) {
  std::optional<TraceParent> parent;
  if (FindTraceParent(message) != nullptr) {
    parent = SampledParentOf(message);
  } else if (!message.has_parent() &&
             static_cast<double>(random_() >> 11) * 0x1p-53 < settings_.trace_sample) {
    // A message with a parent and no header descends from one that was not sampled.
    parent = TraceParent{.trace = {NewId(), NewId()}};
  }
  if (!parent) return std::nullopt;
  Span span =
      NewSpan(message.rule() == wire::DIRECT ? Span::Kind::kCall : Span::Kind::kSend, *parent, message);
  span.start_us = ToMicros(now_.wall);
  parent->span = span.id;
  if (!SetTraceParent(message, *parent)) return std::nullopt;
  return span;
}

void Tracer::End(Span&& span, absl::StatusCode code) {
  span.code = code;
  const int64_t start_us = span.start_us;
  Add(std::move(span), start_us, ToMicros(now_.wall));
}

void Tracer::OnArrived(const wire::Message& message) {
  const std::optional<TraceParent> parent = SampledParentOf(message);
  if (!parent || message.trail_size() < 2) return;
  const wire::Hop& from = message.trail(message.trail_size() - 2);
  if (message.rule() != wire::DIRECT) {
    Span wait = NewSpan(Span::Kind::kWait, *parent, message);
    wait.node = from.node();
    wait.detail = "link";
    Add(std::move(wait), ToMicros(from.arrived_at_ms()), ToMicros(from.departed_at_ms()));
  }
  Span hop = NewSpan(Span::Kind::kHop, *parent, message);
  hop.detail = from.node();
  Add(std::move(hop), ToMicros(from.departed_at_ms()), ToMicros(now_.wall));
}

uint64_t Tracer::BeginAttempt(records::EncodedMessage& delivered) {
  std::optional<TraceParent> parent = SampledParentOf(delivered.envelope());
  if (!parent) return 0;
  parent->span = NewId();
  delivered = delivered.With([&](wire::Message& envelope) { SetTraceParent(envelope, *parent); });
  return parent->span;
}

void Tracer::AddWaits(const TraceParent& parent, const std::string& queue, const wire::Message& envelope,
                      Millis waiting_since, int64_t until_us, absl::StatusCode code) {
  const auto add = [&](const char* waits_for, Millis since, int64_t end_us) {
    Span wait = NewSpan(Span::Kind::kWait, parent, envelope);
    wait.destination = queue;
    wait.detail = waits_for;
    if (end_us == until_us) wait.code = code;
    Add(std::move(wait), ToMicros(since), end_us);
  };
  if (waiting_since != 0) return add("retry", waiting_since, until_us);
  const Millis due = DueAt(envelope);
  if (due > ArrivedAt(envelope)) {
    add("delay", ArrivedAt(envelope), std::min(ToMicros(due), until_us));
    if (ToMicros(due) >= until_us) return;
  }
  add("queue", due, until_us);
}

void Tracer::OnAttempt(const std::string& queue, const wire::Message& envelope, Millis waiting_since,
                       const Attempt& attempt) {
  const std::optional<TraceParent> parent = SampledParentOf(envelope);
  if (!parent) return;
  AddWaits(*parent, queue, envelope, waiting_since, attempt.start_us);
  Span span = NewSpan(Span::Kind::kAttempt, *parent, envelope);
  span.id = attempt.span;
  span.destination = queue;
  span.attempt = attempt.number;
  span.code = attempt.code;
  span.detail = InstanceName(attempt.instance);
  Add(std::move(span), attempt.start_us, attempt.end_us);
}

void Tracer::OnRemoved(const std::string& queue, const records::QueuedMessage& message) {
  if (const std::optional<TraceParent> parent = SampledParentOf(message.envelope())) {
    AddWaits(*parent, queue, message.envelope(), message.state.waiting_since_ms(), ToMicros(now_.wall),
             absl::StatusCode::kCancelled);
  }
}

void Tracer::OnDeadLetter(const std::string& queue, const records::QueuedMessage& letter) {
  const std::optional<TraceParent> parent = SampledParentOf(letter.envelope());
  if (!parent) return;
  const int64_t now_us = ToMicros(now_.wall);
  const admin::MessageReport::Reason reason = letter.state.reason();
  if (reason == admin::MessageReport::EXPIRED)
    AddWaits(*parent, queue, letter.envelope(), letter.state.waiting_since_ms(), now_us);
  Span span = NewSpan(Span::Kind::kDeadLetter, *parent, letter.envelope());
  span.destination = queue;
  span.detail = ReasonName(reason);
  span.code = DeadLetterCode(letter.state);
  Add(std::move(span), now_us, now_us);
}

}  // namespace waybill::core
