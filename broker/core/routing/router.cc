#include "broker/core/routing/router.h"

#include <algorithm>
#include <iterator>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "broker/core/application/application.h"
#include "broker/core/common/origin_fields.h"
#include "broker/core/common/peer_checks.h"
#include "broker/core/common/schedule_runs.h"
#include "broker/core/partitions/partitions.h"
#include "broker/core/queue/queue.h"
#include "broker/core/topology/routing_table.h"
#include "broker/storage/records/encoded_message.h"
#include "rpc/wire/features.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/status.h"
#include "waybill/address.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

using Health = Routes::Health;

Router::Router(const Deps& deps)
    : Consumer(deps.scheduler),
      deps_(deps),
      routes_({deps.settings, deps.random}, deps.network.config()),
      subscriptions_(deps.settings, deps.applications, deps.network) {
  deps.pending_sends.SetConsumer(*this);
  deps.partitions.SetCallHandler([this](const CallKey& caller, wire::Message&& message) {
    Destination destination = routes_.Resolve(message.destination());
    FollowKey(destination, message);
    CallAt(std::move(destination), caller, std::move(message));
  });
}

void Router::OnConfigChanged() {
  const std::vector<Routes::Route> before = routes_.all();
  routes_.Rebuild();
  WarnOfStrandedState(before);
  subscriptions_.OnSettingsChanged();
}

void Router::Step(Wakeup& wakeup) {
  while (std::optional<PendingSends::Send> send = deps_.pending_sends.Take())
    Send(std::move(send->envelope), *send->payload);
  CheckFullSubscribers(wakeup);
}

Router::Destinations Router::Route(wire::Message& message, size_t payload_bytes) {
  Destinations destinations = ApplyRoutes(message, payload_bytes);
  if (deps_.partitions.empty()) return destinations;
  for (Destination& destination : destinations) FollowKey(destination, message);
  return destinations;
}

Router::Destinations Router::ApplyRoutes(wire::Message& message, size_t payload_bytes) {
  Destination to = routes_.Resolve(message.destination());
  const bool takes_part_in_undo = UndoRecords::NeedsRoute(message);
  if (takes_part_in_undo) {
    if (Destinations recorded = RecordedRoute(message); !recorded.empty()) return recorded;
    if (deps_.undo_records.WouldHaveRouteRecord(message)) return {std::move(to)};
  }
  Routes::Route* route = routes_.Match(message, to);
  if (route == nullptr) return {std::move(to)};
  message.set_routed(true);
  std::vector<Destination> targets = routes_.Targets(*route, to);
  if (route->settings.distribution() != admin::RouteSettings::ALL) {
    const auto eligible = Routes::Eligible(*route, message, targets, [&](const Destination& target) {
      return HealthOf(target, message, payload_bytes);
    });
    targets = {Destination(std::move(targets[routes_.Choose(*route, eligible)]))};
  }
  if (takes_part_in_undo) {
    std::vector<std::string> addresses;
    addresses.reserve(targets.size());
    for (const Destination& target : targets) addresses.push_back(target.ToString());
    deps_.undo_records.RecordRoute(message, addresses);
  }
  return {std::make_move_iterator(targets.begin()), std::make_move_iterator(targets.end())};
}

// A request and its undo go to the same place, whatever the routes say now.
Router::Destinations Router::RecordedRoute(wire::Message& message) {
  Destinations destinations;
  for (const std::string& address : deps_.undo_records.TakeRoute(message))
    destinations.push_back(routes_.Resolve(address));
  message.set_routed(!destinations.empty());
  return destinations;
}

Health Router::HealthOf(const Destination& destination, const wire::Message& message, size_t payload_bytes) {
  if (!CheckDestination(destination, message, payload_bytes).ok()) return Health::kRefusing;
  if (IsHere(destination)) {
    const Application* application = deps_.applications.Find(destination.application);
    return application != nullptr && application->instances().AnyActive() != nullptr ? Health::kServing
                                                                                     : Health::kNoInstance;
  }
  if (!deps_.network.routing_table().IsReachable(destination.node)) return Health::kUnreachable;
  const wire::Profile::Application* hosted =
      deps_.network.adverts().FindApplication(destination.node, destination.application);
  return hosted != nullptr && hosted->has_instance() ? Health::kServing : Health::kNoInstance;
}

