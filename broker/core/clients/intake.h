#pragma once

#include <memory>

#include "broker/core/calls/results.h"
#include "broker/core/clients/idempotency.h"
#include "broker/core/clients/sessions.h"
#include "broker/core/routing/post_office.h"

namespace waybill::core {

// Takes in what clients send: each message of a lane once, with a receipt after the commit.
class Intake {
 public:
  Intake(Commons& commons, PostOffice& post, Results& results, DirectCalls& calls, Retention& retention)
      : commons_(commons), post_(post), results_(results), calls_(calls), idempotency_(commons, retention) {}

  // An error means that the client has broken the protocol.
  absl::Status OnBatch(const std::shared_ptr<Session>& session, wire::Batch& batch);
  absl::Status OnCall(const Session& session, wire::Message& message);

 private:
  absl::Status Take(Session& session, ConnectionId from, wire::Batch& batch, const Idempotency::Found& found);
  // Passes the mark over one new message. Returns whether it was stored.
  bool TakeNew(const Session& session, const wire::Batch& batch, wire::Message& message, wire::LaneMark& mark,
               const Idempotency::Found& found);

  Commons& commons_;
  PostOffice& post_;
  Results& results_;
  DirectCalls& calls_;
  Idempotency idempotency_;
};

}  // namespace waybill::core
