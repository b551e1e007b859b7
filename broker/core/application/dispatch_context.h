#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "broker/core/application/back_off.h"
#include "broker/core/application/call_telemetry.h"
#include "broker/core/application/instances.h"
#include "broker/core/application/key_state_store.h"
#include "broker/core/application/limiter.h"
#include "broker/core/calls/completion_handler.h"
#include "broker/core/calls/direct_calls.h"
#include "broker/core/calls/ended_sagas.h"
#include "broker/core/calls/pending_sends.h"
#include "broker/core/calls/undo_records.h"
#include "broker/core/common/disk_budget.h"
#include "broker/core/common/memory_budget.h"
#include "broker/core/common/random.h"
#include "broker/core/effects.h"
#include "broker/core/now.h"
#include "broker/core/queue/queue.h"
#include "broker/core/settings.h"
#include "broker/core/telemetry/telemetry.h"
#include "broker/core/workflows/run_context.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

class WorkflowDispatcher;

// What an application's two dispatchers, for queued messages and for direct calls, share.
struct DispatchContext {
  struct Deps {
    const Settings& settings;
    const Now& now;
    Effects& effects;
    Random& random;
    Telemetry& telemetry;
    const MemoryBudget& memory;
    DiskBudget& disk;
    PendingSends& pending_sends;
    DirectCalls& calls;
    const CompletionHandler& completions;
    UndoRecords& undo_records;
    EndedSagas& ended_sagas;
    const RunContext::Deps& workflows;
  };

  // A delivery to which the caller adds the messages.
  OutgoingDelivery NewDelivery(const Instance& instance, uint64_t token, const std::string& method) const;

  // Whether there is room, on disk and in memory, for an outcome that also stores `reply_bytes`, and that
  // ends stored messages of `freed_bytes`.
  bool HasRoomFor(const wire::Outcome& outcome, uint64_t reply_bytes, uint64_t freed_bytes) const;
  // Commits a successful outcome's state and sends, for a message with this key.
  void CommitEffects(wire::Outcome& outcome, const std::string& key);

  Millis DeployGrace() const {
    constexpr Millis kDefault = Millis{10} * 60 * 1000;
    return settings.deploy_grace_ms() == 0 ? kDefault : settings.deploy_grace_ms();
  }
  // For each delivery, with its first message. They do nothing without limits.
  void CountStart(const wire::Message& call);
  void CountEnd(const wire::Message& call);

  const Deps& deps;
  Queue& queue;
  KeyStateStore states;
  admin::ApplicationSettings settings{};
  Instances instances{};
  CallTelemetry recorder{deps.telemetry, deps.now, queue.name(), instances};
  // It sets this itself.
  WorkflowDispatcher* workflows = nullptr;
  uint64_t last_token = 0;
  // Failed attempts that were not a message's last.
  uint64_t retried = 0;
  // On the steady clock: when this was made, and when an active instance last left while another stayed.
  Millis started_at = deps.now.steady;
  std::optional<Millis> instance_left_at{};

  Limiter limiter{};
  // For the whole application. Each endpoint also has its own.
  BackOff back_off{};
  uint64_t throttled = 0;
  // While calls wait for a limit, direct and queued ones take turns.
  bool direct_started_last = false;
};

}  // namespace waybill::core
