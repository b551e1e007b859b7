#include "view/masking.h"

#include <algorithm>
#include <array>
#include <set>
#include <vector>

#include "waybill/options.pb.h"

namespace waybill::view {
namespace {

namespace pb = google::protobuf;

// These fields of a saga's state and of a fault hold a user's encoded message, whose type is not known here.
constexpr std::array<std::string_view, 7> kEmbeddedPayloadFields{
    "waybill.SagaState.Undo.payload", "waybill.SagaState.Reply.payload", "waybill.wire.Message.payload",
    "waybill.wire.Result.payload",    "waybill.wire.State.value",        "waybill.wire.JournalEntry.payload",
    "waybill.wire.RunReport.reply"};

}  // namespace

bool IsSensitive(const pb::FieldDescriptor& field) {
  return field.options().GetExtension(waybill::field).sensitive();
}

bool IsMasked(const pb::FieldDescriptor& field) {
  return IsSensitive(field) || std::ranges::count(kEmbeddedPayloadFields, field.full_name()) > 0;
}

bool MayHoldSensitive(const pb::Descriptor& type) {
  std::set<const pb::Descriptor*> seen{&type};
  for (std::vector<const pb::Descriptor*> pending{&type}; !pending.empty();) {
    const pb::Descriptor& next = *pending.back();
    pending.pop_back();
    if (next.well_known_type() == pb::Descriptor::WELLKNOWNTYPE_ANY || next.extension_range_count() > 0)
      return true;
    for (int i = 0; i < next.field_count(); ++i) {
      if (IsMasked(*next.field(i))) return true;
      const pb::Descriptor* inner = next.field(i)->message_type();
      if (inner != nullptr && seen.insert(inner).second) pending.push_back(inner);
    }
  }
  return false;
}

}  // namespace waybill::view
