#include "broker/gateways/grpc/call_thread.h"

#include <pthread.h>

#include <vector>

namespace waybill::plain_grpc {

absl::Status StoppingError() { return absl::UnavailableError("the broker is stopping"); }

CallThread::CallThread(const char* thread_name, size_t max_calls)
    : max_calls_(max_calls), thread_([this, thread_name] {
        pthread_setname_np(pthread_self(), thread_name);
        Run();
      }) {}

CallThread::~CallThread() {
  tasks_->Close();
  thread_.join();
}

void CallThread::Add(size_t connection, std::shared_ptr<ServerCall> call) {
  call->connection_ = connection;
  tasks_->Push({connection, kNoCall, [this, added = std::move(call)]() mutable { Start(std::move(added)); }});
}

void CallThread::Run() {
  std::vector<TaskQueue::Task> tasks;
  for (bool open = true; open;) {
    open = tasks_->PopRound(timers_.empty() ? Clock::time_point::max() : timers_.begin()->first, tasks);
    for (const TaskQueue::Task& task : tasks) {
      if (task.call_number == kNoCall) {
        task.run();
      } else {
        RunStep(task.call_number, [&](ServerCall&) { task.run(); });
      }
    }
    FireTimers();
  }
  while (!calls_.empty()) AbortOldest(StoppingError());
}

void CallThread::Start(std::shared_ptr<ServerCall> call) {
  if (calls_.size() == max_calls_)
    AbortOldest(absl::UnavailableError("the broker has too many such streams, and this was the oldest"));
  call->tasks_ = tasks_;
  call->number_ = ++last_number_;
  calls_.emplace(last_number_, std::move(call));
  RunStep(last_number_, [](ServerCall& started) {
    started.incoming().OnCancelled(started.BindToThread([&started] { started.finished_ = true; }));
    started.Start();
  });
}

void CallThread::RunStep(uint64_t number, const std::function<void(ServerCall&)>& step) {
  const auto found = calls_.find(number);
  if (found == calls_.end()) return;
  ServerCall& call = *found->second;
  if (call.timer_) timers_.erase({call.timer_->due, number});
  step(call);
  if (call.finished_) {
    std::shared_ptr<ServerCall> successor = std::move(call.successor_);
    calls_.erase(found);
    if (successor) Start(std::move(successor));
  } else if (call.timer_) {
    timers_.emplace(call.timer_->due, number);
  }
}

void CallThread::FireTimers() {
  const Clock::time_point now = Clock::now();
  while (!timers_.empty() && timers_.begin()->first <= now) {
    RunStep(timers_.begin()->second,
            [](ServerCall& call) { std::exchange(call.timer_, std::nullopt)->callback(); });
  }
}

void CallThread::AbortOldest(const absl::Status& why) {
  RunStep(calls_.begin()->first, [&](ServerCall& oldest) { oldest.Abort(why); });
}

}  // namespace waybill::plain_grpc
