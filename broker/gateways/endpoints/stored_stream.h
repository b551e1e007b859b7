#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "broker/gateways/endpoints/endpoint_client.h"
#include "broker/gateways/endpoints/stream_link.h"
#include "waybill/wire.pb.h"

namespace waybill::endpoints {

// One attempt at a persistent call of a server-streaming method. It has the broker store the server's
// replies, gives the server credit as they are stored, and holds the outcome back until all are.
class StoredStream : public std::enable_shared_from_this<StoredStream> {
 public:
  struct Deps {
    EventLoop& loop;
    // Sends a question to the broker.
    std::function<void(wire::Question, std::function<void(const wire::Answer&)>)> ask;
    // Starts the call to the server.
    std::function<Cancel(wire::Delivery, std::shared_ptr<StreamLink>, OutcomeCallback)> call;
    OutcomeCallback done;
    // A write has waited for room for a while. It may be called more than once.
    std::function<void()> on_stalled;
  };

  // The function that it returns owns the attempt.
  static Cancel Start(Deps deps, wire::Delivery delivery);

  // Use Start().
  explicit StoredStream(Deps deps) : deps_(std::move(deps)) {}

 private:
  // A callback that does nothing once the attempt is gone.
  template <typename Argument>
  auto Bind(void (StoredStream::*method)(Argument)) {
    return [weak = weak_from_this(), method](Argument argument) {
      if (const std::shared_ptr<StoredStream> self = weak.lock())
        ((*self).*method)(std::forward<Argument>(argument));
    };
  }

  void SendGathered();
  void OnAnswer(const wire::Answer& answer);
  void CallServer(uint64_t stored);
  void OnPart(wire::StreamPart part);
  absl::Status SkipAsServerSays(const wire::ReplyMetadata& metadata);
  void OnOutcome(wire::Outcome outcome);
  void Abort(const absl::Status& why);
  void Advance();

  const Deps deps_;
  Timer stall_timer_{deps_.loop};
  // Until the server is called.
  wire::Delivery delivery_;
  std::shared_ptr<StreamLink> link_;
  Cancel cancel_call_;
  wire::ReplyWrite gathered_;
  // Set while a write is under way: the credit that its replies have taken.
  std::optional<uint64_t> writing_;
  std::optional<wire::Outcome> outcome_;
  // It replaces the server's outcome.
  absl::Status failure_;
};

}  // namespace waybill::endpoints
