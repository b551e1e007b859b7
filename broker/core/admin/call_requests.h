#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <utility>

#include "absl/status/statusor.h"
#include "broker/core/calls/direct_calls.h"
#include "broker/core/calls/pending_sends.h"
#include "broker/core/clients/idempotency.h"
#include "broker/core/common/admin_responder.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/effects.h"
#include "broker/core/now.h"
#include "broker/core/routing/router.h"
#include "broker/core/settings.h"
#include "waybill/message.pb.h"

namespace waybill::core {

// Admin requests that make a call from this node, or look at a call's result.
class CallRequests final : public Task, private DirectCalls::LocalCaller {
 public:
  struct Deps {
    Scheduler& scheduler;
    const Settings& settings;
    const Now& now;
    Effects& effects;
    PendingSends& pending_sends;
    DirectCalls& calls;
    Router& router;
    Idempotency& idempotency;
  };

  explicit CallRequests(const Deps& deps);

  absl::Status Call(wire::Message message, const AdminResponder& responder);
  void PeekResult(const wire::Id& id, const AdminResponder& responder);

 private:
  void Step(Wakeup& wakeup) override;
  wire::Result& StartResult(const CallKey& key) override;

  absl::Status Check(const wire::Message& message) const;
  void Enqueue(wire::Message message, const AdminResponder& responder);
  // Returns the message's id, or that of the earlier one which it repeats.
  absl::StatusOr<wire::Id> AcceptOnce(wire::Message message, Idempotency::Found& found);

  const Deps deps_;
  // The open direct calls, by the numbers in their ids.
  std::map<uint64_t, AdminResponder> open_;
  std::deque<std::pair<AdminResponder, wire::Result>> ended_;
};

}  // namespace waybill::core
