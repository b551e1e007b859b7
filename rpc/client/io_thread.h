#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <set>
#include <thread>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "rpc/common/clock.h"
#include "rpc/common/flusher.h"
#include "rpc/transport/shared_queue.h"
#include "rpc/transport/transport.h"

namespace waybill::internal {

// What an IoLoop runs for one client. Each method is called under the loop's mutex.
class IoTask : public transport::Listener {
 public:
  // After Flusher::Schedule().
  virtual void Step(Clock::time_point now) = 0;
  virtual void OnTimer(Clock::time_point now) = 0;
  // On the thread that has called Flusher::FlushNow(). Returns whether a Step() must follow.
  virtual bool SendFromOtherThread() = 0;
};

// Runs the tasks of any number of clients over one transport.
class IoLoop final : private transport::Listener {
 public:
  // Joins one task to the loop. It may outlive both the task and the loop's thread.
  class Handle final : public Flusher, public std::enable_shared_from_this<Handle> {
   public:
    explicit Handle(std::shared_ptr<IoLoop> loop) : loop_(std::move(loop)) {}

    // Once. The task must live until it has called Detach().
    void Attach(IoTask& task);
    void Schedule() override;
    void FlushNow() override;
    void Defer() override;
    void FlushDeferred() override;

    // The rest is for the task's own methods.
    transport::Transport& transport() const { return *loop_->transport_; }
    // The task gets the stream's events. It has one stream at a time.
    transport::StreamId Dial(const transport::Target& target);
    // Replaces the task's timer. Clock::time_point::max() means none.
    void SetTimer(Clock::time_point time);
    // Aborts the task's stream. None of its methods is called again.
    void Detach();

   private:
    friend IoLoop;

    void Enqueue();

    const std::shared_ptr<IoLoop> loop_;
    std::atomic<bool> enqueued_ = false;
    std::atomic<int> deferred_ = 0;
    // Guarded by the loop's mutex.
    IoTask* task_ = nullptr;
    transport::StreamId stream_ = 0;
    Clock::time_point timer_ = Clock::time_point::max();
  };

  explicit IoLoop(bool grpc_only);

  void Run();
  // Thread-safe. For when no task is attached.
  void Stop();

 private:
  void RunTimers(Clock::time_point now);
  std::chrono::milliseconds TimeToWait(Clock::time_point now) const;
  IoTask* TaskOf(transport::StreamId stream) const;
  void OnFrame(transport::StreamId stream, wire::Frame& frame) override;
  void OnIdle(transport::StreamId stream) override;
  void OnClosed(transport::StreamId stream, const absl::Status& why) override;

  // Held by the loop's thread, except while it waits.
  std::mutex mutex_;
  std::unique_ptr<transport::Transport> transport_;
  absl::flat_hash_map<transport::StreamId, Handle*> streams_;
  std::set<std::pair<Clock::time_point, Handle*>> timers_;
  bool has_own_work_ = false;
  Clock::time_point polls_until_;

  transport::SharedQueue<std::shared_ptr<Handle>> ready_{transport_->waker()};
  // While threads defer what they send, the loop looks for it each millisecond and need not be woken.
  std::atomic<bool> has_deferred_ = false;
  std::atomic<bool> polls_ = false;
  std::atomic<bool> stopping_ = false;
};

// An IoLoop with its thread, which a process's clients share. It ends with the last of them.
class IoThread {
 public:
  // Clients share threads only with others of their kind.
  struct Kind {
    friend auto operator<=>(const Kind&, const Kind&) = default;

    // The thread then waits in gRPC's own queue, which saves a hand-over for each frame.
    bool grpc_only = false;
    bool runs_user_code = false;
  };

  // There is at most one thread of a kind for every two cores. Throws std::system_error if the process has
  // no descriptors or threads left.
  static std::shared_ptr<IoThread> Shared(Kind kind);

  explicit IoThread(Kind kind);
  IoThread(const IoThread&) = delete;
  IoThread& operator=(const IoThread&) = delete;
  ~IoThread();

  std::shared_ptr<IoLoop::Handle> NewHandle() const { return std::make_shared<IoLoop::Handle>(loop_); }

 private:
  const std::shared_ptr<IoLoop> loop_;
  std::thread thread_;
};

}  // namespace waybill::internal
