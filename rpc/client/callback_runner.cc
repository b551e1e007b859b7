#include "rpc/client/callback_runner.h"

#include <iterator>
#include <utility>

#include "rpc/common/client_thread.h"

namespace waybill::internal {
namespace {

thread_local const CallbackRunner* running_batch = nullptr;

}  // namespace

CallbackRunner::CallbackRunner(std::shared_ptr<Flusher> flusher, bool run_inline)
    : flusher_(std::move(flusher)) {
  if (!run_inline) thread_ = std::thread([this] { Run(); });
}

CallbackRunner::~CallbackRunner() {
  if (!thread_.joinable()) {
    RunInline();
    return;
  }
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  posted_.NotifyOne();
  thread_.join();
}

void CallbackRunner::Post(EndedCalls calls) {
  if (calls.empty()) return;
  {
    const std::scoped_lock lock(mutex_);
    backlog_ += calls.size();
    if (calls_.empty()) {
      calls_.swap(calls);
    } else {
      calls_.insert(calls_.end(), std::make_move_iterator(calls.begin()),
                    std::make_move_iterator(calls.end()));
    }
  }
  if (thread_.joinable()) return posted_.NotifyOne();
  closed_ ? RunInline() : flusher_->Schedule();
}

void CallbackRunner::RunInline() {
  if (backlog_ == 0) return;
  std::unique_lock lock(mutex_);
  RunPosted(lock);
}

bool CallbackRunner::IsRunningBatchHere() const { return running_batch == this; }

void CallbackRunner::Drain() {
  // Once the client has closed, no I/O thread runs them.
  if (!thread_.joinable()) return RunInline();
  std::unique_lock lock(mutex_);
  ran_.wait(lock, [this] { return backlog_ == 0; });
}

bool CallbackRunner::AwaitBacklogBelow(size_t limit, Clock::time_point deadline) {
  if (backlog_ < limit || on_io_thread || std::this_thread::get_id() == thread_.get_id()) return true;
  std::unique_lock lock(mutex_);
  return ran_.wait_until(lock, deadline, [&] { return backlog_ < limit; });
}

void CallbackRunner::Run() {
  InitClientThread("wb-callbacks");
  std::unique_lock lock(mutex_);
  while (true) {
    posted_.Wait(lock, [this] { return stopping_ || !calls_.empty(); });
    if (calls_.empty()) return;
    RunPosted(lock);
  }
}

void CallbackRunner::RunPosted(std::unique_lock<std::mutex>& lock) {
  EndedCalls calls = std::exchange(calls_, {});
  lock.unlock();
  running_batch = calls.size() > 1 ? this : nullptr;
  for (std::shared_ptr<CallState>& call : calls) std::exchange(call, nullptr)->RunCallbacks();
  running_batch = nullptr;
  flusher_->FlushDeferred();
  lock.lock();
  backlog_ -= calls.size();
  ran_.notify_all();
}

}  // namespace waybill::internal
