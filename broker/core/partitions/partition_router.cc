#include "broker/core/partitions/partition_router.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "broker/core/partitions/partition_marks.h"
#include "broker/core/queue/queue_id.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/status.h"

namespace waybill::core {
namespace {

constexpr Millis kHoldingQueueIdleTime = 5000;

// Handovers are no loop, so any number of them must fit into the hop limit.
void ShortenTrail(wire::Message& message, int hop_limit) {
  auto& trail = *message.mutable_trail();
  if (trail.size() > std::max(2, hop_limit / 2)) trail.erase(trail.begin() + 1, trail.end() - 1);
}

}  // namespace

PartitionRouter::PartitionRouter(PartitionContext& context, const records::StartupState& saved)
    : context_(context) {
  const auto restore = [&](QueueKey key) {
    if (const auto found = saved.queues.find(NameOf(key)); found != saved.queues.end())
      Open(key, found->second);
  };
  restore({Place::kNoMap, 0});
  restore({Place::kOwn, 0});
  for (uint32_t number = 0; std::cmp_less(number, context.count()); ++number) {
    restore({Place::kUnsent, number});
    restore({Place::kArrived, number});
  }
}

std::string PartitionRouter::NameOf(QueueKey key) const {
  if (key.first == Place::kNoMap) return absl::StrCat("partition/", context_.name, "/new");
  if (key.first == Place::kOwn) return absl::StrCat("partition/", context_.name, "/own");
  return absl::StrCat("partition/", context_.name, "/", key.second,
                      key.first == Place::kUnsent ? "/out" : "/in");
}

HoldingQueue::Exit PartitionRouter::ExitOf(QueueKey key) {
  const uint32_t number = key.second;
  if (key.first == Place::kNoMap) {
    return {absl::StrCat("the nodes of application \"", context_.name, "\" to agree on its partitions"),
            [this] { return context_.has_map() || !context_.declared; },
            [this](wire::Message&& envelope, Payload& payload) { LeaveNoMap(std::move(envelope), payload); },
            context_.owner};
  }
  if (key.first == Place::kOwn) {
    return {absl::StrCat("the nodes of application \"", context_.name,
                         "\" to agree on its partitions, and to pass on this node's earlier calls"),
            [this] { return !context_.record.must_flush() || (!context_.has_map() && !context_.declared); },
            [this](wire::Message&& envelope, Payload& payload) {
              envelope.clear_tenant();
              SendOn(std::move(envelope), payload);
            },
            context_.owner};
  }
  if (key.first == Place::kUnsent) {
    return {"earlier messages to reach the new owner of " + context_.Describe(number),
            [this, number] { return !context_.partition(number).switching(); },
            [this, number](wire::Message&& envelope, Payload& payload) {
              const storage::Partition& partition = context_.partition(number);
              SendTo(partition.send_to(), partition.send_epoch(), std::move(envelope), payload);
            },
            context_.owner};
  }
  return {absl::StrCat(context_.Describe(number), " to arrive on this node"),
          [this, number] { return context_.partition(number).role() == storage::Partition::ACTIVE; },
          [this](wire::Message&& envelope, Payload& payload) { Deliver(std::move(envelope), payload); },
          context_.owner};
}

HoldingQueue& PartitionRouter::Open(QueueKey key, const records::SavedQueue& saved) {
  if (const auto found = queues_.find(key); found != queues_.end()) return found->second;
  context_.owner.Schedule();
  return queues_.try_emplace(key, context_.deps, NameOf(key), ExitOf(key), saved).first->second;
}

bool PartitionRouter::HasDue(QueueKey key) const {
  const auto found = queues_.find(key);
  return found != queues_.end() && found->second.has_due();
}

bool PartitionRouter::IsDebounced(const wire::Message& message) const {
  return message.debounce_max_ms() != 0 && message.due_at_ms() > context_.deps.now.wall;
}

void PartitionRouter::Send(wire::Message&& envelope, Payload& payload) {
  AddMark(envelope);
  // Debounced messages all wait in one place, wherever their partition goes, so that they replace each other.
  const bool is_debounced = IsDebounced(envelope);
  const bool is_own = envelope.trail().empty() && !envelope.has_run();
  // The queue counts them by tenant.
  if (is_own && is_debounced) envelope.set_tenant(envelope.partition().tenant());
  if (is_own && (is_debounced || context_.record.must_flush() || HasDue({Place::kOwn, 0})))
    return Open({Place::kOwn, 0}).Push(std::move(envelope), payload);
  SendOn(std::move(envelope), payload);
}

void PartitionRouter::SendOn(wire::Message&& envelope, Payload& payload) {
  if (context_.has_map() && !HasUnsorted()) return SendByMap(std::move(envelope), payload);
  Open({Place::kNoMap, 0}).Push(std::move(envelope), payload);
}

// Without a map, the setting has been taken back, and the message goes where it was addressed.
void PartitionRouter::LeaveNoMap(wire::Message&& envelope, Payload& payload) {
  if (context_.has_map()) {
    return envelope.partition().epoch() != 0 ? Arrive(std::move(envelope), payload)
                                             : SendByMap(std::move(envelope), payload);
  }
  RemoveMark(envelope);
  envelope.set_routed(envelope.destination().find('@') != std::string::npos);
  context_.deps.pending_sends.Add(std::move(envelope), std::make_shared<Payload>(payload.bytes()));
}

void PartitionRouter::SendByMap(wire::Message&& envelope, Payload& payload) {
  const uint32_t number = *PartitionOf(envelope, context_.count());
  storage::Partition& partition = context_.partition(number);
  if (!envelope.trail().empty() && !envelope.has_request_status() && !partition.has_relayed()) {
    partition.set_has_relayed(true);
    context_.MarkUnsaved();
  }
  // A run's own messages arise where the run is, so there are no earlier ones on another way.
  if (envelope.has_run() && partition.role() != storage::Partition::NONE &&
      partition.role() != storage::Partition::RECEIVING)
    return SendTo(context_.self(), partition.held_epoch(), std::move(envelope), payload);
  // As any delayed message, it leaves its first node only when it is due, and can be replaced until then.
  const bool is_early = envelope.due_at_ms() > context_.deps.now.wall && !envelope.has_run() &&
                        partition.send_to() != context_.self();
  if (is_early || HoldsBack(number)) return Open({Place::kUnsent, number}).Push(std::move(envelope), payload);
  SendTo(partition.send_to(), partition.send_epoch(), std::move(envelope), payload);
}

void PartitionRouter::SendTo(const std::string& node, uint64_t epoch, wire::Message&& envelope,
                             Payload& payload) {
  const PartitionDeps& deps = context_.deps;
  envelope.mutable_partition()->set_epoch(epoch);
  MoveDueTimeIntoMark(envelope, deps.now.wall);
  if (node == context_.self()) return Arrive(std::move(envelope), payload);
  envelope.set_destination(absl::StrCat(context_.name, "@", node));
  context_.OnLeaving(envelope, node);
  deps.transits.Open(QueueId::ForKeyed(context_.name, node))
      .Push(deps.queues.payloads.Attach(std::move(envelope), payload));
}

std::optional<storage::Partition::Handover> PartitionRouter::NextAfter(const storage::Partition& partition,
                                                                       uint64_t epoch) const {
  if (partition.role() == storage::Partition::ACTIVE && partition.held_epoch() == epoch) return std::nullopt;
  const auto& handovers = partition.handovers();
  if (const auto found = std::ranges::find(handovers, epoch, &storage::Partition::Handover::epoch);
      found != handovers.end())
    return *found;
  if (epoch >= partition.epoch() || partition.owner() == context_.self()) return std::nullopt;
  // This node has lost the record of that handover with its store.
  storage::Partition::Handover newest;
  newest.set_node(partition.owner());
  newest.set_next_epoch(partition.epoch());
  return newest;
}

absl::Status PartitionRouter::OnArrival(wire::Message& envelope, Payload& payload) {
  if (!context_.has_map() || HasUnsorted()) {
    Open({Place::kNoMap, 0}).Push(std::move(envelope), payload);
    return absl::OkStatus();
  }
  // From any other node, such a message means that this one has lost its store, and it waits.
  const uint32_t number = *PartitionOf(envelope, context_.count());
  if (const storage::Partition& partition = context_.partition(number);
      partition.role() == storage::Partition::NONE && !NextAfter(partition, envelope.partition().epoch()) &&
      context_.IsLeaf(envelope.id().node()))
    return absl::FailedPreconditionError(
        absl::StrCat("node \"", context_.self(), "\" does not own ", context_.Describe(number)));
  Arrive(std::move(envelope), payload);
  return absl::OkStatus();
}

void PartitionRouter::Arrive(wire::Message&& envelope, Payload& payload) {
  const uint32_t number = *PartitionOf(envelope, context_.count());
  const storage::Partition& partition = context_.partition(number);
  if (const auto next = NextAfter(partition, envelope.partition().epoch())) {
    ShortenTrail(envelope, context_.deps.settings.hop_limit);
    if (partition.role() == storage::Partition::DRAINING)
      passed_on_in_drain_ += wire::Weight(envelope) + payload.bytes().size();
    return SendTo(next->node(), next->next_epoch(), std::move(envelope), payload);
  }
  if (partition.role() == storage::Partition::ACTIVE && !HasArrivals(number))
    return Deliver(std::move(envelope), payload);
  Open({Place::kArrived, number}).Push(std::move(envelope), payload);
}

void PartitionRouter::Deliver(wire::Message&& envelope, Payload& payload) {
  Application& application = context_.application();
  context_.Localize(envelope);
  const absl::Status allowed = application.CheckCaller(envelope);
  if (allowed.ok() && !envelope.topic().empty() && application.DropsEvent(payload.bytes().size())) return;
  records::QueuedMessage message = context_.deps.queues.payloads.Attach(std::move(envelope), payload);
  if (allowed.ok()) return application.queue().Push(std::move(message));
  *message.state.mutable_last_error() = wire::Encode(allowed, wire::DID_NOT_RUN);
  application.queue().PushDead(std::move(message), admin::MessageReport::UNROUTABLE);
}

// What the origin sends next comes behind all that has arrived here, even if that has not been delivered.
void PartitionRouter::OnMarker(const Control& control) {
  Control next = control;
  if (const auto handover = NextAfter(context_.partition(control.partition()), control.marker().epoch())) {
    next.mutable_marker()->set_epoch(handover->next_epoch());
    return context_.Send(handover->node(), next);
  }
  *next.mutable_marker_arrived() = control.marker();
  context_.Send(control.marker().origin(), next);
}

void PartitionRouter::OnMarkerArrived(const Control& control, const std::string& from) {
  storage::Partition& partition = context_.partition(control.partition());
  const Control::Marker& marker = control.marker_arrived();
  if (!partition.switching() || marker.from_epoch() != partition.send_epoch()) return;
  // A node that has lost its store may not have heard yet what became of the partition.
  if (marker.epoch() <= partition.send_epoch() && from != partition.owner()) return;
  partition.set_send_to(from);
  partition.set_send_epoch(marker.epoch() > partition.send_epoch() ? marker.epoch() : partition.epoch());
  partition.set_switching(false);
  markers_.erase(control.partition());
  context_.OnChanged();
}

void PartitionRouter::StepSwitch(uint32_t number, Wakeup& wakeup) {
  storage::Partition& partition = context_.partition(number);
  if (partition.send_epoch() >= partition.epoch()) return;
  if (!partition.switching()) {
    partition.set_switching(true);
    context_.MarkUnsaved();
  }
  // A marker is sent again in case a node has lost its store.
  ResendTimer& timer = markers_[number];
  if (timer.Fire(context_.deps.now.steady)) SendMarker(number, 0);
  wakeup.AtSteady(timer.next());
}

void PartitionRouter::SendMarker(uint32_t number, uint64_t round) const {
  const storage::Partition& partition = context_.partition(number);
  Control control = context_.NewControl(number, round);
  control.mutable_marker()->set_origin(context_.self());
  control.mutable_marker()->set_from_epoch(partition.send_epoch());
  control.mutable_marker()->set_epoch(partition.send_epoch());
  context_.Send(partition.send_to(), control);
}

void PartitionRouter::StepQueues(Wakeup& wakeup) {
  if (const Millis now = context_.deps.now.steady; now >= next_sweep_) {
    for (auto queue = queues_.begin(); queue != queues_.end();)
      queue->second.EraseIfIdle() ? void(queue = queues_.erase(queue)) : void(++queue);
    next_sweep_ = now + kHoldingQueueIdleTime;
  }
  for (auto& [key, queue] : queues_) {
    if (queue.has_due()) queue.Schedule();
  }
  if (!queues_.empty()) wakeup.AtSteady(next_sweep_);
}

void PartitionRouter::Step(Wakeup& wakeup) {
  if (context_.record.outgoing().phase() != storage::OutgoingTransfer::DRAIN) passed_on_in_drain_ = 0;
  if (held_before_relayed_ && StoppedSenders().empty()) held_before_relayed_.reset();
  for (uint32_t number = 0; std::cmp_less(number, context_.count()); ++number) StepSwitch(number, wakeup);
  StepQueues(wakeup);
}

}  // namespace waybill::core
