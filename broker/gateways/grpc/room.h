#pragma once

#include <condition_variable>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "broker/gateways/grpc/limits.h"

namespace waybill::plain_grpc {

// Holds the calls under way to their limits. Thread-safe. Every error is RESOURCE_EXHAUSTED.
class Room : public std::enable_shared_from_this<Room> {
 public:
  // One call's share, until this is destroyed.
  class Seat {
   public:
    explicit Seat(std::shared_ptr<Room> room) : room_(std::move(room)) {}
    Seat(const Seat&) = delete;
    Seat& operator=(const Seat&) = delete;
    ~Seat();

    // Once.
    absl::Status BindFor(const std::string& address);
    // Each replaces what the seat held before. Only the first can be refused.
    absl::Status TryToHold(size_t bytes);
    void Hold(size_t bytes);

   private:
    const std::shared_ptr<Room> room_;
    std::string address_;
    size_t bytes_ = 0;
  };

  explicit Room(const Limits& limits) : limits_(limits) {}

  const Limits& limits() const { return limits_; }
  absl::StatusOr<std::shared_ptr<Seat>> Enter();
  void AwaitEmpty(absl::Duration timeout);

 private:
  const Limits limits_;
  std::mutex mutex_;
  std::condition_variable emptied_;
  size_t calls_ = 0;
  std::map<std::string, size_t> calls_by_address_;
  size_t bytes_ = 0;
};

}  // namespace waybill::plain_grpc
