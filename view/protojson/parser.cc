#include "view/protojson/parser.h"

#include <set>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "google/protobuf/struct.pb.h"
#include "google/protobuf/unknown_field_set.h"
#include "rpc/common/encoding.h"
#include "rpc/wire/names.h"
#include "view/masking.h"
#include "view/protojson/scalars.h"
#include "view/protojson/types.h"
#include "view/protojson/well_known.h"
#include "view/text.h"

namespace waybill::view::protojson {
namespace {

namespace pb = google::protobuf;
using Field = pb::FieldDescriptor;
using Kind = JsonValue::Kind;

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// Returns the text of a number or a string. Any other value gives a text that is no number.
std::string_view NumberText(const JsonValue& json) {
  return json.kind == Kind::kNumber || json.kind == Kind::kText ? json.text : std::string_view();
}

absl::StatusOr<bool> ParseBool(const JsonValue& json) {
  if (json.kind != Kind::kFlag) return Invalid("must be true or false");
  return json.text == "true";
}

absl::StatusOr<std::string> ParseString(const JsonValue& json, const Field& field) {
  if (json.kind != Kind::kText) return Invalid("must be a string");
  return field.type() == Field::TYPE_BYTES ? ParseBase64(json.text) : json.text;
}

// Without an exact match, letter case is ignored and '-' stands for '_', if only one number then matches.
std::optional<int> FindEnumNumber(const pb::EnumDescriptor& type, const std::string& name) {
  if (const pb::EnumValueDescriptor* exact = type.FindValueByName(name)) return exact->number();
  const std::string loose = absl::StrReplaceAll(name, {{"-", "_"}});
  std::set<int> numbers;
  for (int i = 0; i < type.value_count(); ++i) {
    if (absl::EqualsIgnoreCase(type.value(i)->name(), loose)) numbers.insert(type.value(i)->number());
  }
  return numbers.size() == 1 ? std::optional(*numbers.begin()) : std::nullopt;
}

absl::StatusOr<int> ParseEnum(const JsonValue& json, const Field& field) {
  const pb::EnumDescriptor& type = *field.enum_type();
  if (json.kind == Kind::kNull && IsNullValue(&type)) return 0;
  if (json.kind == Kind::kText) {
    if (const std::optional<int> named = FindEnumNumber(type, json.text)) return *named;
  }
  const absl::StatusOr<int32_t> number = ParseInteger<int32_t>(NumberText(json));
  if (number.ok() && (!IsClosedEnum(field) || type.FindValueByNumber(*number) != nullptr)) return *number;
  std::vector<std::string> names;
  names.reserve(type.value_count());
  for (int i = 0; i < type.value_count(); ++i) names.emplace_back(type.value(i)->name());
  return Invalid("must be a value of ", type.full_name(), NameHint(json.text, names));
}

// Sets a singular field, or appends to a repeated one.
absl::Status ParseScalar(const JsonValue& json, const Field& field, pb::Message& message) {
  using R = pb::Reflection;
  const auto store = [&]<typename T>(absl::StatusOr<T> value,
                                     void (R::*set)(pb::Message*, const Field*, T) const,
                                     void (R::*add)(pb::Message*, const Field*, T) const) {
    if (!value.ok()) return value.status();
    (message.GetReflection()->*(field.is_repeated() ? add : set))(&message, &field, *std::move(value));
    return absl::OkStatus();
  };
  switch (field.cpp_type()) {
    case Field::CPPTYPE_INT32:
      return store(ParseInteger<int32_t>(NumberText(json)), &R::SetInt32, &R::AddInt32);
    case Field::CPPTYPE_INT64:
      return store(ParseInteger<int64_t>(NumberText(json)), &R::SetInt64, &R::AddInt64);
    case Field::CPPTYPE_UINT32:
      return store(ParseInteger<uint32_t>(NumberText(json)), &R::SetUInt32, &R::AddUInt32);
    case Field::CPPTYPE_UINT64:
      return store(ParseInteger<uint64_t>(NumberText(json)), &R::SetUInt64, &R::AddUInt64);
    case Field::CPPTYPE_FLOAT:
      return store(ParseFloat<float>(NumberText(json)), &R::SetFloat, &R::AddFloat);
    case Field::CPPTYPE_DOUBLE:
      return store(ParseFloat<double>(NumberText(json)), &R::SetDouble, &R::AddDouble);
    case Field::CPPTYPE_BOOL:
      return store(ParseBool(json), &R::SetBool, &R::AddBool);
    case Field::CPPTYPE_ENUM:
      return store(ParseEnum(json, field), &R::SetEnumValue, &R::AddEnumValue);
    default:
      return store(ParseString(json, field), &R::SetString, &R::AddString);
  }
}

absl::Status ParseMapKey(const std::string& key, pb::Message& entry) {
  const Field& field = *entry.GetDescriptor()->map_key();
  const bool is_bool = field.type() == Field::TYPE_BOOL && (key == "true" || key == "false");
  const absl::Status parsed =
      ParseScalar({.kind = is_bool ? Kind::kFlag : Kind::kText, .text = key}, field, entry);
  return parsed.ok() ? parsed : Invalid("has a key that ", parsed.message());
}

absl::Status StoreSecondsAndNanos(const absl::StatusOr<SecondsAndNanos>& value, pb::Message& message) {
  if (!value.ok()) return value.status();
  message.GetReflection()->SetInt64(&message, message.GetDescriptor()->field(0), value->seconds);
  message.GetReflection()->SetInt32(&message, message.GetDescriptor()->field(1), value->nanos);
  return absl::OkStatus();
}

absl::Status ParseStringForm(const JsonValue& json, Form form, pb::Message& message) {
  if (json.kind != Kind::kText) return Invalid("must be a string, as every ", message.GetTypeName(), " is");
  if (form == Form::kTimestamp) return StoreSecondsAndNanos(ParseTimestamp(json.text), message);
  if (form == Form::kDuration) return StoreSecondsAndNanos(ParseDuration(json.text), message);
  const absl::StatusOr<std::vector<std::string>> paths = ParseFieldMask(json.text);
  if (!paths.ok()) return paths.status();
  for (const std::string& path : *paths)
    message.GetReflection()->AddString(&message, message.GetDescriptor()->field(0), path);
  return absl::OkStatus();
}

// Returns the number of the field of google.protobuf.Value that holds this kind of JSON.
int ValueFieldNumber(Kind kind) {
  switch (kind) {
    case Kind::kNull:
      return pb::Value::kNullValueFieldNumber;
    case Kind::kFlag:
      return pb::Value::kBoolValueFieldNumber;
    case Kind::kNumber:
      return pb::Value::kNumberValueFieldNumber;
    case Kind::kText:
      return pb::Value::kStringValueFieldNumber;
    case Kind::kList:
      return pb::Value::kListValueFieldNumber;
    default:
      return pb::Value::kStructValueFieldNumber;
  }
}

// For these types null is a value. For every other it means that the field is not set.
bool HoldsNull(const Field& field) {
  if (field.is_repeated()) return false;
  const pb::Descriptor* type = field.message_type();
  return type != nullptr ? type->well_known_type() == pb::Descriptor::WELLKNOWNTYPE_VALUE
                         : IsNullValue(field.enum_type());
}

absl::Status UnknownFieldError(const pb::Descriptor& type, const std::string& name) {
  std::vector<std::string> known;
  known.reserve(type.field_count());
  for (int i = 0; i < type.field_count(); ++i) known.emplace_back(type.field(i)->name());
  return Invalid("has no field ", wire::Quoted(name), " in ", type.full_name(), NameHint(name, known));
}

absl::Status CheckOneofIsUnset(const pb::Message& message, const Field& field) {
  const pb::OneofDescriptor* oneof = field.real_containing_oneof();
  const Field* other = oneof ? message.GetReflection()->GetOneofFieldDescriptor(message, oneof) : nullptr;
  if (other == nullptr) return absl::OkStatus();
  return Invalid("cannot be given with ", other->name(), ", since both are in the oneof ", oneof->name());
}

absl::Status CheckRequiredFields(const pb::Message& message) {
  const pb::Descriptor& type = *message.GetDescriptor();
  for (int i = 0; i < type.field_count(); ++i) {
    if (type.field(i)->is_required() && !message.GetReflection()->HasField(message, type.field(i)))
      return Invalid("lacks the required field ", type.field(i)->name());
  }
  return absl::OkStatus();
}

absl::Status ParseUnknownFields(const JsonValue& json, pb::Message& message) {
  const JsonValue* text = json.Find("base64");
  const absl::StatusOr<std::string> bytes = text == nullptr ? Invalid("") : ParseBase64(text->text);
  if (bytes.ok() && message.GetReflection()->MutableUnknownFields(&message)->ParseFromString(*bytes))
    return absl::OkStatus();
  return Invalid("has @unknown_fields that cannot be read");
}

// Each method stops at the first error and leaves `path_` at its place.
class Parser {
 public:
  explicit Parser(bool takes_unknown_fields) : takes_unknown_fields_(takes_unknown_fields) {}

