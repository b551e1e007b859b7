#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "broker/core/application/dispatch_context.h"
#include "broker/core/application/instances.h"
#include "broker/core/calls/direct_calls.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/effects.h"
#include "broker/core/now.h"
#include "broker/storage/records/encoded_message.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// Hands an application's direct calls to its instances.
//
// A call with a key waits while any handler runs for that key, but not for the key's backlog. A call that
// is over a limit waits until its deadline.
class DirectDispatcher final : public DirectTarget {
 public:
  DirectDispatcher(DispatchContext& context, Task& owner)
      : context_(context), calls_(context.deps.calls), owner_(owner) {}

  void Call(const CallKey& caller, wire::Message&& message);
  bool Holds(const Instance& instance, uint64_t token) const;
  // For a call that an instance holds. Returns whether the outcome has committed.
  bool OnOutcome(const Instance& instance, wire::Outcome& outcome);
  void OnInstanceGone(const Instance& instance);
  wire::Progress Withdraw(uint64_t token) override;
  void PassOn(uint64_t token, wire::StreamPart&& part) override;
  void OnReplyPart(ConnectionId instance, wire::StreamPart&& part);
  void DescribeStreams(admin::ApplicationStatus& status) const;

  bool empty() const { return open_.empty(); }
  // The calls that have not gone to an instance, but for streams.
  size_t CountWaiting() const;
  bool IsRunning(const std::string& key) const;
  using KeyFilter = absl::FunctionRef<bool(const std::string& key)>;
  // Fails the streaming calls with such keys, and returns whether other calls with them are still open.
  bool EndStreams(KeyFilter filter, const absl::Status& why);
  // Starts the next call that waits for the key, if the key is free.
  void Resume(const std::string& key);
  // The same for keys that a direct call has freed. It runs after the queue's dispatch, so that queued
  // messages get such a key first.
  void ResumeFreed();
  // Starts the calls that the limits allow now, higher priorities first.
  void ResumeLimited(Wakeup& wakeup);
  // Tells the limiter of the calls that instances hold.
  void CountRunning();

 private:
  struct OpenCall {
    const std::string& key() const { return message.envelope().key(); }
    bool is_stream() const { return message.envelope().streaming() != wire::UNARY; }

    CallKey caller;
    records::EncodedMessage message;
    Millis deadline = 0;
    // Zero while it waits for its key or for a limit.
    ConnectionId instance = 0;
    // The instances that could not reach their endpoints with it.
    std::vector<ConnectionId> unreached{};
    DeliveryRecord delivery{};
  };

  struct KeyCalls {
    bool running = false;
    std::set<uint64_t> waiting;
  };

  absl::Status WhyNobodyTakes(const wire::Message& call) const;
  // Streams leave the last place of `max_running` to other calls.
  bool HasPlaceForStream() const;
  void Start(uint64_t token, OpenCall& call);
  void WaitForLimits(uint64_t token, const OpenCall& call);
  // Returns whether it was waiting.
  bool EndWaitForLimits(uint64_t token, const OpenCall& call);
  void Send(uint64_t token, OpenCall& call, Instance& instance);
  bool OfferToAnother(uint64_t token);
  void ReleaseInstance(uint64_t token, const OpenCall& call);
  OpenCall Remove(uint64_t token);
  // Ends an open call with the broker's own error.
  void Fail(uint64_t token, const absl::Status& why, wire::Progress progress);
  void RecordFailure(const OpenCall& call, const absl::Status& why);

  DispatchContext& context_;
  DirectCalls& calls_;
  Task& owner_;
  absl::btree_map<uint64_t, OpenCall> open_;
  std::map<std::string, KeyCalls> keys_;
  std::vector<std::string> freed_;
  // By negated priority, and token. Each has its key already.
  std::set<std::pair<int64_t, uint64_t>> limited_;
  size_t waiting_bytes_ = 0;
  // The streams that instances hold, and the items that all streams have carried.
  size_t running_streams_ = 0;
  uint64_t stream_requests_ = 0;
  uint64_t stream_replies_ = 0;
};

}  // namespace waybill::core
