#include "broker/core/partitions/partitioned_application.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/partitions/partition_map.h"
#include "broker/core/partitions/partition_marks.h"
#include "broker/storage/records/keys.h"

namespace waybill::core {
namespace {

storage::PartitionedApplication SavedPartitions(const records::StartupState& saved, const std::string& name) {
  storage::PartitionedApplication record;
  if (const auto found = saved.partitions.find(name); found != saved.partitions.end())
    record.ParseFromString(found->second);
  return record;
}

}  // namespace

PartitionedApplication::PartitionedApplication(const PartitionDeps& deps, const std::string& name,
                                               const PartitionCalls::Handler& call_handler,
                                               const records::StartupState& saved)
    : Task(deps.scheduler),
      context_{deps, name, *this, SavedPartitions(saved, name)},
      router_(context_, saved),
      calls_(context_, call_handler) {
  if (!saved.partitions.contains(name)) context_.MarkUnsaved();
}

void PartitionedApplication::SetDeclared(const admin::ApplicationSettings* declared) {
  context_.declared = declared == nullptr ? std::nullopt : std::optional(*declared);
  survey_.OnSettingsChanged();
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
  if (!context_.has_map()) Schedule();
}

admin::PartitionMap PartitionedApplication::Describe() const {
  admin::PartitionMap map = FullMap(context_);
  if (!context_.has_map()) map.set_waiting_for(survey_.WaitingFor());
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

void PartitionedApplication::OnControl(Control& control, const std::string& from) {
  if (!context_.has_map()) {
    if (control.has_list_keys()) survey_.OnListKeys(control, from);
    if (control.has_keys()) survey_.OnKeys(control, from);
    return;
  }
  if (std::cmp_greater_equal(control.partition(), context_.count())) return;
  switch (control.kind_case()) {
    case Control::kMarker:
      return router_.OnMarker(control);
    case Control::kMarkerArrived:
      return router_.OnMarkerArrived(control, from);
    case Control::kMove:
      return sender_.OnMove(control);
    case Control::kReady:
      return sender_.OnReady(control, from);
    case Control::kOffer:
      return receiver_.OnOffer(control, from);
    case Control::kSync:
      return receiver_.OnSync(control, from);
    case Control::kPart:
      return receiver_.OnPart(control, from);
    case Control::kAbort:
      return receiver_.OnAbort(control, from);
    case Control::kPause:
      return context_.application().queue().SetPaused(control.pause());
    default:
      return;
  }
}

bool PartitionedApplication::MayRun(const wire::Message& envelope) const {
  const std::optional<uint32_t> number = PartitionOf(envelope, std::max(context_.count(), 1));
  if (!number || !context_.has_map()) return !number;
  const storage::Partition::Role role = context_.partition(*number).role();
  return role == storage::Partition::ACTIVE || role == storage::Partition::IMPORTING;
}

void PartitionedApplication::Divert(Entry& entry) {
  constexpr Millis kPause = 500;
  Queue& queue = context_.application().queue();
  if (!context_.has_map())
    return queue.Defer(entry, kPause, "the application's nodes to agree on its partitions");
  const uint32_t number = *PartitionOf(entry.envelope(), context_.count());
  if (const storage::Partition& partition = context_.partition(number);
      partition.role() != storage::Partition::NONE || partition.owed())
    return queue.Defer(entry, kPause, "the move of " + context_.Describe(number));

  // No move has taken it along: it was an unseen dead letter, or this node's store is from a backup.
  queue.Take(entry);
  wire::Message envelope = entry.envelope();
  envelope.set_routed(true);
  envelope.set_destination(absl::StrCat(context_.name, "@", context_.self()));
  context_.deps.pending_sends.Add(std::move(envelope), std::make_shared<Payload>(entry.content.payload()));
  queue.End(entry, admin::MessageReport::FORWARDED);
}

// A node that only sends says nothing, so that a move costs an advert only of each node that takes part.
void PartitionedApplication::Advertise() {
  std::optional<wire::PartitionAdvert> advert = wire::PartitionAdvert();
  advert->set_application(context_.name);
  if (context_.has_map() && context_.deps.applications.Find(context_.name) != nullptr) {
    *advert->mutable_map() = OwnMap(context_);
    advert->set_map_id(context_.record.map_id());
    *advert->mutable_holders() = context_.record.holders();
  } else if (context_.has_map() || !survey_.Describe(*advert)) {
    advert.reset();
  }
  std::string encoded = advert ? advert->SerializeAsString() : "";
  if (encoded == advertised_) return;
  advertised_ = std::move(encoded);
  context_.deps.network.SetPartitions(context_.name, std::move(advert));
}

void PartitionedApplication::Step(Wakeup& wakeup) {
  for (Control& control : std::exchange(context_.local_controls, {})) OnControl(control, context_.self());
  if (!context_.has_map()) survey_.Step(wakeup);
  sender_.Step(wakeup);
  importer_.Step(wakeup);
  sweeper_.Step(wakeup);
  router_.Step(wakeup);
  calls_.Step();
  Advertise();
}

void PartitionedApplication::PrepareCommit() {
  if (std::exchange(context_.is_unsaved, false))
    context_.deps.effects.Put(records::Prefix(records::Kind::kPartitions, context_.name), context_.record);
}

}  // namespace waybill::core
