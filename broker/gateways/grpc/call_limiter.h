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

// Limits the number of calls under way and the bytes that they hold. Thread-safe. Every error is
// RESOURCE_EXHAUSTED.
//
// One connection, or one address, may use four fifths of the capacity that others are not using. So several
// that have stalled still leave some to the others.
class CallLimiter : public std::enable_shared_from_this<CallLimiter> {
 private:
  struct Usage {
    size_t calls = 0;
    size_t bytes = 0;
  };

 public:
  // One call's share, until this is destroyed.
  class Slot {
   public:
    Slot(std::shared_ptr<CallLimiter> limiter, std::string connection)
        : limiter_(std::move(limiter)), connection_(std::move(connection)) {}
    Slot(const Slot&) = delete;
    Slot& operator=(const Slot&) = delete;
    ~Slot();

    // Once, before any bytes are reserved.
    absl::Status SetAddress(const std::string& address);
    // Each replaces the bytes that the slot held before. A reply counts against its connection alone.
    absl::Status ReserveRequest(size_t bytes);
    absl::Status ReserveReply(size_t bytes);
    void ReleaseBytes();
    // For a request that stays in memory after its caller has gone. It no longer counts as a call or against
    // its connection, but its bytes count until the slot is destroyed.
    void DetachFromCaller();

   private:
    friend class CallLimiter;

    // These need the limiter's mutex.
    void SetUsage(Usage usage);
    absl::Status CheckBytes(size_t bytes) const;

    const std::shared_ptr<CallLimiter> limiter_;
    // Each is empty while the slot counts against none.
    std::string connection_;
    std::string address_;
    Usage usage_;
  };

  explicit CallLimiter(const Limits& limits) : limits_(limits) {}

  const Limits& limits() const { return limits_; }
  absl::StatusOr<std::shared_ptr<Slot>> Admit(const std::string& connection);
  void AwaitNoCalls(absl::Duration timeout);

 private:
  using UsageByName = std::map<std::string, Usage>;

  static Usage UsageOf(const UsageByName& all, const std::string& name);

  const Limits limits_;
  std::mutex mutex_;
  std::condition_variable no_calls_;
  Usage total_;
  UsageByName by_connection_;
  UsageByName by_address_;
};

}  // namespace waybill::plain_grpc
