#pragma once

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

  void RecordRoute(const wire::Id& request, const std::vector<std::string>& destinations);
  // Whether a route of this node may have sent the request of this undo elsewhere.
  static bool NeedsRoute(const wire::Message& message) { return message.has_undo() && !message.routed(); }
  // Sets `undo.routed_to` when the read finishes. The message must live as long as `owner`.
  void LookUpRoute(std::weak_ptr<void> owner, wire::Message& undo);
  // Where the request went, as that lookup or the present commit has it. Empty if no route matched it.
  std::vector<std::string> TakeRoute(wire::Message& undo) const;
  // Whether the lack of a route record shows that no route matched the undo's request.
  bool WouldHaveRouteRecord(const wire::Message& undo) const;

  // Removes the undo's request from every queue of this node in which it waits or is a dead letter. Then
  // calls `then`, if it is set, with whether an instance or a link holds the request.
  void WithdrawRequest(const wire::Message& undo, std::function<void(bool)> then = nullptr);

  void RecordUndone(const std::string& application, const wire::Message& undo);
  // Calls `then` with whether an undo for this request has come to the application before it.
  void CheckUndone(std::weak_ptr<void> owner, const std::string& application, const wire::Message& request,
                   std::function<void(bool)> then);

  void OnSettingsChanged() { retention_.Schedule(); }

 private:
  const Deps deps_;
  Retention retention_;
};

}  // namespace waybill::core
