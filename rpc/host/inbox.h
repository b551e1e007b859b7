#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "rpc/host/appetite.h"
#include "rpc/host/job.h"
#include "rpc/transport/transport.h"
#include "waybill/client_options.h"

namespace waybill::internal {

// Deliveries between the network thread and whoever handles them, and their outcomes on the way back.
// It also sets the instance's credit. Thread-safe; jobs keep it alive.
class Inbox : public std::enable_shared_from_this<Inbox> {
 public:
  Inbox(const ClientOptions& options, std::shared_ptr<transport::Waker> waker);

  const Interceptors& interceptors() const { return interceptors_; }
  uint64_t max_message_bytes() const { return max_message_bytes_; }
  // Whether the broker acts on Message.undo. Release 0.1 does not.
  bool broker_has_undo() const { return broker_has_undo_; }
  // For a message that a handler sends.
  MessageId NextId();

  void AddWorkers(int count);
  // For a worker: the next job, or null once the inbox is closed. `last` is the job it is back from.
  std::shared_ptr<Job> NextForWorker(Job* last);
  // For manual receiving.
  absl::StatusOr<std::shared_ptr<Job>> Next(absl::Duration timeout);
  void Complete(Job& job, std::unique_ptr<wire::Outcome> outcome);

  // Without appetite it gives back the queued messages that have not started, and takes no more.
  void SetHungry(bool hungry);
  // Waits until every delivery it holds has its outcome.
  bool AwaitEmpty(Clock::time_point deadline);
  bool has_answered() const { return has_answered_; }
  // Why no delivery will come again, or OK.
  absl::Status closed();

  // The rest is for the network thread.
  void OnWelcome(const wire::Welcome& welcome);
  void OnFrame(wire::Frame& frame);
  void Fill(wire::Frame& frame, size_t& frame_bytes);
  // Enforces time limits, and gives back what waits too long. Returns whether it holds anything.
  bool Tick(Clock::time_point now);
  void OnDisconnected();
  void OnClosed(const absl::Status& why);

 private:
  struct Waiting {
    std::unique_ptr<wire::Delivery> delivery;
    Clock::time_point arrived;
  };

  bool has_work() const { return !direct_.empty() || !queued_.empty(); }
  uint32_t Window() const;
  void AskForMore();
  std::shared_ptr<Job> Start(bool on_worker);
  void Close(Job& job);
  void Orphan(Job& job);
  void GiveBack();
  void Cancel(uint64_t token);
  void Reject(uint64_t token, const absl::Status& why, wire::Progress progress);
  void DropAll();

  const Interceptors interceptors_;
  const int prefetch_;
  const absl::Duration time_limit_;
  const std::shared_ptr<transport::Waker> waker_;
  std::atomic<uint64_t> max_message_bytes_ = 0;
  std::atomic<bool> broker_has_undo_ = false;
  std::atomic<bool> has_answered_ = false;

  std::mutex mutex_;
  std::condition_variable work_;
  std::condition_variable emptied_;
  absl::Status closed_;
  std::string node_;
  const uint64_t id_stream_;
  uint64_t last_id_ = 0;
  bool hungry_ = true;
  std::deque<Waiting> direct_;
  std::deque<Waiting> queued_;
  bool direct_went_last_ = false;
  absl::flat_hash_map<uint64_t, Job*> open_;
  std::deque<std::unique_ptr<wire::Outcome>> outcomes_;
  Clock::time_point first_limit_ = Clock::time_point::max();

  // Workers that are not stuck in a cancelled job, and threads that wait in Next().
  int takers_ = 0;
  // Open queued jobs that occupy no worker.
  int deferred_ = 0;
  // Next() has come away empty, so one message is kept ready for a caller that polls.
  bool polled_ = false;
  Appetite appetite_;
  uint64_t last_started_ = 0;
  wire::Credit credit_;
  bool credit_told_ = true;
};

}  // namespace waybill::internal
