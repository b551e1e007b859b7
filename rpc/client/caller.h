#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "rpc/client/call_state.h"
#include "rpc/client/callback_runner.h"
#include "rpc/client/direct_calls.h"
#include "rpc/client/queued_calls.h"
#include "rpc/common/flusher.h"
#include "rpc/common/stream_table.h"
#include "waybill/address.h"
#include "waybill/client_options.h"

namespace waybill::internal {

// The calling side of a connection: takes calls from any thread, and hands them to the I/O thread.
class Caller {
 public:
  Caller(const ClientOptions& options, std::shared_ptr<Flusher> flusher);

  // Blocks while too much is pending, until the call's deadline.
  void Start(const Address& to, wire::Rule rule, wire::Message&& message,
             const std::shared_ptr<CallState>& call);
  void Attach(const std::shared_ptr<CallState>& call);
  // Ends the call with `why` and stops waiting for it. A queued message stays on its way.
  void Abandon(const std::shared_ptr<CallState>& call, const absl::Status& why);

  // Waits until every queued message has its receipt and every direct call its answer.
  bool AwaitIdle(Clock::time_point deadline);
  void AwaitCallbacks() { callbacks_.Drain(); }
  // Whether it would refuse a queued call to a new address.
  bool is_out_of_lanes();

  // The rest is for the I/O thread.
  StreamTable& streams() { return *streams_; }
  void OnWelcome(const wire::Welcome& welcome);
  void OnLimitsChanged(const wire::Welcome& welcome);
  void OnFrame(wire::Frame& frame);
  void Fill(wire::OutgoingFrame& frame, size_t& frame_bytes);
  // Ends calls whose deadline has passed. Returns whether any is left that has one.
  bool Expire(Clock::time_point now);
  void RunInlineCallbacks() { callbacks_.RunInline(); }
  void OnDisconnected(const absl::Status& why);
  // Fails every call, now and from now on.
  void OnClosed(const absl::Status& why);

 private:
  // Runs change(ended) under the lock, then wakes the waiting threads and has the callbacks run.
  template <typename Change>
  void Update(Change change);

  // Returns how many calls now wait for their OK.
  absl::StatusOr<size_t> Admit(const Address& to, wire::Rule rule, wire::Message& message,
                               const std::shared_ptr<CallState>& call);
  template <typename HasRoom>
  absl::Status AwaitRoom(std::unique_lock<std::mutex>& lock, Clock::time_point deadline, HasRoom has_room);

  const size_t max_pending_messages_;
  const size_t max_pending_bytes_;
  const std::shared_ptr<Flusher> flusher_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::string node_;
  uint64_t max_message_bytes_ = 0;
  bool broker_stores_replies_ = false;
  // Why the client is disconnected at present, and why it is closed. OK while it is not.
  absl::Status offline_;
  absl::Status closed_;
  QueuedCalls queued_;
  DirectCalls direct_;
  bool broker_has_streams_ = false;
  const std::shared_ptr<StreamTable> streams_ = std::make_shared<StreamTable>(flusher_, direct_.stream());

  CallbackRunner callbacks_;
};

}  // namespace waybill::internal
