#include "view/masking.h"

#include <algorithm>
#include <array>
#include <set>
#include <vector>

#include "view/json_value.h"
#include "waybill/options.pb.h"

namespace waybill::view {
namespace {

namespace pb = google::protobuf;

// Waybill's own fields that hold an encoded message of a user's, in a saga's state and in a fault.
constexpr std::array<std::string_view, 5> kCarriers{
    "waybill.SagaState.Undo.payload", "waybill.SagaState.Reply.payload", "waybill.wire.Message.payload",
    "waybill.wire.Result.payload", "waybill.wire.State.value"};

bool IsMasked(const pb::FieldDescriptor& field) {
  return IsSensitive(field) || std::ranges::count(kCarriers, field.full_name()) > 0;
}

bool IsAny(const pb::Descriptor& type) { return type.well_known_type() == pb::Descriptor::WELLKNOWNTYPE_ANY; }

void Blot(JsonValue& value) {
  value.kind = JsonValue::Kind::kText;
  value.text = "***";
  value.items.clear();
}

void MaskMessage(const pb::Descriptor& type, JsonValue& value);

void MaskMember(const pb::Descriptor& type, JsonValue& member) {
  const pb::FieldDescriptor* field = type.FindFieldByName(member.name);
  if (field == nullptr || IsMasked(*field)) return Blot(member);
  const pb::Descriptor* inner =
      (field->is_map() ? field->message_type()->map_value() : field)->message_type();
  if (inner == nullptr) return;
  if (!field->is_repeated()) return MaskMessage(*inner, member);
  for (JsonValue& item : member.items) MaskMessage(*inner, item);
}

// Its JSON is that of the packed message with "@type" added, or for a well-known type has that as "value".
void MaskAny(const pb::DescriptorPool& pool, JsonValue& any) {
  const JsonValue* url = any.Find("@type");
  const pb::Descriptor* packed =
      url == nullptr ? nullptr : pool.FindMessageTypeByName(url->text.substr(url->text.rfind('/') + 1));
  for (JsonValue& member : any.items) {
    if (&member == url) continue;
    if (packed == nullptr) {
      Blot(member);
    } else if (packed->well_known_type() == pb::Descriptor::WELLKNOWNTYPE_UNSPECIFIED) {
      MaskMember(*packed, member);
    } else {
      MaskMessage(*packed, member);
    }
  }
}

void MaskMessage(const pb::Descriptor& type, JsonValue& value) {
  if (IsAny(type)) return MaskAny(*type.file()->pool(), value);
  if (type.well_known_type() != pb::Descriptor::WELLKNOWNTYPE_UNSPECIFIED) return;
  for (JsonValue& member : value.items) MaskMember(type, member);
}

}  // namespace

bool IsSensitive(const pb::FieldDescriptor& field) {
  return field.options().GetExtension(waybill::field).sensitive();
}

bool MayHoldSensitive(const pb::Descriptor& type) {
  std::set<const pb::Descriptor*> met{&type};
  for (std::vector<const pb::Descriptor*> unread{&type}; !unread.empty();) {
    const pb::Descriptor& next = *unread.back();
    unread.pop_back();
    if (IsAny(next) || next.extension_range_count() > 0) return true;
    for (int i = 0; i < next.field_count(); ++i) {
      if (IsMasked(*next.field(i))) return true;
      const pb::Descriptor* inner = next.field(i)->message_type();
      if (inner != nullptr && met.insert(inner).second) unread.push_back(inner);
    }
  }
  return false;
}

std::optional<std::string> MaskSensitive(const pb::Descriptor& type, const std::string& json) {
  absl::StatusOr<JsonValue> value = JsonValue::Parse(json);
  if (!value.ok()) return std::nullopt;
  MaskMessage(type, *value);
  return value->ToString();
}

}  // namespace waybill::view
