#include "rpc/common/encoding.h"

#include <climits>

#include "absl/strings/str_cat.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/text_format.h"
#include "rpc/wire/topics.h"
#include "waybill/options.pb.h"

namespace waybill::internal {

absl::StatusOr<std::string> EncodePartial(const google::protobuf::MessageLite& message) {
  const size_t size = message.ByteSizeLong();
  if (size > INT_MAX)
    return absl::InvalidArgumentError(absl::StrCat(message.GetTypeName(), " is too large to encode"));
  std::string bytes(size, '\0');
  google::protobuf::io::ArrayOutputStream array(bytes.data(), static_cast<int>(size));
  google::protobuf::io::CodedOutputStream stream(&array);
  stream.SetSerializationDeterministic(true);
  message.SerializeWithCachedSizes(&stream);
  stream.Trim();
  return bytes;
}

absl::StatusOr<std::string> EncodePayload(const google::protobuf::MessageLite& message) {
  if (!message.IsInitialized()) {
    return absl::InvalidArgumentError(
        absl::StrCat(message.GetTypeName(), " lacks required fields: ", message.InitializationErrorString()));
  }
  return EncodePartial(message);
}

std::string EventMethodOf(const google::protobuf::Message& event) {
  return std::string(wire::kEventMethodPrefix) + std::string(event.GetTypeName());
}

namespace {

std::string MarkedFieldOf(const google::protobuf::Message& message, bool (FieldRules::*is_marked)() const) {
  using google::protobuf::FieldDescriptor;
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  const google::protobuf::Reflection& values = *message.GetReflection();
  for (int i = 0; i < type.field_count(); ++i) {
    const FieldDescriptor* key = type.field(i);
    if (key->is_repeated() || !(key->options().GetExtension(waybill::field).*is_marked)()) continue;
    if (key->has_presence() && !values.HasField(message, key)) break;
    if (key->cpp_type() == FieldDescriptor::CPPTYPE_STRING) return values.GetString(message, key);
    std::string number;
    google::protobuf::TextFormat::PrintFieldValueToString(message, key, -1, &number);
    return number;
  }
  return "";
}

}  // namespace

std::string KeyFieldOf(const google::protobuf::Message& message) {
  return MarkedFieldOf(message, &FieldRules::key);
}

std::string TenantFieldOf(const google::protobuf::Message& message) {
  return MarkedFieldOf(message, &FieldRules::tenant);
}

}  // namespace waybill::internal
