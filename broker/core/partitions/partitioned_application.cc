#include "broker/core/partitions/partitioned_application.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/partitions/leaving_nodes.h"
#include "broker/core/partitions/partition_map.h"
#include "broker/core/partitions/partition_marks.h"
#include "broker/storage/records/keys.h"

namespace waybill::core {
namespace {

constexpr Millis kDivertPause = 500;
constexpr Millis kLeavingCheckInterval = 1000;

storage::PartitionedApplication SavedPartitions(const records::StartupState& saved, const std::string& name) {
  storage::PartitionedApplication record;
  if (const auto found = saved.partitions.find(name); found != saved.partitions.end())
    record.ParseFromString(found->second);
  return record;
}

}  // namespace

PartitionedApplication::PartitionedApplication(const PartitionDeps& deps, const std::string& name,
                                               const PartitionCalls::Handler& call_handler,
                                               const records::StartupState& saved, bool may_have_sent)
    : Task(deps.scheduler),
      context_{deps, name, *this, SavedPartitions(saved, name)},
      router_(context_, saved),
      calls_(context_, call_handler) {
  UpdateLostAlarm(context_);
  if (saved.restored) sender_.OnRestored();
  if (saved.partitions.contains(name)) return;
  context_.record.set_store(deps.random());
  context_.record.set_must_flush(may_have_sent);
  context_.MarkUnsaved();
}

void PartitionedApplication::SetDeclared(const admin::ApplicationSettings* declared) {
  context_.declared = declared == nullptr ? std::nullopt : std::optional(*declared);
  survey_.OnSettingsChanged();
  if (!is_partitioned() && !context_.record.must_flush()) {
    context_.record.set_must_flush(true);
    context_.MarkUnsaved();
  }
  for (const auto& [node, profile] : context_.deps.network.adverts().profiles()) LearnFrom(context_, node);
  if (Application* application = context_.deps.applications.Find(context_.name)) {
    application->queue().SetGate(is_partitioned() ? static_cast<PartitionGate*>(this) : nullptr);
    application->Schedule();
  }
  WarnOfIgnoredSettings();
  Schedule();
}

void PartitionedApplication::WarnOfIgnoredSettings() const {
  if (!context_.has_map() ||
      (context_.declared && std::cmp_equal(context_.declared->partitions(), context_.count())))
    return;
  context_.deps.effects.Log(Severity::kWarning,
                            absl::StrCat("application \"", context_.name, "\" keeps its ", context_.count(),
                                         " partitions, whatever the file says: their number cannot change"));
}

void PartitionedApplication::OnProfileReceived(const std::string& node) {
  LearnFrom(context_, node);
  Schedule();
}

std::string PartitionedApplication::WaitingFor() const {
  if (!context_.has_map()) return survey_.WaitingFor();
  const std::string flush = flush_.WaitingFor();
  return flush.empty() ? sender_.WaitingFor() : flush;
}

admin::PartitionMap PartitionedApplication::Describe() const {
  admin::PartitionMap map = FullMap(context_);
  if (std::string own = WaitingFor(); !own.empty()) map.set_waiting_for(std::move(own));
  return map;
}

// This node if it is at work, since that saves a hop. Otherwise the owners take turns by their shares.
std::string PartitionedApplication::AnyNode() {
  const Application* application = context_.deps.applications.Find(context_.name);
  if (context_.Lists(context_.self()) && application != nullptr &&
      application->instances().AnyActive() != nullptr)
    return context_.self();
  if (!context_.has_map()) return context_.declared->nodes(0);
  const auto count = static_cast<uint32_t>(context_.count());
  const RoutingTable& table = context_.deps.network.routing_table();
  for (uint32_t tried = 0; tried < count; ++tried) {
    const std::string& owner = context_.partition(++last_spread_ % count).owner();
    const wire::Profile::Application* hosted =
        context_.deps.network.adverts().FindApplication(owner, context_.name);
    if (table.IsReachable(owner) && hosted != nullptr && hosted->has_instance()) return owner;
  }
  return context_.partition(++last_spread_ % count).owner();
}

absl::Status PartitionedApplication::OnControl(Control& control, const std::string& from) {
  if (!context_.has_map()) {
    if (control.has_list_keys()) survey_.OnListKeys(control, from);
    if (control.has_keys()) survey_.OnKeys(control, from);
  } else if (std::cmp_less(control.partition(), context_.count())) {
    if (control.has_part()) return receiver_.OnPart(control, from);
    OnControlWithMap(control, from);
  }
  return absl::OkStatus();
}

void PartitionedApplication::OnControlWithMap(const Control& control, const std::string& from) {
  switch (control.kind_case()) {
    case Control::kMarker:
      return router_.OnMarker(control);
    case Control::kMarkerArrived:
      return control.transfer() != 0 ? flush_.OnMarkerArrived(control)
                                     : router_.OnMarkerArrived(control, from);
    case Control::kFlush:
      return flush_.OnFlush(from);
    case Control::kFlushed:
      return flush_.OnFlushed(from);
    case Control::kMove:
      return control.move().accept_loss() ? AcceptLoss(context_, control) : sender_.OnMove(control);
    case Control::kReady:
      return sender_.OnReady(control, from);
    case Control::kOffer:
      return receiver_.OnOffer(control, from);
    case Control::kSync:
      return receiver_.OnSync(control, from);
    case Control::kHandedOver:
      return receiver_.OnHandedOver(control, from);
    case Control::kAbort:
      return receiver_.OnAbort(control, from);
    default:
      return;
  }
}

bool PartitionedApplication::MayRun(const wire::Message& envelope) const {
  // It could not be taken when it arrived, and its dead letter has been retried.
  if (envelope.has_partition()) return false;
  const std::optional<uint32_t> number = PartitionOf(envelope, std::max(context_.count(), 1));
  if (!number || !context_.has_map()) return !number;
  const storage::Partition::Role role = context_.partition(*number).role();
  return role == storage::Partition::ACTIVE || role == storage::Partition::IMPORTING;
}

void PartitionedApplication::RetryControl(Entry& entry) {
  Queue& queue = context_.application().queue();
  Control control;
  const bool is_valid = ParseControl(entry.envelope(), std::string(entry.content.payload()), control) &&
                        control.application() == context_.name;
  if (is_valid && !OnControl(control, entry.envelope().id().node()).ok())
    return queue.Defer(entry, kDivertPause, "an earlier part of " + context_.Describe(control.partition()));
  queue.Take(entry);
  queue.End(entry, admin::MessageReport::DROPPED);
}

void PartitionedApplication::Divert(Entry& entry) {
  Queue& queue = context_.application().queue();
  if (!context_.has_map())
    return queue.Defer(entry, kDivertPause, "the application's nodes to agree on its partitions");
  if (entry.envelope().partition().control()) return RetryControl(entry);
  if (!entry.envelope().has_partition()) {
    const uint32_t number = *PartitionOf(entry.envelope(), context_.count());
    const storage::Partition& partition = context_.partition(number);
    // If they all waited in memory for a slow handler, the other partitions would have none.
    if (partition.role() == storage::Partition::DRAINING && sender_.ExportReady(entry)) return;
    if (partition.role() != storage::Partition::NONE || partition.owed())
      return queue.Defer(entry, kDivertPause, context_.Describe(number) + " to run again");
  }

  // No move has taken it along: it was an unseen dead letter, or this node's store is from a backup.
  queue.Take(entry);
  wire::Message envelope = entry.envelope();
  RemoveMark(envelope);
  envelope.set_routed(true);
  envelope.set_destination(absl::StrCat(context_.name, "@", context_.self()));
  context_.deps.pending_sends.Add(std::move(envelope), std::make_shared<Payload>(entry.content.payload()));
  queue.End(entry, admin::MessageReport::FORWARDED);
}

// A node that only sends leaves the map out, so that a move costs an advert only of each node that takes
// part.
void PartitionedApplication::Advertise() {
  std::optional<wire::PartitionAdvert> advert = wire::PartitionAdvert();
  advert->set_application(context_.name);
  if (context_.has_map() && context_.deps.applications.Find(context_.name) != nullptr) {
    *advert->mutable_map() = OwnMap(context_);
    advert->mutable_map()->set_waiting_for(sender_.WaitingFor());
    advert->set_map_id(context_.record.map_id());
    *advert->mutable_holders() = context_.record.holders();
    *advert->mutable_stores() = context_.record.first_stores();
  }
  if (context_.has_map()) {
    AddBypasses(context_, *advert);
  } else if (!survey_.Describe(*advert)) {
    advert.reset();
  }
  std::string encoded = advert ? advert->SerializeAsString() : "";
  if (encoded == advertised_) return;
  advertised_ = std::move(encoded);
  context_.deps.network.SetPartitions(context_.name, std::move(advert));
}

void PartitionedApplication::Step(Wakeup& wakeup) {
  for (Control& control : std::exchange(context_.local_controls, {}))
    OnControl(control, context_.self()).IgnoreError();
  if (!context_.has_map()) survey_.Step(wakeup);
  if (context_.has_map()) flush_.Step(wakeup);
  sender_.Step(wakeup);
  importer_.Step(wakeup);
  sweeper_.Step(wakeup);
  router_.Step(wakeup);
  calls_.Step();
  subscription_check_.Step(wakeup);
  Advertise();
  if (IsLeaving(context_)) wakeup.AtSteady(context_.deps.now.steady + kLeavingCheckInterval);
}

void PartitionedApplication::PrepareCommit() {
  sender_.PrepareCommit();
  if (std::exchange(context_.is_unsaved, false))
    context_.deps.effects.Put(records::Prefix(records::Kind::kPartitions, context_.name), context_.record);
}

}  // namespace waybill::core
