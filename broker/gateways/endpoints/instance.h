#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "broker/gateways/endpoints/endpoint_client.h"
#include "broker/gateways/endpoints/prefetch_window.h"
#include "broker/server/broker.h"

namespace waybill::endpoints {

// The instance's side of wire.proto, for one local connection. It takes deliveries of any method, and passes
// them to a handler, a bounded number at a time.
class Instance {
 public:
  struct Options {
    std::string application{};
    // Shown in the list of instances.
    std::string description{};
    // Streaming calls do not count, since they may stay open for ever.
    size_t concurrency = 1;
    bool takes_streams = false;
    // Starts on a delivery of one message, and calls back later. A direct call's ttl_ms is the time that is
    // left. The link is null unless the call streams.
    std::function<Cancel(wire::Delivery, std::shared_ptr<StreamLink>, OutcomeCallback)> handler{};
    // The connection has ended, and all deliveries are cancelled. This may destroy the instance.
    std::function<void(const absl::Status& why)> on_closed{};
  };
  using AnswerCallback = std::function<void(const absl::Status&)>;

  Instance(EventLoop& loop, server::Broker& broker, Options options);

  // Asks for deliveries. `done` gets the broker's answer, unless the connection ends first.
  void Offer(std::optional<wire::Schema> schema, AnswerCallback done);
  // Stops deliveries until the next Offer(), and gives back those that have not started. `why` is the error
  // of the direct calls among them.
  void Withdraw(const absl::Status& why);
  // Stops deliveries, finishes the running ones and the direct calls that wait, and then closes.
  void Drain();
  // Cancels what is running, and says goodbye. Queued messages go back without using up an attempt.
  void Close();

  bool is_offering() const { return is_offering_; }
  // Known from the first delivery on.
  uint64_t max_message_bytes() const { return max_message_bytes_; }

 private:
  struct Waiting {
    wire::Delivery delivery;
    Clock::time_point arrived = Clock::now();
  };
  struct Running {
    bool is_direct = false;
    std::shared_ptr<StreamLink> stream{};
    Cancel cancel{};
    Clock::time_point started = Clock::now();
    // A durable stream that has had to wait for its reader.
    bool has_stalled = false;
  };

  void Send(wire::Frame frame);
  void Ask(wire::Question question, std::function<void(const wire::Answer&)> then);
  void SendOffer(wire::Offer offer, AnswerCallback done);
  void SendOutcome(uint64_t token, wire::Outcome outcome);
  void SendCredit();
  uint32_t Window() const;
  void StopOffering(AnswerCallback done);

  void OnFrame(wire::Frame& frame);
  void OnWelcome(const wire::Welcome& welcome);
  void OnDelivery(wire::Delivery delivery);
  void OnRequestPart(wire::StreamPart part);
  void OnCancellation(uint64_t token);
  void OnAnswer(const wire::Answer& answer);
  void OnFinished(uint64_t token, wire::Outcome outcome);
  void OnStalled(uint64_t token);
  void OnClosed();

  // Starts the work that can start now. It is called after each event.
  void Advance();
  void StartNext();
  void StartStream(wire::Delivery delivery);
  void Run(wire::Delivery delivery, std::shared_ptr<StreamLink> stream);
  Cancel StartStoredStream(wire::Delivery delivery, OutcomeCallback done);
  void GiveBackQueued();
  void GiveBackQueuedIfStale();
  void RejectWaitingCalls();

  EventLoop& loop_;
  const Options options_;
  // Frames that wait for the Welcome. Absent after it.
  std::optional<std::vector<wire::Frame>> unsent_{std::in_place};
  uint64_t max_message_bytes_ = 0;
  uint64_t last_question_ = 0;
  std::map<uint64_t, std::function<void(const wire::Answer&)>> questions_;

  bool is_offering_ = false;
  // While this is an error, direct calls are answered with it as UNREACHED.
  absl::Status unreachable_;
  bool close_when_idle_ = false;
  bool said_goodbye_ = false;
  absl::Status close_reason_ = absl::UnavailableError("the broker has closed the connection");

  std::deque<Waiting> waiting_direct_;
  std::deque<Waiting> waiting_queued_;
  bool direct_went_last_ = false;
  std::map<uint64_t, Running> running_;
  size_t running_streams_ = 0;
  size_t stalled_ = 0;
  // As last sent.
  wire::Credit credit_;
  uint64_t last_started_queued_ = 0;
  PrefetchWindow prefetch_;
  Timer give_back_timer_;

  Lifetime lifetime_;
  // Last, since its callbacks use `lifetime_` from another thread.
  std::unique_ptr<transport::LocalConnection> connection_;
};

}  // namespace waybill::endpoints
