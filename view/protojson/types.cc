#include "view/protojson/types.h"

#include "absl/strings/str_cat.h"
#include "codegen/protobuf_version.h"
#include "rpc/wire/names.h"

namespace waybill::view::protojson {
namespace {

namespace pb = google::protobuf;

// A schema brings its own copy of each well-known type, and reflection aborts on a field of the wrong type.
bool HasStandardFields(const pb::Descriptor& type) {
  const pb::Descriptor* standard =
      pb::DescriptorPool::generated_pool()->FindMessageTypeByName(type.full_name());
  if (standard == nullptr || standard->field_count() != type.field_count()) return false;
  for (int i = 0; i < type.field_count(); ++i) {
    const pb::FieldDescriptor& field = *type.field(i);
    const pb::FieldDescriptor& wanted = *standard->field(i);
    if (field.number() != wanted.number() || field.type() != wanted.type() ||
        field.is_repeated() != wanted.is_repeated() || field.is_map() != wanted.is_map()) {
      return false;
    }
  }
  return type.extension_range_count() == 0;
}

Form FormOf(const pb::Descriptor& type) {
  if (type.well_known_type() == pb::Descriptor::WELLKNOWNTYPE_UNSPECIFIED || !HasStandardFields(type))
    return Form::kObject;
  switch (type.well_known_type()) {
    case pb::Descriptor::WELLKNOWNTYPE_ANY:
      return Form::kAny;
    case pb::Descriptor::WELLKNOWNTYPE_VALUE:
      return Form::kValue;
    case pb::Descriptor::WELLKNOWNTYPE_TIMESTAMP:
      return Form::kTimestamp;
    case pb::Descriptor::WELLKNOWNTYPE_DURATION:
      return Form::kDuration;
    case pb::Descriptor::WELLKNOWNTYPE_FIELDMASK:
      return Form::kFieldMask;
    default:
      return Form::kOnlyField;
  }
}

TypeInfo DescribeType(const pb::Descriptor& type) {
  TypeInfo info{.form = FormOf(type), .fields = {}};
  for (int i = 0; i < type.field_count(); ++i) {
    const pb::FieldDescriptor* field = type.field(i);
    const auto [entry, is_new] = info.fields.emplace(field->json_name(), field);
    // In proto2, fooBar and foo_bar may share a JSON name. It goes to the field that has no other name.
    if (!is_new && field->name() == field->json_name()) entry->second = field;
  }
  for (int i = 0; i < type.field_count(); ++i) info.fields.emplace(type.field(i)->name(), type.field(i));
  return info;
}

}  // namespace

const TypeInfo& TypeCache::Get(const pb::Descriptor& type) {
  const auto [entry, is_new] = types_.try_emplace(&type);
  if (is_new) entry->second = DescribeType(type);
  return entry->second;
}

bool IsNullValue(const pb::EnumDescriptor* type) {
  return type != nullptr && type->full_name() == "google.protobuf.NullValue";
}

bool IsClosedEnum(const pb::FieldDescriptor& field) {
#if WAYBILL_OLD_PROTOBUF
  return field.file()->syntax() == pb::FileDescriptor::SYNTAX_PROTO2;
#else
  return field.legacy_enum_field_treated_as_closed();
#endif
}

absl::StatusOr<std::unique_ptr<pb::Message>> NewPackedMessage(const pb::Message& any,
                                                              const std::string& url) {
  const size_t slash = url.rfind('/');
  if (slash == std::string::npos)
    return absl::InvalidArgumentError(R"(needs an "@type" such as "type.googleapis.com/shop.Order")");
  const std::string name = url.substr(slash + 1);
  const pb::Descriptor* type = any.GetDescriptor()->file()->pool()->FindMessageTypeByName(name);
  pb::MessageFactory* factory = any.GetReflection()->GetMessageFactory();
  if (type == nullptr && name.starts_with("google.protobuf.")) {
    type = pb::DescriptorPool::generated_pool()->FindMessageTypeByName(name);
    factory = pb::MessageFactory::generated_factory();
  }
  if (type == nullptr) {
    return absl::InvalidArgumentError(
        absl::StrCat("has the type ", wire::Quoted(name), ", which is not in the schema"));
  }
  return std::unique_ptr<pb::Message>(factory->GetPrototype(type)->New());
}

MapKey KeyOfEntry(const pb::Message& entry) {
  const pb::Reflection& reflection = *entry.GetReflection();
  const pb::FieldDescriptor* key = entry.GetDescriptor()->map_key();
  switch (key->cpp_type()) {
    case pb::FieldDescriptor::CPPTYPE_BOOL:
      return reflection.GetBool(entry, key);
    case pb::FieldDescriptor::CPPTYPE_INT32:
      return int64_t{reflection.GetInt32(entry, key)};
    case pb::FieldDescriptor::CPPTYPE_INT64:
      return reflection.GetInt64(entry, key);
    case pb::FieldDescriptor::CPPTYPE_UINT32:
      return uint64_t{reflection.GetUInt32(entry, key)};
    case pb::FieldDescriptor::CPPTYPE_UINT64:
      return reflection.GetUInt64(entry, key);
    default:
      return reflection.GetString(entry, key);
  }
}

}  // namespace waybill::view::protojson
