#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "rpc/common/flusher.h"
#include "rpc/common/spinning_condition.h"
#include "rpc/common/stream_table.h"
#include "rpc/host/invocation.h"
#include "rpc/host/prefetch_window.h"
#include "waybill/client_options.h"

namespace waybill::internal {

// Buffers deliveries from the I/O thread until a handler takes them, and their outcomes until they are
// sent. It also sets the instance's credit. Thread-safe; invocations keep it alive.
class DeliveryQueue : public std::enable_shared_from_this<DeliveryQueue> {
 public:
  DeliveryQueue(const ClientOptions& options, std::shared_ptr<Flusher> flusher);

  const Interceptors& interceptors() const { return interceptors_; }
  uint64_t max_message_bytes() const { return max_message_bytes_; }
  // Whether the broker acts on Message.undo. Release 0.1 does not.
  bool broker_has_undo() const { return broker_has_undo_; }
  bool broker_has_workflows() const { return broker_has_workflows_; }
  // Makes the id for a message that a handler sends.
  MessageId NextId();

  void AddWorkers(int count);
  enum class Wait : uint8_t { kYes, kNo, kNoneWanted };
  // A worker's next invocation. Null once the queue is closed. `last` is the worker's previous one.
  std::shared_ptr<Invocation> NextForWorker(Invocation* last, Wait wait);
  // The same for Client::Receive().
  absl::StatusOr<std::shared_ptr<Invocation>> Next(absl::Duration timeout);
  // Null stands for a plain acknowledgement.
  void Complete(Invocation& invocation, std::unique_ptr<wire::Outcome> outcome);
  // The handler's end of a direct streaming call. It ends with an error if the invocation is cancelled.
  std::shared_ptr<StreamPipe> OpenPipe(Invocation& invocation);
  // Calls `callback` under the queue's lock when the invocation is cancelled, or now if it has been.
  void OnCancel(Invocation& invocation, std::function<void()> callback);

  // With false, it returns the queued messages that have not started to the broker, and takes no more.
  void SetAccepting(bool accepting);
  // Waits until every delivery it holds has its outcome.
  bool AwaitEmpty(Clock::time_point deadline);
  bool has_sent_outcomes() const { return has_sent_outcomes_; }
  // Why no delivery will come again, or OK.
  absl::Status closed();

  // The rest is for the I/O thread.
  StreamTable& streams() { return *streams_; }
  void OnWelcome(const wire::Welcome& welcome);
  void OnFrame(wire::Frame& frame);
  void Fill(wire::Frame& frame, size_t& frame_bytes);
  // Enforces time limits, and returns messages that wait too long. The result is whether it holds any.
  bool Tick(Clock::time_point now);
  void OnDisconnected();
  void OnClosed(const absl::Status& why);

 private:
  struct Waiting {
    uint64_t token() const { return delivery->token() + index; }

    // As for an Invocation.
    std::shared_ptr<wire::Delivery> delivery;
    int index;
    Clock::time_point arrived;
  };

  bool has_work() const { return !direct_.empty() || !queued_.empty(); }
  uint32_t Workers() const;
  uint32_t Window() const;
  void WakeIfWindowGrew();
  std::shared_ptr<Invocation> Start(bool on_worker);
  void Close(Invocation& invocation);
  void CancelRunning(Invocation& invocation);
  void ReturnBuffered();
  void Cancel(uint64_t token);
  void Interrupt(uint64_t token);
  void Reject(uint64_t token, const absl::Status& why, wire::Progress progress);
  void DropAll();

  const Interceptors interceptors_;
  const int max_prefetch_;
  const absl::Duration time_limit_;
  const std::shared_ptr<Flusher> flusher_;
  const std::shared_ptr<StreamTable> streams_ = std::make_shared<StreamTable>(flusher_);
  std::atomic<uint64_t> max_message_bytes_ = 0;
  std::atomic<bool> broker_has_undo_ = false;
  std::atomic<bool> broker_has_workflows_ = false;
  std::atomic<bool> has_sent_outcomes_ = false;

  std::mutex mutex_;
  SpinningCondition work_;
  std::condition_variable emptied_;
  absl::Status closed_;
  std::string node_;
  const uint64_t id_stream_;
  uint64_t last_id_ = 0;
  uint64_t connection_ = 0;
  bool accepting_ = true;
  std::deque<Waiting> direct_;
  std::deque<Waiting> queued_;
  bool direct_went_last_ = false;
  absl::flat_hash_map<uint64_t, Invocation*> open_;
  std::deque<std::unique_ptr<wire::Outcome>> outcomes_;
  bool broker_has_runs_ = false;
  google::protobuf::RepeatedField<uint64_t> acknowledgements_;
  Clock::time_point first_limit_ = Clock::time_point::max();

  // The number of workers that are not stuck in a cancelled invocation, plus the threads that wait in Next().
  int consumers_ = 0;
  // The number of unfinished queued invocations that occupy no worker.
  int deferred_ = 0;
  // Set once Next() has timed out. One message is then prefetched for the next call.
  bool polled_ = false;
  PrefetchWindow prefetch_window_;
  uint64_t last_started_ = 0;
  wire::Credit credit_;
  bool credit_sent_ = true;
};

}  // namespace waybill::internal