absl::Status Router::CheckSpace(const wire::Message& envelope, const Payload& payload, size_t copies) const {
  const Settings& settings = deps_.settings;
  if (envelope.rule() == wire::TRANSIENT) {
    if (deps_.memory.AllowsNewTransient(copies * (wire::Weight(envelope) + payload.bytes().size())))
      return absl::OkStatus();
    return absl::ResourceExhaustedError(absl::StrCat("node \"", settings.node, "\" is at its limit of ",
                                                     settings.transient_bytes,
                                                     " bytes of transient messages"));
  }
  if (deps_.disk.AllowsNewMessage(payload.StoredBytes(copies))) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("the disk of node \"", settings.node,
                   "\" is nearly full; it takes persistent messages again once more than ",
                   settings.disk_reserve_bytes, " bytes are free (disk_reserve)"));
}

absl::Status Router::CheckReplyStream(const Destinations& destinations) const {
  if (destinations.size() > 1)
    return absl::FailedPreconditionError(
        "a route sends this to several places, and a call has one reply stream");
  const auto& profiles = deps_.network.adverts().profiles();
  const auto profile = IsHere(destinations[0]) ? profiles.end() : profiles.find(destinations[0].node);
  if (profile == profiles.end() || wire::HasFeature(profile->second, wire::kStoredRepliesFeature))
    return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("node \"", profile->first, "\" runs a release that stores no replies; upgrade it"));
}

absl::Status Router::CheckDestination(const Destination& destination, const wire::Message& message,
                                      size_t payload_bytes) {
  const bool queued = message.rule() != wire::DIRECT;
  if (destination.by_key) {
    if (absl::Status room = deps_.partitions.CheckRoom(destination.application, message); !room.ok())
      return room;
  }
  if (IsHere(destination)) {
    const absl::StatusOr<Application*> application = deps_.applications.Peek(destination.application);
    if (!application.ok() || *application == nullptr || !queued) return application.status();
    const absl::Status room = (*application)->CheckRoom(payload_bytes);
    return room.ok() && !message.tenant().empty() ? (*application)->CheckTenantRoom(message) : room;
  }
  absl::Status status = deps_.network.routing_table().CheckKnown(destination.node);
  if (status.ok() && queued) status = deps_.transits.CheckRoom(TransitFor(destination, message));
  return status;
}

absl::StatusOr<size_t> Router::Accept(wire::Message&& message, BatchRoute* batch_route) {
  if (!deps_.tracer.enabled()) return Admit(std::move(message), batch_route);
  std::optional<Span> span = deps_.tracer.Begin(message);
  absl::StatusOr<size_t> copies = Admit(std::move(message), batch_route);
  if (span) deps_.tracer.End(*std::move(span), copies.status().code());
  return copies;
}

absl::Status Router::AdmitTo(Application& application, wire::Message&& envelope, Payload& payload) {
  absl::Status room = application.CheckRoom(payload.bytes().size());
  if (room.ok() && !envelope.tenant().empty()) room = application.CheckTenantRoom(envelope);
  if (room.ok()) room = CheckSpace(envelope, payload, /*copies=*/1);
  if (room.ok()) application.queue().Push(deps_.payloads.Attach(std::move(envelope), payload));
  return room;
}

absl::StatusOr<size_t> Router::Admit(wire::Message&& message, BatchRoute* batch_route) {
  Payload payload(records::TakePayload(message));
  payload.MarkFromClient();
  if (!message.topic().empty()) return AcceptEvent(std::move(message), payload);
  if (batch_route != nullptr && batch_route->application != nullptr &&
      batch_route->method == message.method()) {
    if (absl::Status room = AdmitTo(*batch_route->application, std::move(message), payload); !room.ok())
      return room;
    return 1;
  }
  const Destinations destinations = Route(message, payload.bytes().size());
  payload.ExpectCopies(destinations.size());
  absl::Status room = message.stores_replies() ? CheckReplyStream(destinations) : absl::OkStatus();
  for (const Destination& destination : destinations) {
    const Application* application =
        IsHere(destination) ? deps_.applications.Find(destination.application) : nullptr;
    if (application != nullptr) room.Update(application->CheckCaller(message));
    room.Update(CheckDestination(destination, message, payload.bytes().size()));
    if (!room.ok()) return room;
  }
  room = CheckSpace(message, payload, destinations.size());
  if (!room.ok()) return room;
  if (batch_route != nullptr && !message.routed() && IsHere(destinations[0])) {
    Application* application = deps_.applications.Find(destinations[0].application);
    if (application != nullptr && application->instances().AnyActive() != nullptr &&
        application->queue().gate() == nullptr)
      *batch_route = {message.method(), application};
  }
  EnqueueCopies(destinations, std::move(message), payload);
  return destinations.size();
}

