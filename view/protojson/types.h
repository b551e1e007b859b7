// What the parser and the printer both need to know about message types.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>

#include "absl/status/statusor.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/message.h"

namespace waybill::view::protojson {

// Protocol Buffers refuses to decode messages that are nested deeper. A map's entry counts as a level.
inline constexpr int kMaxMessageDepth = 100;

// Keys of one map all have the same alternative, and sort as deterministic encoding sorts them.
using MapKey = std::variant<bool, int64_t, uint64_t, std::string>;

// The JSON form of a message type.
enum class Form : uint8_t {
  kObject,
  // The form of the type's only field: the wrappers, Struct and ListValue.
  kOnlyField,
  kAny,
  kValue,
  kTimestamp,
  kDuration,
  kFieldMask,
};

struct TypeInfo {
  Form form = Form::kObject;
  // Each field under its .proto name and its JSON name. If the two collide, the JSON name wins.
  std::map<std::string_view, const google::protobuf::FieldDescriptor*> fields;
};

// Computes each type's TypeInfo once. Not thread-safe.
class TypeCache {
 public:
  const TypeInfo& Get(const google::protobuf::Descriptor& type);

 private:
  std::map<const google::protobuf::Descriptor*, TypeInfo> types_;
};

bool IsNullValue(const google::protobuf::EnumDescriptor* type);

// Whether the enum field can hold only the numbers that its enum declares, as in proto2.
bool IsClosedEnum(const google::protobuf::FieldDescriptor& field);

// Returns an empty message of the type that `url` names, from the schema of `any` or the well-known types.
absl::StatusOr<std::unique_ptr<google::protobuf::Message>> NewPackedMessage(
    const google::protobuf::Message& any, const std::string& url);

MapKey KeyOfEntry(const google::protobuf::Message& entry);

}  // namespace waybill::view::protojson