  absl::Status Run(const JsonValue& json, pb::Message& message) {
    const absl::Status status = ParseMessage(json, message, 0);
    return status.ok() ? status : Invalid(PathText(), " ", status.message());
  }

 private:
  // One step from a value into a part of it: a field, a map's key, or else an index in an array.
  struct Step {
    const Field* field = nullptr;
    const std::string* key = nullptr;
    size_t index = 0;
  };

  template <typename Function>
  absl::Status At(Step step, Function parse) {
    path_.push_back(step);
    absl::Status status = parse();
    if (status.ok()) path_.pop_back();
    return status;
  }

  // Returns text such as `lines[2].prices["EUR"]`. Keys inside a sensitive field are masked.
  std::string PathText() const {
    std::string text;
    bool masked = false;
    for (const Step& step : path_) {
      if (step.field != nullptr) {
        masked = masked || IsMasked(*step.field);
        absl::StrAppend(&text, text.empty() ? "" : ".", step.field->name());
      } else if (step.key != nullptr) {
        absl::StrAppend(&text, "[", masked ? "***" : wire::Quoted(*step.key), "]");
      } else {
        absl::StrAppend(&text, "[", step.index, "]");
      }
    }
    return text.empty() ? "it" : text;
  }

  absl::Status ParseMessage(const JsonValue& json, pb::Message& message, int depth) {
    if (depth > kMaxMessageDepth) return DepthError();
    switch (const Form form = types_.Get(*message.GetDescriptor()).form) {
      case Form::kObject:
        return ParseObject(json, message, depth);
      case Form::kOnlyField:
        return ParseField(json, *message.GetDescriptor()->field(0), message, depth);
      case Form::kAny:
        return ParseAny(json, message, depth);
      case Form::kValue:
        return ParseValue(json, message, depth);
      default:
        return ParseStringForm(json, form, message);
    }
  }

