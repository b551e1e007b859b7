#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "rpc/common/clock.h"
#include "rpc/common/flusher.h"
#include "waybill/wire.pb.h"

namespace waybill::internal {

// Sends questions for whose answers no thread waits. Thread-safe, and may outlive its connection.
class AsyncQuestions {
 public:
  // Gets the broker's answer, or an error if the connection has ended. It runs on the I/O thread, without a
  // lock, and must not block.
  using Callback = std::function<void(absl::StatusOr<wire::Answer>)>;

  explicit AsyncQuestions(std::shared_ptr<Flusher> flusher) : flusher_(std::move(flusher)) {}

  // Sends the question once `delay` has passed and there is a connection, unless `owner` has expired by then.
  // It fails, and never calls `then`, if the client is closed.
  absl::Status Ask(wire::Question question, std::weak_ptr<void> owner, Callback then,
                   absl::Duration delay = absl::ZeroDuration());
  // For a question whose answer does not matter.
  void Tell(wire::Question question);

  // The rest is for the I/O thread.
  void Fill(wire::Frame& frame, size_t& frame_bytes);
  void OnFrame(wire::Frame& frame);
  bool has_unsent() const { return has_unsent_; }
  void OnDisconnected(const absl::Status& why);
  void OnClosed(const absl::Status& why);

 private:
  struct Unsent {
    wire::Question question;
    std::weak_ptr<void> owner;
    Callback then;
  };

  const std::shared_ptr<Flusher> flusher_;
  std::atomic<bool> has_unsent_ = false;
  std::mutex mutex_;
  // ControlRequests has the lower numbers.
  uint64_t last_number_ = uint64_t{1} << 62;
  std::multimap<Clock::time_point, Unsent> unsent_;
  std::map<uint64_t, Callback> sent_;
  absl::Status closed_;
};

}  // namespace waybill::internal
