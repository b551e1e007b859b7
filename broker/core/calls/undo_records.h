#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "broker/core/calls/retention.h"
#include "broker/core/queue/message_locator.h"
#include "broker/core/queue/queue_registry.h"
#include "broker/core/settings.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/records/startup_state.h"
#include "waybill/message.pb.h"

namespace waybill::core {

// What a node remembers so that a saga's undo meets its request: where a route sent the request, and that the
// request has been undone. Both are kept for `keep_undo_records`.
class UndoRecords {
 public:
  struct Deps {
    const Settings& settings;
    Retention::Deps retention;
    QueueRegistry& queues;
    MessageLocator& locator;
  };

  UndoRecords(const Deps& deps, const records::StartupState& saved)
      : deps_(deps),
        retention_(deps.retention, records::Kind::kUndoAges, deps.settings.keep_undo_records, saved) {}

  // These are for a request or its undo. Whichever of the two a route meets first decides where both go.
  static bool NeedsRoute(const wire::Message& message) {
    return (message.has_undo() || message.undoable()) && !message.routed();
  }
  void RecordRoute(const wire::Message& message, const std::vector<std::string>& destinations);
  // Sets `routed_to` when the read finishes. The message must live as long as `owner`.
  void LookUpRoute(std::weak_ptr<void> owner, wire::Message& message);
  // The destinations that this lookup has found, or that the present commit records. Empty if there are none.
  std::vector<std::string> TakeRoute(wire::Message& message) const;
  // Whether the lack of a record shows that no route matched the undo's request. Only where the two begin is
  // the request sure to have come first.
  bool WouldHaveRouteRecord(const wire::Message& undo) const;

  enum class RequestState : uint8_t { kGone, kRunning, kInWorkflow };
  // Removes the undo's request from every queue of this node in which it waits or is a dead letter. If it has
  // started a workflow's run, this cancels the run, and for Undo.cancel_only it tells a handler that runs it.
  // Then calls `then`, if it is set.
  void WithdrawRequest(const wire::Message& undo, std::function<void(RequestState)> then = nullptr);

  void RecordUndone(const std::string& application, const wire::Message& undo);
  // Calls `then` with whether an undo for this request has come to the application before it.
  void CheckUndone(std::weak_ptr<void> owner, const std::string& application, const wire::Message& request,
                   std::function<void(bool)> then);

  // Takes another node's record of an undone request.
  void Adopt(const std::string& key, storage::Retained& value, Millis age) {
    retention_.Adopt(key, value, age);
  }

  void OnSettingsChanged() { retention_.Schedule(); }

 private:
  const Deps deps_;
  Retention retention_;
};

}  // namespace waybill::core
