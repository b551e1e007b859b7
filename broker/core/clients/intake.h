#pragma once

#include <memory>

#include "absl/status/status.h"
#include "broker/core/calls/direct_calls.h"
#include "broker/core/calls/result_waiters.h"
#include "broker/core/clients/idempotency.h"
#include "broker/core/clients/sessions.h"
#include "broker/core/effects.h"
#include "broker/core/forwarding/request_forwarder.h"
#include "broker/core/now.h"
#include "broker/core/routing/router.h"
#include "broker/core/settings.h"
#include "rpc/wire/lane_mark.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// Takes in what clients send: each message of a lane once, with a receipt after the commit.
//
// This is where a duplicate is recognised: a resend by its lane's mark, and a repeated request by its
// idempotency key.
class Intake {
 public:
  struct Deps {
    const Settings& settings;
    const Now& now;
    Effects& effects;
    Router& router;
    ResultWaiters& waiters;
    DirectCalls& calls;
    Idempotency& idempotency;
    RequestForwarder& forwarder;
  };

  explicit Intake(const Deps& deps) : deps_(deps) {}

  // An error means that the client has broken the protocol.
  absl::Status OnBatch(const std::shared_ptr<Session>& session, wire::Batch& batch);
  absl::Status OnCall(const Session& session, wire::Message& message);

 private:
  absl::Status Take(Session& session, ConnectionId from, wire::Batch& batch, Idempotency::Found& found);
  // Moves the mark past one new message. Returns whether it was stored.
  bool TakeNew(const Session& session, const wire::Batch& batch, wire::Message& message, wire::LaneMark& mark,
               Idempotency::Found& found, Router::BatchRoute& route);
  void SetOriginOf(wire::Message& message, const Session& session, wire::Rule rule) const;

  const Deps deps_;
};

}  // namespace waybill::core
