#include "rpc/client/io_thread.h"

#include <unistd.h>

#include <algorithm>
#include <map>
#include <vector>

#include "rpc/common/client_thread.h"
#include "rpc/transport/combined_transport.h"
#include "rpc/transport/grpc/grpc_transport.h"

namespace waybill::internal {
namespace {

using std::chrono::milliseconds;

// Enough to make a write cheap for each, and few enough that the broker has work meanwhile.
constexpr int kMaxDeferred = 128;
constexpr milliseconds kMaxDeferral{1};
constexpr milliseconds kPollingPeriod{10};
constexpr unsigned kMaxThreadsOfAKind = 8;

thread_local const IoLoop* running_loop = nullptr;

std::unique_ptr<transport::Transport> NewTransport(transport::Listener& listener, bool grpc_only) {
  if (grpc_only) return transport::GrpcTransport::Create(listener, {});
  return transport::CombinedTransport::Create(listener, {});
}

}  // namespace

void IoLoop::Handle::Attach(IoTask& task) {
  task_ = &task;
  Schedule();
}

void IoLoop::Handle::Enqueue() {
  if (!enqueued_.exchange(true)) loop_->ready_.PushWithoutWaking(shared_from_this());
}

void IoLoop::Handle::Schedule() {
  Enqueue();
  running_loop == loop_.get() ? void(loop_->has_own_work_ = true) : loop_->ready_.Wake();
}

void IoLoop::Handle::FlushNow() {
  deferred_.store(0, std::memory_order_relaxed);
  if (running_loop == loop_.get()) return Schedule();
  std::unique_lock lock(loop_->mutex_, std::try_to_lock);
  if (lock && (task_ == nullptr || !task_->SendFromOtherThread())) return;
  if (lock) lock.unlock();
  Schedule();
}

void IoLoop::Handle::Defer() {
  if (running_loop == loop_.get()) return Schedule();
  if (deferred_.fetch_add(1, std::memory_order_relaxed) + 1 >= kMaxDeferred) return FlushNow();
  loop_->has_deferred_.store(true, std::memory_order_relaxed);
  Enqueue();
  if (!loop_->polls_) loop_->ready_.Wake();
}

void IoLoop::Handle::FlushDeferred() {
  if (deferred_.load(std::memory_order_relaxed) > 0) FlushNow();
}

transport::StreamId IoLoop::Handle::Dial(const transport::Target& target) {
  stream_ = transport::NewStreamId();
  loop_->streams_[stream_] = this;
  transport().Dial(stream_, target);
  return stream_;
}

void IoLoop::Handle::SetTimer(Clock::time_point time) {
  if (time == timer_) return;
  loop_->timers_.erase({std::exchange(timer_, time), this});
  if (time != Clock::time_point::max()) loop_->timers_.emplace(time, this);
}

void IoLoop::Handle::Detach() {
  SetTimer(Clock::time_point::max());
  if (loop_->streams_.erase(stream_) > 0) transport().Abort(stream_);
  task_ = nullptr;
}

IoLoop::IoLoop(bool grpc_only) : transport_(NewTransport(*this, grpc_only)) {}

void IoLoop::Stop() {
  stopping_ = true;
  ready_.Wake();
}

void IoLoop::Run() {
  InitClientThread("wb-network");
  running_loop = this;
  on_io_thread = true;
  const std::scoped_lock lock(mutex_);
  while (!stopping_) {
    const Clock::time_point now = Clock::now();
    if (has_deferred_.exchange(false)) polls_until_ = now + kPollingPeriod;
    // This comes before the queue is emptied, so that Defer() either finds it false or is seen below.
    polls_ = now < polls_until_;
    RunTimers(now);
    has_own_work_ = false;
    for (const std::shared_ptr<Handle>& handle : ready_.TakeAll()) {
      handle->enqueued_ = false;
      handle->deferred_.store(0, std::memory_order_relaxed);
      if (handle->task_ != nullptr) handle->task_->Step(now);
    }
    transport_->Poll(TimeToWait(now), &mutex_);
  }
  // Each handle keeps the loop alive.
  ready_.Close();
  transport_.reset();
}

void IoLoop::RunTimers(Clock::time_point now) {
  while (!timers_.empty() && timers_.begin()->first <= now) {
    const std::shared_ptr<Handle> handle = timers_.begin()->second->shared_from_this();
    handle->SetTimer(Clock::time_point::max());
    handle->task_->OnTimer(now);
  }
}

milliseconds IoLoop::TimeToWait(Clock::time_point now) const {
  if (has_own_work_) return {};
  if (polls_) return kMaxDeferral;
  return timers_.empty() ? std::chrono::hours(1)
                         : std::chrono::ceil<milliseconds>(timers_.begin()->first - now);
}

IoTask* IoLoop::TaskOf(transport::StreamId stream) const {
  const auto found = streams_.find(stream);
  return found == streams_.end() ? nullptr : found->second->task_;
}

void IoLoop::OnFrame(transport::StreamId stream, wire::Frame& frame) {
  if (IoTask* task = TaskOf(stream)) task->OnFrame(stream, frame);
}

void IoLoop::OnIdle(transport::StreamId stream) {
  if (IoTask* task = TaskOf(stream)) task->OnIdle(stream);
}

void IoLoop::OnClosed(transport::StreamId stream, const absl::Status& why) {
  IoTask* task = TaskOf(stream);
  streams_.erase(stream);
  if (task != nullptr) task->OnClosed(stream, why);
}

std::shared_ptr<IoThread> IoThread::Shared(Kind kind) {
  struct Pool {
    std::vector<std::weak_ptr<IoThread>> threads{
        std::clamp(std::thread::hardware_concurrency() / 2, 1U, kMaxThreadsOfAKind)};
    size_t next = 0;
  };
  struct Pools {
    std::mutex mutex;
    // By process too, since a forked child has none of its parent's threads.
    std::map<std::pair<pid_t, Kind>, Pool> all;
  };
  // Never destroyed, so that a client may connect while the program exits.
  static auto& pools = *new Pools;

  const std::scoped_lock lock(pools.mutex);
  Pool& pool = pools.all[{getpid(), kind}];
  std::weak_ptr<IoThread>& slot = pool.threads[pool.next++ % pool.threads.size()];
  std::shared_ptr<IoThread> thread = slot.lock();
  if (!thread) slot = thread = std::make_shared<IoThread>(kind);
  return thread;
}

IoThread::IoThread(Kind kind)
    : loop_(std::make_shared<IoLoop>(kind.grpc_only)), thread_([this] { loop_->Run(); }) {}

IoThread::~IoThread() {
  loop_->Stop();
  thread_.join();
}

}  // namespace waybill::internal
