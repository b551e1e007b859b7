#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <thread>
#include <utility>

#include "broker/gateways/grpc/conversation.h"
#include "broker/gateways/grpc/tray.h"

namespace waybill::plain_grpc {

// Why a broker that shuts down ends or refuses a call.
absl::Status Stopping();

// A thread and the conversations that it holds. Unlike the broker's loop, it may block for a moment.
class Desk {
 public:
  // One conversation more than `most` ends the oldest, so that idle ones cannot shut anybody out.
  explicit Desk(const char* thread_name, size_t most = SIZE_MAX);
  Desk(const Desk&) = delete;
  Desk& operator=(const Desk&) = delete;
  // Dismisses every conversation.
  ~Desk();

  // Thread-safe. Conversations begin in the order in which they were handed over.
  void Take(std::shared_ptr<Conversation> conversation);

 private:
  static constexpr uint64_t kNobody = 0;

  void Run();
  void Begin(std::shared_ptr<Conversation> conversation);
  // Runs one step of a conversation that has not ended, and takes note of what that has changed.
  void Step(uint64_t number, const std::function<void(Conversation&)>& step);
  void RingAlarms();
  void DismissOldest(const absl::Status& why);

  const size_t most_;
  const std::shared_ptr<Tray> tray_ = std::make_shared<Tray>();
  // By their numbers, which rise.
  std::map<uint64_t, std::shared_ptr<Conversation>> conversations_;
  std::set<std::pair<Clock::time_point, uint64_t>> alarms_;
  uint64_t last_number_ = kNobody;
  std::thread thread_;
};

}  // namespace waybill::plain_grpc
