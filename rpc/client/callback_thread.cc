#include "rpc/client/callback_thread.h"

#include <iterator>
#include <utility>

#include "rpc/common/client_thread.h"

namespace waybill::internal {

CallbackThread::~CallbackThread() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void CallbackThread::Post(EndedCalls calls) {
  if (calls.empty()) return;
  {
    const std::scoped_lock lock(mutex_);
    backlog_ += calls.size();
    calls_.insert(calls_.end(), std::make_move_iterator(calls.begin()), std::make_move_iterator(calls.end()));
  }
  changed_.notify_all();
}

void CallbackThread::Drain() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return calls_.empty() && !running_; });
}

bool CallbackThread::AwaitBacklogBelow(size_t limit, Clock::time_point deadline) {
  if (backlog_ < limit || std::this_thread::get_id() == thread_.get_id()) return true;
  std::unique_lock lock(mutex_);
  return changed_.wait_until(lock, deadline, [&] { return backlog_ < limit; });
}

void CallbackThread::Run() {
  InitClientThread("wb-callbacks");
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return stopping_ || !calls_.empty(); });
    if (calls_.empty()) return;
    EndedCalls calls = std::exchange(calls_, {});
    running_ = true;
    lock.unlock();
    for (const auto& call : calls) call->RunCallbacks();
    const size_t count = calls.size();
    calls.clear();
    lock.lock();
    backlog_ -= count;
    running_ = false;
    changed_.notify_all();
  }
}

}  // namespace waybill::internal
