#include "view/protojson/printer.h"

#include <cmath>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "google/protobuf/unknown_field_set.h"
#include "view/json_value.h"
#include "view/protojson/scalars.h"
#include "view/protojson/types.h"
#include "view/protojson/well_known.h"
#include "view/text.h"

namespace waybill::view::protojson {
namespace {

namespace pb = google::protobuf;
using Field = pb::FieldDescriptor;

constexpr char kMask[] = R"("***")";

// One value in a message: a singular field, or the element at `index` of a repeated one.
struct Element {
  const pb::Message& message;
  const Field& field;
  int index = 0;

  template <typename T>
  T Get(T (pb::Reflection::*singular)(const pb::Message&, const Field*) const,
        T (pb::Reflection::*repeated)(const pb::Message&, const Field*, int) const) const {
    const pb::Reflection& reflection = *message.GetReflection();
    return field.is_repeated() ? (reflection.*repeated)(message, &field, index)
                               : (reflection.*singular)(message, &field);
  }
};

absl::StatusOr<std::string> StringJson(const absl::StatusOr<std::string>& text) {
  if (!text.ok()) return text.status();
  if (!IsUtf8(*text)) return absl::InvalidArgumentError("a string is not UTF-8");
  return JsonString(*text);
}

std::string BytesJson(const std::string& bytes) {
  return absl::StrCat("\"", absl::Base64Escape(bytes), "\"");
}

absl::StatusOr<std::string> EnumJson(const pb::EnumDescriptor& type, int number) {
  if (IsNullValue(&type)) {
    if (number != 0) return absl::InvalidArgumentError("a NullValue is not null");
    return "null";
  }
  const pb::EnumValueDescriptor* value = type.FindValueByNumber(number);
  return value == nullptr ? absl::StrCat(number) : JsonString(value->name());
}

absl::StatusOr<std::string> ScalarJson(const Element& element) {
  using R = pb::Reflection;
  switch (element.field.cpp_type()) {
    case Field::CPPTYPE_INT32:
      return absl::StrCat(element.Get(&R::GetInt32, &R::GetRepeatedInt32));
    case Field::CPPTYPE_UINT32:
      return absl::StrCat(element.Get(&R::GetUInt32, &R::GetRepeatedUInt32));
    case Field::CPPTYPE_INT64:
      return absl::StrCat("\"", element.Get(&R::GetInt64, &R::GetRepeatedInt64), "\"");
    case Field::CPPTYPE_UINT64:
      return absl::StrCat("\"", element.Get(&R::GetUInt64, &R::GetRepeatedUInt64), "\"");
    case Field::CPPTYPE_FLOAT:
      return FloatJson(element.Get(&R::GetFloat, &R::GetRepeatedFloat));
    case Field::CPPTYPE_DOUBLE:
      return FloatJson(element.Get(&R::GetDouble, &R::GetRepeatedDouble));
    case Field::CPPTYPE_BOOL:
      return element.Get(&R::GetBool, &R::GetRepeatedBool) ? "true" : "false";
    case Field::CPPTYPE_ENUM:
      return EnumJson(*element.field.enum_type(), element.Get(&R::GetEnumValue, &R::GetRepeatedEnumValue));
    default:
      std::string bytes = element.Get(&R::GetString, &R::GetRepeatedString);
      return element.field.type() == Field::TYPE_BYTES ? BytesJson(bytes) : StringJson(std::move(bytes));
  }
}

// Returns the text of a Timestamp, a Duration or a FieldMask.
absl::StatusOr<std::string> FormatStringForm(const pb::Message& message, Form form) {
  const pb::Reflection& reflection = *message.GetReflection();
  const pb::Descriptor& type = *message.GetDescriptor();
  if (form == Form::kFieldMask) {
    std::vector<std::string> paths(reflection.FieldSize(message, type.field(0)));
    for (int i = 0; i < std::ssize(paths); ++i)
      paths[i] = reflection.GetRepeatedString(message, type.field(0), i);
    return FormatFieldMask(paths);
  }
  const SecondsAndNanos value{.seconds = reflection.GetInt64(message, type.field(0)),
                              .nanos = reflection.GetInt32(message, type.field(1))};
  return form == Form::kTimestamp ? FormatTimestamp(value) : FormatDuration(value);
}

std::vector<const Field*> FieldsThatAreSet(const pb::Message& message) {
  std::vector<const Field*> fields;
  message.GetReflection()->ListFields(message, &fields);
  return fields;
}

// A field without presence is printed even at its default, so that a reader need not know the defaults.
std::vector<const Field*> FieldsToPrint(const pb::Message& message) {
  const pb::Descriptor& type = *message.GetDescriptor();
  std::vector<const Field*> fields;
  for (int i = 0; i < type.field_count(); ++i) {
    const Field* field = type.field(i);
    if (!field->has_presence() || message.GetReflection()->HasField(message, field)) fields.push_back(field);
  }
  if (type.extension_range_count() == 0) return fields;
  for (const Field* field : FieldsThatAreSet(message)) {
    if (field->is_extension()) fields.push_back(field);
  }
  return fields;
}

const pb::UnknownFieldSet& UnknownFieldsOf(const pb::Message& message) {
  return message.GetReflection()->GetUnknownFields(message);
}

// Keeps the first error, and prints no further messages after it.
class Printer {
 public:
  explicit Printer(Masking masking) : masking_(masking) {}

