#include "broker/core/partitions/partition_context.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "broker/core/partitions/partition_marks.h"
#include "broker/core/queue/queue_id.h"
#include "broker/storage/records/encoded_message.h"
#include "rpc/wire/names.h"
#include "rpc/wire/topics.h"

namespace waybill::core {
namespace {

// The others go to the broker's own address, so that a full application does not hold them up.
bool KeepsOrderWithMessages(const Control& control) {
  return control.has_marker() || control.has_offer() || control.has_sync() || control.has_part() ||
         control.has_abort() || control.has_flush() ||
         (control.has_handed_over() && !AnnouncesLastPart(control));
}

}  // namespace

// The names become parts of the names of queues.
bool ParseControl(const wire::Message& envelope, const std::string& payload, Control& control) {
  if (envelope.source() != wire::kBrokerName || !control.ParseFromString(payload)) return false;
  const std::string& node = control.has_marker() ? control.marker().origin()
                            : control.has_move() ? control.move().to()
                                                 : envelope.id().node();
  return wire::CheckName("node", node).ok();
}

bool PartitionContext::Lists(const std::string& node) const {
  return declared && std::ranges::count(declared->nodes(), node) > 0;
}

bool PartitionContext::IsLeaf(const std::string& node) const {
  const auto names_it = [&](const wire::Profile::Link& link) { return link.leaf() && link.node() == node; };
  return deps.network.config().IsLeaf(node) ||
         std::ranges::any_of(deps.network.adverts().profiles(), [&](const auto& profile) {
           return !deps.network.config().IsLeaf(profile.first) &&
                  std::ranges::any_of(profile.second.links(), names_it);
         });
}

const wire::PartitionAdvert* PartitionContext::AdvertOf(const std::string& node) const {
  const auto& profiles = deps.network.adverts().profiles();
  const auto profile = profiles.find(node);
  if (profile == profiles.end()) return nullptr;
  const auto& adverts = profile->second.partitions();
  const auto found = std::ranges::find(adverts, name, &wire::PartitionAdvert::application);
  return found == adverts.end() ? nullptr : &*found;
}

void PartitionContext::OnChanged() {
  MarkUnsaved();
  owner.Schedule();
}

void PartitionContext::MarkUnsaved() {
  is_unsaved = true;
  owner.SchedulePrepareCommit();
}

Control PartitionContext::NewControl(uint32_t number, uint64_t transfer) const {
  Control control;
  control.set_application(name);
  control.set_partition(number);
  control.set_transfer(transfer);
  return control;
}

void PartitionContext::Send(const std::string& node, const Control& control) {
  if (node == self()) {
    local_controls.push_back(control);
    return owner.Schedule();
  }
  const std::string to = KeepsOrderWithMessages(control) ? name : wire::kBrokerName;
  wire::Message message;
  *message.mutable_id() = deps.pending_sends.NextId();
  message.set_source(wire::kBrokerName);
  message.set_destination(absl::StrCat(to, "@", node));
  message.set_routed(true);
  message.set_accepted_at_ms(deps.now.wall);
  message.set_method(kPartitionControlMethod);
  // A node of release 0.1 on the way keeps the order only of messages with keys.
  message.set_key(kPartitionControlMethod);
  message.mutable_partition()->set_control(true);
  message.set_payload(control.SerializeAsString());
  Payload payload(records::TakePayload(message));
  deps.transits.Open(QueueId::ForKeyed(to, node))
      .Push(deps.queues.payloads.Attach(std::move(message), payload));
}

bool PartitionContext::DrainHandlers(std::optional<uint32_t> number) const {
  const int partitions = std::max(count(), 1);
  const auto matches = [&](std::optional<uint32_t> own) { return own && (!number || own == number); };
  Application& host = application();
  const bool has_calls = host.direct().EndStreams(
      [&](const std::string& key) { return matches(PartitionOfKey(key, partitions)); },
      absl::UnavailableError("the partition of the call's key is moving to another node; call again"));
  return !has_calls && std::ranges::none_of(host.queue().entries().all(), [&](const auto& entry) {
    return entry.second->phase == Entry::Phase::kTaken &&
           matches(PartitionOf(entry.second->envelope(), partitions));
  });
}

void PartitionContext::Localize(wire::Message& message) const {
  RemoveMark(message);
  message.set_destination(absl::StrCat(name, "@", self()));
  // A run finds its timer by an id that has the run's present node.
  if (message.has_run() && message.run().run() == message.id().stream())
    message.mutable_id()->set_node(self());
}

void PartitionContext::OnLeaving(const wire::Message& message, const std::string& node) const {
  if (message.interest() != wire::ONE_WAY) deps.results.MarkPending(message, node);
}

std::string PartitionContext::Describe(uint32_t number) const {
  return absl::StrCat("partition ", number, " of application \"", name, "\"");
}

}  // namespace waybill::core
