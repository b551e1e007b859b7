#include "broker/gateways/http/event_relay.h"

namespace waybill::http {

void EventRelay::Begin() {
  events_->SetCallbacks({.on_room = [self = shared_from_this()] { self->Wake(); }});
  is_turn_posted_ = false;
  Wake();
}

void EventRelay::Wake() {
  if (is_turn_posted_.exchange(true)) return;
  server_->workers.Post(worker_group_, [weak = weak_from_this()] {
    if (const std::shared_ptr<EventRelay> self = weak.lock()) self->TakeTurn();
  });
}

void EventRelay::TakeTurn() {
  // After this many, it lets the others have its worker.
  constexpr int kEventsPerTurn = 256;
  const std::scoped_lock lock(mutex_);
  is_turn_posted_ = false;
  for (int turn = 0; turn < kEventsPerTurn; ++turn) {
    if (!events_->has_room() || !RelayNext()) return;
  }
  Wake();
}

}  // namespace waybill::http