  absl::StatusOr<std::string> Run(const pb::Message& message) {
    PrintMessage(message, 0);
    if (!status_.ok())
      return absl::InvalidArgumentError(absl::StrCat("cannot write JSON: ", status_.message()));
    return std::move(json_);
  }

 private:
  void Fail(const char* why) { status_.Update(absl::InvalidArgumentError(why)); }

  void Append(const absl::StatusOr<std::string>& json) {
    status_.Update(json.status());
    if (status_.ok() && Reserve(json->size())) json_ += *json;
  }

  bool Reserve(size_t bytes) {
    used_bytes_ += bytes;
    if (used_bytes_ > kMaxOutputBytes) Fail("it would be too large");
    return status_.ok();
  }

  // Starts the next element of an array, or the next member of an object.
  void Separate() {
    if (!json_.ends_with('[') && !json_.ends_with('{')) Append(",");
  }

  void PrintKey(const absl::StatusOr<std::string>& key) {
    Separate();
    Append(StringJson(key));
    Append(":");
  }

  void PrintMessage(const pb::Message& message, int depth) {
    if (depth > kMaxMessageDepth) Fail("it is nested too deeply");
    const Form form = types_.Get(*message.GetDescriptor()).form;
    if (form != Form::kObject && !UnknownFieldsOf(message).empty())
      Fail("a well-known type has unknown fields");
    if (!status_.ok()) return;
    switch (form) {
      case Form::kObject:
        Append("{");
        PrintMembers(message, depth);
        return Append("}");
      case Form::kOnlyField:
        return PrintField(message, *message.GetDescriptor()->field(0), depth);
      case Form::kAny:
        return PrintAny(message, depth);
      case Form::kValue:
        return PrintValue(message, depth);
      default:
        return Append(StringJson(FormatStringForm(message, form)));
    }
  }

  void PrintMembers(const pb::Message& message, int depth) {
    for (const Field* field : FieldsToPrint(message)) {
      PrintKey(NameOf(*field));
      if (masking_ == Masking::kOn && IsMasked(*field)) {
        Append(kMask);
      } else {
        PrintField(message, *field, depth);
      }
    }
    PrintUnknownFields(UnknownFieldsOf(message));
  }

  // Prefers the .proto name, unless a parser would take that for another field's JSON name.
  absl::StatusOr<std::string> NameOf(const Field& field) {
    if (field.is_extension()) return absl::StrCat("[", field.full_name(), "]");
    const auto& fields = types_.Get(*field.containing_type()).fields;
    if (fields.at(field.name()) == &field) return std::string(field.name());
    if (fields.at(field.json_name()) == &field) return std::string(field.json_name());
    return absl::InvalidArgumentError("a field has no name of its own");
  }