  static absl::Status DepthError() {
    return Invalid("is nested more than ", kMaxMessageDepth, " messages deep");
  }

  // `type_member` is the "@type" of an enclosing Any, which is no field.
  absl::Status ParseObject(const JsonValue& json, pb::Message& message, int depth,
                           const JsonValue* type_member = nullptr) {
    if (json.kind != Kind::kObject) return Invalid("must be an object");
    std::set<const Field*> given;
    for (const JsonValue& member : json.items) {
      if (&member == type_member) continue;
      if (takes_unknown_fields_ && member.name == "@unknown_fields") {
        if (absl::Status read = ParseUnknownFields(member, message); !read.ok()) return read;
        continue;
      }
      const Field* field = FindField(*message.GetDescriptor(), member.name);
      if (field == nullptr) return UnknownFieldError(*message.GetDescriptor(), member.name);
      absl::Status status = At({.field = field}, [&] {
        if (!given.insert(field).second) return Invalid("is given twice, also as ", field->json_name());
        if (member.kind == Kind::kNull && !HoldsNull(*field)) return absl::OkStatus();
        if (absl::Status unset = CheckOneofIsUnset(message, *field); !unset.ok()) return unset;
        return ParseField(member, *field, message, depth);
      });
      if (!status.ok()) return status;
    }
    return CheckRequiredFields(message);
  }

  const Field* FindField(const pb::Descriptor& type, const std::string& name) {
    const auto& fields = types_.Get(type).fields;
    if (const auto found = fields.find(name); found != fields.end()) return found->second;
    if (!name.starts_with('[') || !name.ends_with(']')) return nullptr;
    return type.file()->pool()->FindExtensionByPrintableName(&type, name.substr(1, name.size() - 2));
  }

  absl::Status ParseField(const JsonValue& json, const Field& field, pb::Message& message, int depth) {
    if (field.is_map()) return ParseMap(json, field, message, depth);
    if (!field.is_repeated()) return ParseElement(json, field, message, depth);
    if (json.kind != Kind::kList) return Invalid("must be an array");
    for (size_t i = 0; i < json.items.size(); ++i) {
      absl::Status status =
          At({.index = i}, [&] { return ParseElement(json.items[i], field, message, depth); });
      if (!status.ok()) return status;
    }
    return absl::OkStatus();
  }

