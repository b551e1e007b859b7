#include "broker/core/partitions/partition_marks.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/common/digest.h"
#include "rpc/wire/topics.h"
#include "waybill/partition.pb.h"

namespace waybill::core {

// FNV's low bits repeat with the key's last character, and its high bits hardly move with it.
uint32_t PartitionOfKey(std::string_view key, int partitions) {
  const uint64_t hash = Digest({key});
  const uint64_t mixed = ((hash ^ (hash >> 32)) * 0x9e3779b97f4a7c15) >> 32;
  return static_cast<uint32_t>(mixed % static_cast<uint64_t>(partitions));
}

uint32_t PartitionOfRequest(uint64_t stream, uint64_t number, int partitions) {
  return PartitionOfKey(absl::StrCat(stream, ".", number), partitions);
}

std::optional<uint32_t> PartitionOf(const wire::Message& message, int partitions) {
  if (message.partition().control()) return std::nullopt;
  for (const std::string* key : {&message.key(), &message.run().key(), &message.undo().request_key()}) {
    if (!key->empty()) return PartitionOfKey(*key, partitions);
  }
  if (!message.undoable() && !message.has_undo()) return std::nullopt;
  const wire::Id& request = message.has_undo() ? message.undo().request() : message.id();
  return PartitionOfRequest(request.stream(), request.number(), partitions);
}

void AddMark(wire::Message& message) {
  if (message.has_partition()) return;
  wire::PartitionMark& mark = *message.mutable_partition();
  mark.set_priority(message.priority());
  mark.set_tenant(message.tenant());
  mark.set_tenant_weight(message.tenant_weight());
  message.clear_priority();
  message.clear_tenant();
  message.clear_tenant_weight();
  message.set_routed(true);
}

void MoveDueTimeIntoMark(wire::Message& message, Millis now) {
  if (message.due_at_ms() <= now) return;
  message.mutable_partition()->set_due_at_ms(message.due_at_ms());
  message.clear_due_at_ms();
}

void RemoveMark(wire::Message& message) {
  if (!message.has_partition()) return;
  const wire::PartitionMark& mark = message.partition();
  message.set_priority(mark.priority());
  message.set_tenant(mark.tenant());
  message.set_tenant_weight(mark.tenant_weight());
  if (mark.due_at_ms() != 0) message.set_due_at_ms(mark.due_at_ms());
  message.clear_partition();
}

bool LeafMaySend(const wire::Message& message) {
  storage::PartitionControl control;
  return control.ParseFromString(message.payload()) &&
         (control.has_flush() || (control.has_marker() && control.marker().origin() == message.id().node()));
}

void UnwrapRelayedUndo(wire::Message& message, const std::string& node) {
  if (message.partition().relay_to().empty() ||
      message.destination() != absl::StrCat(wire::kBrokerName, "@", node))
    return;
  message.set_destination(message.partition().relay_to());
  message.clear_routed();
  RemoveMark(message);
}

}  // namespace waybill::core