  // ProtoJSON has no form for unknown fields, and leaving them out would hide part of the payload.
  void PrintUnknownFields(const pb::UnknownFieldSet& unknown) {
    if (unknown.empty()) return;
    std::set<int> numbers;
    for (int i = 0; i < unknown.field_count(); ++i) numbers.insert(unknown.field(i).number());
    std::string encoded;
    if (!unknown.SerializeToString(&encoded)) Fail("its unknown fields cannot be encoded");
    PrintKey("@unknown_fields");
    Append(absl::StrCat(R"({"numbers":[)", absl::StrJoin(numbers, ","), R"(],"base64":)",
                        masking_ == Masking::kOn ? kMask : BytesJson(encoded), "}"));
  }

  void PrintField(const pb::Message& message, const Field& field, int depth) {
    if (field.is_map()) return PrintMap(message, field, depth);
    if (!field.is_repeated()) return PrintElement({message, field}, depth);
    Append("[");
    for (int i = 0; i < message.GetReflection()->FieldSize(message, &field) && status_.ok(); ++i) {
      Separate();
      PrintElement({message, field, i}, depth);
    }
    Append("]");
  }

  void PrintElement(const Element& element, int depth) {
    const auto& [message, field, index] = element;
    if (field.message_type() == nullptr) return Append(ScalarJson(element));
    const pb::Reflection& reflection = *message.GetReflection();
    PrintMessage(field.is_repeated() ? reflection.GetRepeatedMessage(message, &field, index)
                                     : reflection.GetMessage(message, &field),
                 depth + 1);
  }

  void PrintMap(const pb::Message& message, const Field& field, int depth) {
    // Reflection may list a key more than once. The last entry counts, as it does for a handler.
    std::map<MapKey, const pb::Message*> entries;
    for (int i = 0; i < message.GetReflection()->FieldSize(message, &field); ++i) {
      const pb::Message& entry = message.GetReflection()->GetRepeatedMessage(message, &field, i);
      if (!UnknownFieldsOf(entry).empty()) return Fail("a map entry has unknown fields");
      entries[KeyOfEntry(entry)] = &entry;
    }
    Append("{");
    for (const auto& [key, entry] : entries) {
      PrintKey(std::visit([](const auto& value) { return KeyText(value); }, key));
      PrintElement({*entry, *field.message_type()->map_value()}, depth + 1);
    }
    Append("}");
  }

  static std::string KeyText(bool key) { return key ? "true" : "false"; }
  static std::string KeyText(const auto& key) { return absl::StrCat(key); }

  void PrintValue(const pb::Message& value, int depth) {
    const std::vector<const Field*> fields = FieldsThatAreSet(value);
    if (fields.size() != 1) return Fail("a Value has no kind");
    const Field& field = *fields.front();
    // "NaN" would read back as a string.
    if (field.type() == Field::TYPE_DOUBLE && !std::isfinite(value.GetReflection()->GetDouble(value, &field)))
      return Fail("a Value is not a finite number");
    PrintElement({value, field}, depth);
  }

  void PrintAny(const pb::Message& any, int depth) {
    const std::string url = any.GetReflection()->GetString(any, any.GetDescriptor()->field(0));
    std::string scratch;
    const std::string& bytes =
        any.GetReflection()->GetStringReference(any, any.GetDescriptor()->field(1), &scratch);
    if (url.empty() && bytes.empty()) return Append("{}");
    const absl::StatusOr<std::unique_ptr<pb::Message>> packed = NewPackedMessage(any, url);
    if (!packed.ok()) return status_.Update(packed.status());
    if (!Reserve(bytes.size())) return;
    if (!(*packed)->ParsePartialFromString(bytes) || !(*packed)->IsInitialized())
      return Fail("an Any does not hold its type");
    Append("{");
    PrintKey("@type");
    Append(StringJson(url));
    if (types_.Get(*(*packed)->GetDescriptor()).form == Form::kObject) {
      PrintMembers(**packed, depth + 1);
    } else {
      PrintKey("value");
      PrintMessage(**packed, depth + 1);
    }
    Append("}");
  }

  const Masking masking_;
  TypeCache types_;
  std::string json_;
  // Counts toward kMaxOutputBytes.
  size_t used_bytes_ = 0;
  absl::Status status_;
};

}  // namespace

absl::StatusOr<std::string> Print(const pb::Message& message, Masking masking) {
  return Printer(masking).Run(message);
}

}  // namespace waybill::view::protojson
