#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "broker/core/application/application_registry.h"
#include "broker/core/calls/direct_calls.h"
#include "broker/core/calls/pending_sends.h"
#include "broker/core/calls/result_store.h"
#include "broker/core/calls/result_waiters.h"
#include "broker/core/calls/undo_records.h"
#include "broker/core/common/disk_budget.h"
#include "broker/core/common/memory_budget.h"
#include "broker/core/common/random.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/forwarding/request_forwarder.h"
#include "broker/core/forwarding/transit_queues.h"
#include "broker/core/now.h"
#include "broker/core/queue/payload_store.h"
#include "broker/core/queue/queue_id.h"
#include "broker/core/routing/destination_warnings.h"
#include "broker/core/routing/routes.h"
#include "broker/core/routing/subscription_index.h"
#include "broker/core/routing/watches.h"
#include "broker/core/settings.h"
#include "broker/core/telemetry/tracer.h"
#include "broker/core/topology/network.h"
#include "waybill/admin.pb.h"
#include "waybill/message.pb.h"

namespace waybill::core {

class Partitions;

// Decides where each message goes, and whether there is room for it. It also takes the pending sends.
class Router final : public PendingSends::Consumer {
 public:
  struct Deps {
    Scheduler& scheduler;
    const Settings& settings;
    const Now& now;
    Random& random;
    Tracer& tracer;
    const MemoryBudget& memory;
    const DiskBudget& disk;
    PayloadStore& payloads;
    PendingSends& pending_sends;
    ApplicationRegistry& applications;
    Network& network;
    TransitQueues& transits;
    RequestForwarder& forwarder;
    Watches& watches;
    DirectCalls& calls;
    ResultWaiters& waiters;
    ResultStore& results;
    UndoRecords& undo_records;
    admin::Drops& drops;
    Effects& effects;
    Partitions& partitions;
  };

  // The decision for one message of a batch, which holds for the next if that has the same method: the
  // messages of a batch share their sender, destination and rule.
  struct BatchRoute {
    std::string method{};
    // Null unless no route applies, and the destination is an application on this node with an instance.
    Application* application = nullptr;
  };

  explicit Router(const Deps& deps);

  // For a client's message, which may be refused as a whole. Returns how many copies it became: for an event,
  // its number of subscribers.
  absl::StatusOr<size_t> Accept(wire::Message&& message, BatchRoute* batch_route = nullptr);
  // For a message from a neighbour. It ignores queue limits, and waits for a path to a node that is not known
  // here.
  void Forward(wire::Message&& message);
  // Makes it a dead letter in the queue that it was meant for, so that a retry sends it on.
  void DeadLetter(wire::Message&& message, const absl::Status& why);
  void Call(const CallKey& caller, wire::Message&& message);

  // Whether a neighbour should send messages like this one now.
  bool HasRoomFor(const wire::Message& message);
  admin::Explanation Explain(const wire::Message& message);
  // Why the destination of a message that was queued since the last call looks like a mistake, or empty.
  std::string TakeWarning() { return std::exchange(warning_, {}); }
  // The same for each application of the status that has messages.
  void AddWarnings(admin::NodeStatus& status);

  void OnConfigChanged();
  // It takes the continuations that tell a schedule of this node how a run has ended.
  void SetRunEndHandler(std::function<void(const wire::Message&)> handler) {
    on_run_end_ = std::move(handler);
  }

 private:
  using Destinations = absl::InlinedVector<Destination, 1>;

  // A partitioned application that has had no room for an event from a neighbour.
  struct FullSubscriber {
    // The envelope of the last such event.
    wire::Message event;
    uint64_t excess_bytes = 0;
  };

  void Step(Wakeup& wakeup) override;
  bool IsHere(const Destination& destination) const { return destination.node == deps_.settings.node; }
  static QueueId TransitFor(const Destination& destination, const wire::Message& message) {
    return QueueId::ForRemote(destination.application, destination.node, message);
  }

  absl::StatusOr<size_t> Admit(wire::Message&& message, BatchRoute* batch_route);
  absl::Status AdmitTo(Application& application, wire::Message&& envelope, Payload& payload);
  void WarnOfStrandedState(const std::vector<Routes::Route>& before);
  void TraceCall(const CallKey& caller, wire::Message& message);

  // Marks the message as routed if a route chose the destinations.
  Destinations Route(wire::Message& message, size_t payload_bytes);
  Destinations ApplyRoutes(wire::Message& message, size_t payload_bytes);
  // Changes a destination that is a partitioned application.
  void FollowKey(Destination& destination, const wire::Message& message);
  void CallAt(Destination destination, const CallKey& caller, wire::Message&& message);
  Destinations RecordedRoute(wire::Message& message);
  Routes::Health HealthOf(const Destination& destination, const wire::Message& message, size_t payload_bytes);
  absl::Status CheckReplyStream(const Destinations& destinations) const;
  absl::Status CheckSpace(const wire::Message& envelope, const Payload& payload, size_t copies) const;
  absl::Status CheckDestination(const Destination& destination, const wire::Message& message,
                                size_t payload_bytes);

  // From here on, a message is its envelope and a payload that its copies share.
  void Send(wire::Message&& envelope, Payload& payload);
  void Forward(wire::Message&& envelope, Payload& payload);
  void DeadLetter(wire::Message&& envelope, Payload& payload, const absl::Status& why);
  void EnqueueCopies(const Destinations& destinations, wire::Message&& envelope, Payload& payload);
  void Enqueue(const Destination& destination, wire::Message&& envelope, Payload& payload);
  bool LacksWorkflows(const std::string& node) const;
  void NoteWarning(const Destination& destination);
  void TakeResult(const wire::Message& envelope, const Payload& payload);
  bool ListAsUnseen(wire::Result& result, const std::string& responder);

  // Events; see router_fan_out.cc.
  static bool NeedsFanOut(const wire::Message& message) {
    return !message.topic().empty() && !message.routed();
  }
  static wire::Message CopyFor(const std::string& subscriber, const wire::Message& event);
  absl::StatusOr<size_t> AcceptEvent(wire::Message&& event, Payload& payload);
  Destination SubscriberAt(const std::string& address, const wire::Message& event);
  void FanOut(wire::Message&& event, Payload& payload);

  // Room for events; see router_event_room.cc.
  absl::Status CheckSubscriber(const Destination& subscriber, const wire::Message& event,
                               size_t payload_bytes);
  bool UsesEventLane(const Destination& subscriber) const;
  absl::Status CheckPath(const Destination& subscriber, wire::Rule rule);
  bool IsBackedUp(const wire::Message& event) override;
  // The bytes that count against the quota of the queue in which the event would wait.
  uint64_t BacklogFor(const std::string& address, const wire::Message& event) const;
  bool HasRoomForEvent(const wire::Message& event) const;
  // For a neighbour's event that goes on by its key. Past a quota of those, the profile says so.
  void NoteIfFull(const Destination& subscriber, wire::Message event, size_t payload_bytes);
  void CheckFullSubscribers(Wakeup& wakeup);

  const Deps deps_;
  Routes routes_;
  SubscriptionIndex subscriptions_;
  DestinationWarnings warnings_{
      {deps_.scheduler, deps_.settings, deps_.now, deps_.effects, deps_.applications, deps_.network}};
  std::map<std::string, FullSubscriber> full_subscribers_;
  std::string warning_;
  std::function<void(const wire::Message&)> on_run_end_;
};

}  // namespace waybill::core
