#include "broker/gateways/grpc/front.h"

#include <deque>
#include <functional>
#include <utility>

#include "broker/gateways/grpc/desk.h"
#include "broker/gateways/grpc/health.h"
#include "broker/gateways/grpc/reflection.h"
#include "broker/gateways/grpc/room.h"
#include "broker/gateways/grpc/unary_call.h"
#include "rpc/wire/status.h"

namespace waybill::plain_grpc {
namespace {

using transport::IncomingCall;

constexpr size_t kCallDesks = 4;
constexpr absl::Duration kGrace = absl::Seconds(1);

void TurnAway(IncomingCall& exchange, const absl::Status& why) {
  exchange.Finish(EndingOf(wire::With(why, wire::DID_NOT_RUN)));
}

// Health and reflection have desks of their own, so that they answer while calls are at their limits.
class Desks final : public Front {
 public:
  Desks(gateway::Gateway& gateway, const Limits& limits)
      : gateway_(gateway),
        room_(std::make_shared<Room>(limits)),
        health_("wb-grpc-health", limits.health_streams),
        reflection_("wb-grpc-reflect", limits.reflection_streams) {
    while (calls_.size() < kCallDesks) calls_.emplace_back("wb-grpc-calls");
    gateway.broker().TakeOtherCalls(
        [this](std::shared_ptr<IncomingCall> exchange) { Sort(std::move(exchange)); });
  }

  ~Desks() override {
    gateway_.broker().TakeOtherCalls(
        [](const std::shared_ptr<IncomingCall>& exchange) { TurnAway(*exchange, Stopping()); });
    room_->AwaitEmpty(kGrace);
    calls_.clear();
    // For the endings to be written.
    room_->AwaitEmpty(kGrace);
  }

 private:
  // On the broker's loop.
  void Sort(std::shared_ptr<IncomingCall> exchange) {
    if (IsHealthMethod(exchange->method())) return health_.Take(NewHealthCall(std::move(exchange), gateway_));
    if (IsReflectionMethod(exchange->method()))
      return reflection_.Take(NewReflectionCall(std::move(exchange), gateway_));
    absl::StatusOr<std::shared_ptr<Room::Seat>> seat = room_->Enter();
    if (!seat.ok()) return TurnAway(*exchange, seat.status());
    // One connection's calls stay in the order in which their requests come.
    Desk& desk = calls_[std::hash<std::string>()(exchange->peer()) % calls_.size()];
    desk.Take(NewUnaryCall(std::move(exchange), gateway_, room_->limits(), *std::move(seat)));
  }

  gateway::Gateway& gateway_;
  const std::shared_ptr<Room> room_;
  Desk health_;
  Desk reflection_;
  std::deque<Desk> calls_;
};

}  // namespace

std::unique_ptr<Front> Front::Open(gateway::Gateway& gateway, const Limits& limits) {
  return std::make_unique<Desks>(gateway, limits);
}

}  // namespace waybill::plain_grpc