  absl::Status ParseElement(const JsonValue& json, const Field& field, pb::Message& message, int depth) {
    if (field.message_type() == nullptr) return ParseScalar(json, field, message);
    const pb::Reflection& reflection = *message.GetReflection();
    pb::Message* element = field.is_repeated() ? reflection.AddMessage(&message, &field)
                                               : reflection.MutableMessage(&message, &field);
    return ParseMessage(json, *element, depth + 1);
  }

  absl::Status ParseMap(const JsonValue& json, const Field& field, pb::Message& message, int depth) {
    if (json.kind != Kind::kObject) return Invalid("must be an object");
    if (!json.items.empty() && depth + 1 > kMaxMessageDepth) return DepthError();
    const pb::Reflection& reflection = *message.GetReflection();
    const pb::Message& prototype = *reflection.GetMessageFactory()->GetPrototype(field.message_type());
    std::map<MapKey, std::unique_ptr<pb::Message>> entries;
    for (const JsonValue& member : json.items) {
      absl::Status status = At({.key = &member.name}, [&] {
        std::unique_ptr<pb::Message> entry(prototype.New());
        if (absl::Status key = ParseMapKey(member.name, *entry); !key.ok()) return key;
        std::unique_ptr<pb::Message>& slot = entries[KeyOfEntry(*entry)];
        if (slot != nullptr) return Invalid("is given twice, in two spellings");
        slot = std::move(entry);
        return ParseElement(member, *field.message_type()->map_value(), *slot, depth + 1);
      });
      if (!status.ok()) return status;
    }
    for (auto& [key, entry] : entries) reflection.AddAllocatedMessage(&message, &field, entry.release());
    return absl::OkStatus();
  }

  absl::Status ParseValue(const JsonValue& json, pb::Message& value, int depth) {
    const Field& field = *value.GetDescriptor()->FindFieldByNumber(ValueFieldNumber(json.kind));
    absl::Status status = ParseElement(json, field, value, depth);
    if (status.ok() && json.kind == Kind::kNumber &&
        IsRoundedInteger(json.text, value.GetReflection()->GetDouble(value, &field))) {
      return Invalid("is an integer that a google.protobuf.Value would round; give it as a string");
    }
    return status;
  }

  absl::Status ParseAny(const JsonValue& json, pb::Message& any, int depth) {
    if (json.kind != Kind::kObject) return Invalid("must be an object");
    if (json.items.empty()) return absl::OkStatus();
    const JsonValue* url = json.Find("@type");
    const absl::StatusOr<std::unique_ptr<pb::Message>> packed = NewPackedMessage(any, url ? url->text : "");
    if (!packed.ok()) return packed.status();
    if (absl::Status parsed = ParsePacked(json, **packed, depth + 1); !parsed.ok()) return parsed;
    absl::StatusOr<std::string> bytes = internal::EncodePayload(**packed);
    if (!bytes.ok()) return bytes.status();
    any.GetReflection()->SetString(&any, any.GetDescriptor()->field(0), url->text);
    any.GetReflection()->SetString(&any, any.GetDescriptor()->field(1), *std::move(bytes));
    return absl::OkStatus();
  }

  absl::Status ParsePacked(const JsonValue& json, pb::Message& packed, int depth) {
    if (depth > kMaxMessageDepth) return DepthError();
    const JsonValue* value = json.items.size() == 2 ? json.Find("value") : nullptr;
    // Some libraries write an Empty as they write the other well-known types.
    const bool is_wrapped_empty = value != nullptr && packed.GetTypeName() == "google.protobuf.Empty";
    if (types_.Get(*packed.GetDescriptor()).form == Form::kObject && !is_wrapped_empty)
      return ParseObject(json, packed, depth, json.Find("@type"));
    if (value == nullptr)
      return Invalid("holds a ", packed.GetTypeName(), R"(, and so must have just "@type" and "value")");
    return ParseMessage(*value, packed, depth);
  }

  const bool takes_unknown_fields_;
  TypeCache types_;
  std::vector<Step> path_;
};

}  // namespace

absl::Status Parse(const JsonValue& json, pb::Message& message) {
  return Parser(/*takes_unknown_fields=*/false).Run(json, message);
}

absl::Status ParseWithUnknownFields(const JsonValue& json, pb::Message& message) {
  return Parser(/*takes_unknown_fields=*/true).Run(json, message);
}

}  // namespace waybill::view::protojson
