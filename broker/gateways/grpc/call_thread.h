#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <thread>
#include <utility>

#include "broker/gateways/grpc/server_call.h"
#include "broker/gateways/grpc/task_queue.h"

namespace waybill::plain_grpc {

// The error with which a broker that shuts down ends or refuses a call.
absl::Status StoppingError();

// A thread and the calls that it runs. Unlike the broker's loop, it may block for a moment.
class CallThread {
 public:
  // One call more than `max_calls` aborts the oldest, so that idle streams cannot shut others out.
  explicit CallThread(const char* thread_name, size_t max_calls = SIZE_MAX);
  CallThread(const CallThread&) = delete;
  CallThread& operator=(const CallThread&) = delete;
  // Aborts every call.
  ~CallThread();

  // Thread-safe. One connection's calls start in the order in which they were added.
  void Add(size_t connection, std::shared_ptr<ServerCall> call);

 private:
  static constexpr uint64_t kNoCall = 0;

  void Run();
  void Start(std::shared_ptr<ServerCall> call);
  // Runs `step` unless the call has finished. Then it updates the call's timer, or destroys the call.
  void RunStep(uint64_t number, const std::function<void(ServerCall&)>& step);
  void FireTimers();
  void AbortOldest(const absl::Status& why);

  const size_t max_calls_;
  const std::shared_ptr<TaskQueue> tasks_ = std::make_shared<TaskQueue>();
  // By their numbers, which rise.
  std::map<uint64_t, std::shared_ptr<ServerCall>> calls_;
  std::set<std::pair<Clock::time_point, uint64_t>> timers_;
  uint64_t last_number_ = kNoCall;
  std::thread thread_;
};

}  // namespace waybill::plain_grpc
