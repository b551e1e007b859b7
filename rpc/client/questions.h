#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "absl/status/statusor.h"
#include "rpc/client/clock.h"
#include "rpc/transport/transport.h"
#include "waybill/wire.pb.h"

namespace waybill::internal {

// Admin requests and offers that wait for the broker's answer. Thread-safe.
class Questions {
 public:
  explicit Questions(std::shared_ptr<transport::Waker> waker) : waker_(std::move(waker)) {}

  // Waits for a connection too. A question is sent once: it fails if that connection is lost.
  absl::StatusOr<admin::Response> Ask(wire::Question question, absl::Duration timeout);
  // Asks again on each new connection, since an offer lasts as long as its connection. So an outage is no
  // failure. After a refusal the offer before it stands.
  absl::Status Offer(wire::Offer offer, absl::Duration timeout);

  // The rest is for the network thread.
  void Fill(wire::Frame& frame);
  // An error if the broker has refused an offer that was repeated, which nobody waits to hear.
  absl::Status OnFrame(wire::Frame& frame);
  void OnDisconnected(const absl::Status& why);
  void OnClosed(const absl::Status& why);

 private:
  struct Open {
    // Empty once sent.
    std::optional<wire::Question> question;
    std::optional<absl::StatusOr<admin::Response>> answer;
  };

  const std::shared_ptr<transport::Waker> waker_;
  std::mutex mutex_;
  std::condition_variable answered_;
  uint64_t last_number_ = 0;
  std::map<uint64_t, Open> open_;
  std::optional<wire::Offer> offer_;
  bool offer_lapsed_ = false;
  absl::Status closed_;
};

}  // namespace waybill::internal
