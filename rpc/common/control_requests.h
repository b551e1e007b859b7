#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "absl/status/statusor.h"
#include "rpc/common/async_questions.h"
#include "rpc/common/clock.h"
#include "rpc/common/flusher.h"
#include "waybill/wire.pb.h"

namespace waybill::internal {

// Sends admin requests and offers, each as a wire::Question, and waits for the broker's answers. Thread-safe.
class ControlRequests {
 public:
  explicit ControlRequests(std::shared_ptr<Flusher> flusher) : flusher_(std::move(flusher)) {}

  // For questions that no thread waits for.
  const std::shared_ptr<AsyncQuestions>& async() const { return async_; }

  // Waits for a connection too. A request is sent once, and fails if that connection is then lost.
  absl::StatusOr<admin::Response> Ask(wire::Question question, absl::Duration timeout);
  // Sends the offer now, and again on each new connection, because the broker forgets it with the connection.
  // An outage is therefore no error. If the broker refuses it, the previous offer stays in force.
  absl::Status Offer(wire::Offer offer, absl::Duration timeout);

  // The rest is for the I/O thread.
  void Fill(wire::Frame& frame);
  // Returns an error if the broker has refused a repeated offer, for which no caller waits.
  absl::Status OnFrame(wire::Frame& frame);
  void OnDisconnected(const absl::Status& why);
  void OnClosed(const absl::Status& why);

 private:
  struct Pending {
    // Empty once sent.
    std::optional<wire::Question> question;
    std::optional<absl::StatusOr<admin::Response>> answer;
  };

  const std::shared_ptr<Flusher> flusher_;
  const std::shared_ptr<AsyncQuestions> async_ = std::make_shared<AsyncQuestions>(flusher_);
  std::mutex mutex_;
  std::condition_variable answered_;
  uint64_t last_number_ = 0;
  std::map<uint64_t, Pending> pending_;
  std::optional<wire::Offer> offer_;
  bool must_repeat_offer_ = false;
  absl::Status closed_;
};

}  // namespace waybill::internal