// For a message that arose inside the node, and so cannot be refused. It ignores queue limits, and becomes a
// dead letter if its node is unknown.
void Router::Send(wire::Message&& envelope, Payload& payload) {
  // A message with a trail has been moved by a router, and has begun earlier.
  if (deps_.tracer.enabled() && envelope.trail().empty()) {
    if (std::optional<Span> span = deps_.tracer.Begin(envelope))
      deps_.tracer.End(*std::move(span), absl::StatusCode::kOk);
  }
  if (envelope.has_undo()) deps_.partitions.AddressUndo(envelope);
  if (NeedsFanOut(envelope)) deps_.watches.OnPublished(envelope, payload.bytes());
  // A response goes back to where a call came from, however little is known of that node now.
  if (NeedsFanOut(envelope) || IsResponse(envelope)) return Forward(std::move(envelope), payload);
  Destinations destinations = Route(envelope, payload.bytes().size());
  payload.ExpectCopies(destinations.size());
  for (auto destination = destinations.begin(); destination != destinations.end();) {
    const absl::Status known = deps_.network.routing_table().CheckKnown(destination->node);
    if (known.ok()) {
      ++destination;
      continue;
    }
    wire::Message copy = envelope;
    copy.set_destination(destination->ToString());
    DeadLetter(std::move(copy), payload, known);
    destination = destinations.erase(destination);
  }
  if (!destinations.empty()) EnqueueCopies(destinations, std::move(envelope), payload);
}

void Router::Forward(wire::Message&& message) {
  if (deps_.tracer.enabled()) deps_.tracer.OnArrived(message);
  Payload payload(records::TakePayload(message));
  Forward(std::move(message), payload);
}

void Router::Forward(wire::Message&& envelope, Payload& payload) {
  if (NeedsFanOut(envelope)) return FanOut(std::move(envelope), payload);
  if (envelope.has_partition()) {
    if (const Destination to = routes_.Resolve(envelope.destination()); IsHere(to)) {
      const absl::Status taken = deps_.partitions.OnArrival(to.application, envelope, payload);
      if (!taken.ok()) DeadLetter(std::move(envelope), payload, taken);
      return;
    }
  }
  const Destinations destinations = Route(envelope, payload.bytes().size());
  if (envelope.carries_result() && IsHere(destinations[0])) return TakeResult(envelope, payload);
  if (IsEndOfScheduleRun(envelope) && IsHere(destinations[0])) return on_run_end_(envelope);
  payload.ExpectCopies(destinations.size());
  EnqueueCopies(destinations, std::move(envelope), payload);
}

void Router::TakeResult(const wire::Message& envelope, const Payload& payload) {
  wire::Result result;
  if (!result.ParseFromString(std::string(payload.bytes())) || result.id().node() != deps_.settings.node ||
      !wire::SameId(result.id(), envelope.parent())) {
    return;
  }
  if (ListAsUnseen(result, envelope.id().node())) return;
  result.clear_failed_request();
  result.clear_attempts();
  const bool fetched = deps_.waiters.Publish(result);
  deps_.results.Keep(std::move(result), {.responder = envelope.id().node(), .fetched = fetched});
}

