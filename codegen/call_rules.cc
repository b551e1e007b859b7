#include "codegen/call_rules.h"

#include "absl/strings/str_cat.h"
#include "codegen/protobuf_version.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/message.h"
#include "waybill/options.pb.h"

namespace waybill::codegen {
namespace {

namespace pb = google::protobuf;

bool IsTextOrInteger(const pb::FieldDescriptor& field) {
  switch (field.cpp_type()) {
    case pb::FieldDescriptor::CPPTYPE_STRING:
    case pb::FieldDescriptor::CPPTYPE_INT32:
    case pb::FieldDescriptor::CPPTYPE_INT64:
    case pb::FieldDescriptor::CPPTYPE_UINT32:
    case pb::FieldDescriptor::CPPTYPE_UINT64:
      return true;
    default:
      return false;
  }
}

absl::Status CheckKeyField(const pb::FieldDescriptor& field) {
  const auto refuse = [&](const std::string& why) {
    return absl::InvalidArgumentError(absl::StrCat("field ", field.full_name(), " cannot be a key: ", why));
  };
  const char* const kRule = "; a key is one string, bytes or integer field";
  if (field.is_repeated())
    return refuse(absl::StrCat("it is ", field.is_map() ? "a map" : "repeated", kRule));
  if (!IsTextOrInteger(field)) return refuse(absl::StrCat("its type is ", field.type_name(), kRule));
#if WAYBILL_OLD_PROTOBUF
  if (field.options().ctype() != pb::FieldOptions::STRING)
    return refuse("its ctype option hides it from C++");
#endif
  if (field.options().GetExtension(waybill::field).sensitive())
    return refuse("it is sensitive, and keys are shown to operators");
  return absl::OkStatus();
}

absl::StatusOr<Delivery> DeliveryOf(const pb::MethodDescriptor& method, bool one_way) {
  DeliveryRule::Value rule = method.options().GetExtension(waybill::method).delivery();
  if (rule == DeliveryRule::DEFAULT) rule = method.service()->options().GetExtension(service).delivery();
  switch (rule) {
    case DeliveryRule::DEFAULT:
      return one_way ? Delivery::kPersistent : Delivery::kDirect;
    case DeliveryRule::PERSISTENT:
      return Delivery::kPersistent;
    case DeliveryRule::TRANSIENT:
      return Delivery::kTransient;
    case DeliveryRule::DIRECT:
      return Delivery::kDirect;
    default:
      return absl::InvalidArgumentError(absl::StrCat("rpc ", method.full_name(), " has delivery rule ", rule,
                                                     ", which this version of Waybill does not know"));
  }
}

}  // namespace

absl::StatusOr<CallRules> CallRulesOf(const pb::MethodDescriptor& method) {
  const bool one_way = method.output_type()->full_name() == "google.protobuf.Empty";
  const absl::StatusOr<Delivery> delivery = DeliveryOf(method, one_way);
  if (!delivery.ok()) return delivery.status();
  const absl::StatusOr<const pb::FieldDescriptor*> key = KeyFieldOf(*method.input_type());
  if (!key.ok()) return key.status();
  return CallRules{.delivery = *delivery, .one_way = one_way, .key_field = *key};
}

absl::StatusOr<const pb::FieldDescriptor*> KeyFieldOf(const pb::Descriptor& message) {
  const pb::FieldDescriptor* key = nullptr;
  for (int i = 0; i < message.field_count(); ++i) {
    const pb::FieldDescriptor& field = *message.field(i);
    if (!field.options().GetExtension(waybill::field).key()) continue;
    if (absl::Status usable = CheckKeyField(field); !usable.ok()) return usable;
    if (key != nullptr) {
      return absl::InvalidArgumentError(absl::StrCat("message ", message.full_name(), " has two keys, ",
                                                     key->name(), " and ", field.name(), "; mark only one"));
    }
    key = &field;
  }
  return key;
}

std::string KeyOf(const pb::Message& request, const CallRules& rules) {
  const pb::FieldDescriptor* key = rules.key_field;
  const pb::Reflection& fields = *request.GetReflection();
  if (key == nullptr || (key->has_presence() && !fields.HasField(request, key))) return "";
  switch (key->cpp_type()) {
    case pb::FieldDescriptor::CPPTYPE_INT32:
      return std::to_string(fields.GetInt32(request, key));
    case pb::FieldDescriptor::CPPTYPE_INT64:
      return std::to_string(fields.GetInt64(request, key));
    case pb::FieldDescriptor::CPPTYPE_UINT32:
      return std::to_string(fields.GetUInt32(request, key));
    case pb::FieldDescriptor::CPPTYPE_UINT64:
      return std::to_string(fields.GetUInt64(request, key));
    default:
      return fields.GetString(request, key);
  }
}

}  // namespace waybill::codegen
