#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "absl/status/status.h"
#include "broker/core/calls/stream_checker.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/effects.h"
#include "broker/core/now.h"
#include "broker/core/telemetry/tracer.h"
#include "waybill/message.pb.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// Names a direct call by where it came from.
struct CallKey {
  ConnectionId caller = 0;
  uint64_t stream = 0;
  uint64_t number = 0;

  friend std::strong_ordering operator<=>(const CallKey&, const CallKey&) = default;
};

// Roughly the bytes that a part adds to a frame.
size_t WeightOf(const wire::StreamPart& part);
// Makes the part name the call with this key's id.
void SetCall(const CallKey& key, wire::StreamPart& part);

// Whatever has taken a direct call: an application, or the link towards one.
class DirectTarget {
 public:
  virtual ~DirectTarget() = default;
  // Nobody waits for the call any more. Returns how far it may have got.
  virtual wire::Progress Withdraw(uint64_t token) = 0;
  // Sends a part of a streaming call on towards its handler.
  virtual void PassOn(uint64_t token, wire::StreamPart&& part) = 0;
};

// The direct calls that wait for an answer: who made each, who has it, and until when.
class DirectCalls final : public Task {
 public:
  // The part of the node that makes calls of its own, with kLocalCaller in their keys.
  class LocalCaller {
   public:
    virtual ~LocalCaller() = default;
    // Gives the result to fill in.
    virtual wire::Result& StartResult(const CallKey& key) = 0;
  };
  static constexpr ConnectionId kLocalCaller = UINT64_MAX;

  DirectCalls(Scheduler& scheduler, const Now& now, Effects& effects, Tracer& tracer)
      : Task(scheduler), now_(now), effects_(effects), tracer_(tracer) {}

  void SetLocalCaller(LocalCaller& caller) { local_caller_ = &caller; }
  // Streams do not count, since they may stay open for ever.
  size_t size() const { return calls_.size() - streams_.size(); }
  bool Contains(const CallKey& key) const { return calls_.contains(key); }

  // `target` must answer or fail the call before it goes away.
  void Open(const CallKey& key, Millis budget, DirectTarget& target, uint64_t token);
  // Gives the result to fill in.
  wire::Result& Answer(const CallKey& key, size_t bytes, bool after_commit = false);
  void Fail(const CallKey& key, const absl::Status& error, wire::Progress progress);

  // Makes an open call a streaming one.
  void OpenStream(const CallKey& key, wire::Streaming streaming, uint64_t max_item_bytes);
  // Lowers the size of its items to what a neighbour takes. Does nothing for another call.
  void LimitItems(const CallKey& key, uint64_t max_bytes);
  // Whether a part has come from its handler.
  bool HasStreamed(const CallKey& key) const;
  // These pass a part on. If it breaks a rule, they withdraw the call from its target, and fail it.
  void OnRequestPart(ConnectionId caller, wire::StreamPart&& part);
  void OnReplyPart(CallKey key, wire::StreamPart&& part);

  void Abandon(const CallKey& key);
  // Its target gives it up unanswered, and passes it to another that opens it again.
  void Release(const CallKey& key) { Remove(key); }
  void OnClosed(ConnectionId caller);
  // The error that the caller of a withdrawn call has seen.
  absl::Status WhyWithdrawn(Millis deadline) const;

  // Keeps a sampled call's span until its answer. Answer() ends it as OK, unless EndSpan() has come first.
  void KeepSpan(const CallKey& key, Span&& span) { spans_.emplace(key, std::move(span)); }
  void EndSpan(const CallKey& key, absl::StatusCode code) {
    if (spans_.empty()) return;
    if (auto span = spans_.extract(key)) tracer_.End(std::move(span.mapped()), code);
  }

 private:
  struct Call {
    Millis deadline;
    DirectTarget* target;
    uint64_t token;
  };

  void Step(Wakeup& wakeup) override;
  std::optional<Call> Remove(const CallKey& key);
  // Withdraws an open call from its target, and fails it.
  void Abort(const CallKey& key, const absl::Status& why);

  const Now& now_;
  Effects& effects_;
  LocalCaller* local_caller_ = nullptr;
  Tracer& tracer_;
  std::map<CallKey, Span> spans_;
  absl::btree_map<CallKey, Call> calls_;
  std::map<CallKey, StreamChecker> streams_;
  absl::btree_set<std::pair<Millis, CallKey>> deadlines_;
  // No deadline is earlier. Most calls end long before theirs, so the timer is not moved for each.
  Millis next_check_ = kNever;
};

}  // namespace waybill::core