// The dead letter lies in the queue towards the node that has failed it. Writing it also keeps the result.
bool Router::ListAsUnseen(wire::Result& result, const std::string& responder) {
  if (!result.has_failed_request() || deps_.waiters.IsAwaited(result.id(), result.caller())) return false;
  wire::Message& request = *result.mutable_failed_request();
  if (!wire::SameId(request.id(), result.id()) || !CheckPeerMessage(request).ok() ||
      request.rule() == wire::DIRECT || request.interest() == wire::ONE_WAY || request.has_continuation() ||
      IsResponse(request)) {
    return false;
  }
  const Destination destination{std::string(Address(request.destination()).application()), responder};
  request.set_destination(destination.ToString());
  request.set_routed(true);
  request.clear_trail();
  Queue& queue = deps_.transits.Open(TransitFor(destination, request));
  records::QueuedMessage letter{records::EncodedMessage(std::move(request))};
  letter.state.set_attempts(result.attempts());
  *letter.state.mutable_last_error() = result.error();
  queue.PushDead(std::move(letter), admin::MessageReport::UNSEEN,
                 result.has_metadata() ? std::make_unique<wire::ReplyMetadata>(result.metadata()) : nullptr);
  return true;
}

void Router::EnqueueCopies(const Destinations& destinations, wire::Message&& envelope, Payload& payload) {
  if (envelope.stores_replies() && destinations.size() > 1)
    return DeadLetter(std::move(envelope), payload, CheckReplyStream(destinations));
  const bool leaves =
      std::ranges::any_of(destinations, [&](const Destination& one) { return !IsHere(one) && !one.by_key; });
  if (leaves && envelope.interest() != wire::ONE_WAY)
    deps_.results.MarkPending(envelope, destinations.size() == 1 ? destinations[0].node : "");
  // An undo withdraws its request now. Otherwise it could wait behind it, for the same key or link.
  if (envelope.has_undo()) deps_.undo_records.WithdrawRequest(envelope);
  for (size_t i = 1; i < destinations.size(); ++i) Enqueue(destinations[i], wire::Message(envelope), payload);
  Enqueue(destinations[0], std::move(envelope), payload);
}

void Router::Enqueue(const Destination& destination, wire::Message&& envelope, Payload& payload) {
  if (destination.by_key) return deps_.partitions.Send(destination.application, std::move(envelope), payload);
  if (!IsHere(destination) || envelope.routed()) envelope.set_destination(destination.ToString());
  if (!IsHere(destination)) {
    if (envelope.undo().cancel_only() && LacksWorkflows(destination.node)) return;
    if (!IsResponse(envelope)) NoteWarning(destination);
    Queue& queue = deps_.transits.Open(TransitFor(destination, envelope));
    return queue.Push(deps_.payloads.Attach(std::move(envelope), payload));
  }
  const absl::StatusOr<Application*> opened = deps_.applications.Open(destination.application);
  const absl::Status allowed = opened.ok() ? (*opened)->CheckCaller(envelope) : opened.status();
  if (!allowed.ok()) return DeadLetter(std::move(envelope), payload, allowed);
  Application& application = **opened;
  if (!application.is_claimed() && !IsResponse(envelope)) NoteWarning(destination);
  const bool is_event = !envelope.topic().empty();
  if (is_event && application.DropsEvent(payload.bytes().size())) return;
  const bool is_remote_event = is_event && envelope.id().node() != deps_.settings.node;
  records::QueuedMessage message = deps_.payloads.Attach(std::move(envelope), payload);
  is_remote_event ? application.PushRemoteEvent(std::move(message))
                  : application.queue().Push(std::move(message));
}

// Such a node cannot cancel a call, so there the call runs to its end.
bool Router::LacksWorkflows(const std::string& node) const {
  const auto& profiles = deps_.network.adverts().profiles();
  const auto profile = profiles.find(node);
  return profile != profiles.end() && !wire::HasFeature(profile->second, wire::kWorkflowsFeature);
}

void Router::NoteWarning(const Destination& destination) {
  if (const std::string& warning = warnings_.OnSend(destination); !warning.empty()) warning_ = warning;
}

void Router::AddWarnings(admin::NodeStatus& status) {
  // Comparing names takes time, and a node may have thousands that nobody has claimed.
  constexpr int kMaxCompared = 100;
  int compared = 0;
  for (admin::ApplicationStatus& described : *status.mutable_applications()) {
    const std::string& name = described.settings().name();
    if (described.messages() == 0 || deps_.applications.Find(name)->is_claimed()) continue;
    if (++compared > kMaxCompared) return;
    if (std::string warning = warnings_.For({name, deps_.settings.node}); !warning.empty())
      described.add_warnings(std::move(warning));
  }
}

void Router::DeadLetter(wire::Message&& message, const absl::Status& why) {
  Payload payload(records::TakePayload(message));
  DeadLetter(std::move(message), payload, why);
}

void Router::DeadLetter(wire::Message&& envelope, Payload& payload, const absl::Status& why) {
  if (NeedsFanOut(envelope)) {
    payload.ExpectCopies(envelope.subscribers_size());
    for (const std::string& subscriber : envelope.subscribers())
      DeadLetter(CopyFor(subscriber, envelope), payload, why);
    return;
  }
  const Destination destination = routes_.Resolve(envelope.destination());
  if (!IsHere(destination)) envelope.set_destination(destination.ToString());
  Queue& queue = IsHere(destination) ? deps_.applications.OpenForDeadLetter(destination.application).queue()
                                     : deps_.transits.Open(TransitFor(destination, envelope));
  records::QueuedMessage letter = deps_.payloads.Attach(std::move(envelope), payload);
  *letter.state.mutable_last_error() = wire::Encode(why, wire::DID_NOT_RUN);
  queue.PushDead(std::move(letter), admin::MessageReport::UNROUTABLE);
}

// The check leaves the payload out, so that a probe gets the answer that the shipment will.
bool Router::HasRoomFor(const wire::Message& message) {
  // Responses let queues drain, so they may use the reserve, and pass every quota.
  if (IsResponse(message)) return deps_.disk.AllowsGrowth(0);
  wire::Message sample;
  sample.set_rule(message.rule());
  sample.set_key(message.key());
  if (!CheckSpace(sample, Payload({}), 1).ok()) return false;
  if (NeedsFanOut(message)) return HasRoomForEvent(message);
  const Destination to = routes_.Resolve(message.destination());
  const auto has_room = [&](const Destination& target) {
    if (IsHere(target)) {
      if (const std::optional<bool> room = deps_.partitions.HasRoomFor(target.application, message))
        return *room;
    }
    return !absl::IsResourceExhausted(CheckDestination(target, sample, 0));
  };
  const Routes::Route* route = routes_.Match(message, to);
  if (route == nullptr) return has_room(to);
  const std::vector<Destination> targets = routes_.Targets(*route, to);
  const auto eligible = Routes::Eligible(
      *route, sample, targets, [&](const Destination& target) { return HealthOf(target, sample, 0); });
  return std::ranges::all_of(eligible, [&](size_t target) { return has_room(targets[target]); });
}

admin::Explanation Router::Explain(const wire::Message& message) {
  const size_t bytes = message.payload().size();
  const Destination to = routes_.Resolve(message.destination());
  std::vector<Destination> targets{to};
  std::vector<size_t> eligible{0};
  admin::Explanation explanation;
  const Routes::Route* route = routes_.Match(message, to);
  if (route != nullptr) {
    explanation.set_route(route->settings.name());
    explanation.set_distribution(route->settings.distribution());
    targets = routes_.Targets(*route, to);
    eligible = Routes::Eligible(*route, message, targets,
                                [&](const Destination& target) { return HealthOf(target, message, bytes); });
  }
  for (Destination& target : targets) FollowKey(target, message);
  const RoutingTable& table = deps_.network.routing_table();
  const bool pinned = !message.key().empty() && message.rule() != wire::DIRECT;
  for (size_t i = 0; i < targets.size(); ++i) {
    admin::Explanation::Destination& destination = *explanation.add_destinations();
    destination.set_address(targets[i].ToString());
    destination.set_weight(route == nullptr ? 1 : Routes::WeightOf(*route, i));
    destination.set_eligible(std::ranges::count(eligible, i) > 0);
    destination.set_reachable(table.IsReachable(targets[i].node));
    for (std::string& node : table.Path(targets[i].node, pinned)) destination.add_path(std::move(node));
    if (const absl::Status open = CheckDestination(targets[i], message, bytes); !open.ok())
      *destination.mutable_refusal() = wire::Encode(open, wire::DID_NOT_RUN);
  }
  return explanation;
}

}  // namespace waybill::core
