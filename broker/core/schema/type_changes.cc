#include "broker/core/schema/type_changes.h"

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/wire_format_lite.h"
#include "waybill/options.pb.h"

namespace waybill::core {
namespace {

namespace pb = google::protobuf;
using pb::FieldDescriptor;
using pb::internal::WireFormatLite;

// As deep as Protocol Buffers itself parses.
constexpr int kMaxValueDepth = 100;

std::string TypeTextOf(const FieldDescriptor& field) {
  if (field.is_map()) {
    return absl::StrCat("map<", TypeTextOf(*field.message_type()->field(0)), ", ",
                        TypeTextOf(*field.message_type()->field(1)), ">");
  }
  std::string name(field.type_name());
  if (field.message_type() != nullptr) name = std::string(field.message_type()->full_name());
  if (field.enum_type() != nullptr) name = std::string(field.enum_type()->full_name());
  return field.is_repeated() ? "repeated " + name : name;
}

// Whether `after` reads every value of `before` as the same value.
bool KeepsValues(FieldDescriptor::Type before, FieldDescriptor::Type after) {
  using enum FieldDescriptor::Type;
  switch (before) {
    case TYPE_INT32:
    case TYPE_ENUM:
      return after == TYPE_INT32 || after == TYPE_ENUM || after == TYPE_INT64;
    case TYPE_UINT32:
      return after == TYPE_UINT32 || after == TYPE_UINT64 || after == TYPE_INT64;
    case TYPE_SINT32:
      return after == TYPE_SINT32 || after == TYPE_SINT64;
    case TYPE_STRING:
      return after == TYPE_STRING || after == TYPE_BYTES;
    default:
      return after == before;
  }
}

std::optional<std::string> EnumChange(const pb::EnumDescriptor& before, const pb::EnumDescriptor& after) {
  for (int i = 0; i < before.value_count(); ++i) {
    const pb::EnumValueDescriptor& value = *before.value(i);
    const pb::EnumValueDescriptor* now = after.FindValueByName(value.name());
    if (now == nullptr || now->number() == value.number()) continue;
    return absl::StrCat("the value ", value.name(), " of ", after.full_name(), " changes its number from ",
                        value.number(), " to ", now->number());
  }
  return std::nullopt;
}

std::string MoveText(const FieldDescriptor& before, const FieldDescriptor& after) {
  return absl::StrCat(after.full_name(), " changes its number from ", before.number(), " to ",
                      after.number());
}

// What goes wrong when `type` reads a value of `field`. A field that is only removed or renamed does no harm.
std::optional<std::string> FieldChange(const FieldDescriptor& field, const pb::Descriptor& type) {
  const FieldDescriptor* same_name = type.FindFieldByName(field.name());
  if (same_name != nullptr && same_name->number() != field.number()) return MoveText(field, *same_name);
  const FieldDescriptor* reader = type.FindFieldByNumber(field.number());
  if (reader == nullptr) return std::nullopt;
  if (const FieldDescriptor* moved = field.containing_type()->FindFieldByName(reader->name());
      moved != nullptr && moved != &field)
    return MoveText(*moved, *reader);
  if (!KeepsValues(field.type(), reader->type()) || (field.is_repeated() && !reader->is_repeated())) {
    return absl::StrCat(field.full_name(), " changes from ", TypeTextOf(field), " to ", TypeTextOf(*reader),
                        reader == same_name ? "" : absl::StrCat(", as ", reader->name()));
  }
  if (field.enum_type() == nullptr || reader->enum_type() == nullptr) return std::nullopt;
  return EnumChange(*field.enum_type(), *reader->enum_type());
}

bool IsNewlyRequired(const FieldDescriptor& field, const pb::Descriptor& before) {
  if (!field.is_required()) return false;
  const FieldDescriptor* earlier = before.FindFieldByNumber(field.number());
  return earlier == nullptr || !earlier->is_required();
}

std::string RequiredText(const FieldDescriptor& field) {
  return absl::StrCat(field.full_name(), " becomes required");
}

bool IsEncodedAs(const FieldDescriptor& field, WireFormatLite::WireType encoding) {
  return encoding ==
             WireFormatLite::WireTypeForFieldType(static_cast<WireFormatLite::FieldType>(field.type())) ||
         (field.is_packable() && encoding == WireFormatLite::WIRETYPE_LENGTH_DELIMITED);
}

struct EncodedField {
  int number = 0;
  WireFormatLite::WireType encoding = WireFormatLite::WIRETYPE_VARINT;
  // For one with a length.
  std::string_view bytes{};
};

// Nothing at the end of the value, or where it stops being valid.
std::optional<EncodedField> NextField(std::string_view value, pb::io::CodedInputStream& input) {
  const uint32_t tag = input.ReadTag();
  if (tag == 0) return std::nullopt;
  EncodedField field{WireFormatLite::GetTagFieldNumber(tag), WireFormatLite::GetTagWireType(tag)};
  if (field.encoding != WireFormatLite::WIRETYPE_LENGTH_DELIMITED)
    return WireFormatLite::SkipField(&input, tag) ? std::optional(field) : std::nullopt;
  int size = 0;
  if (!input.ReadVarintSizeAsInt(&size)) return std::nullopt;
  field.bytes = value.substr(input.CurrentPosition(), size);
  return input.Skip(size) ? std::optional(field) : std::nullopt;
}

void WalkValue(std::string_view value, const pb::Descriptor* before, const pb::Descriptor& after, int depth,
               Changes& changes);

void WalkField(const EncodedField& field, const pb::Descriptor* before, const pb::Descriptor& after,
               int depth, Changes& changes) {
  const FieldDescriptor* writer = before == nullptr ? nullptr : before->FindFieldByNumber(field.number);
  const FieldDescriptor* reader = after.FindFieldByNumber(field.number);
  if (writer != nullptr) {
    // Otherwise another version wrote it.
    if (!IsEncodedAs(*writer, field.encoding)) return;
    if (std::optional<std::string> change = FieldChange(*writer, after))
      return void(changes.insert(*std::move(change)));
  } else if (reader != nullptr && !IsEncodedAs(*reader, field.encoding)) {
    changes.insert(
        absl::StrCat(reader->full_name(), " is ", TypeTextOf(*reader), ", but was written as another type"));
    return;
  }
  if (reader != nullptr && reader->type() == FieldDescriptor::TYPE_MESSAGE && depth < kMaxValueDepth) {
    WalkValue(field.bytes, writer == nullptr ? nullptr : writer->message_type(), *reader->message_type(),
              depth + 1, changes);
  }
}

void WalkValue(std::string_view value, const pb::Descriptor* before, const pb::Descriptor& after, int depth,
               Changes& changes) {
  pb::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(value.data()),
                                 static_cast<int>(value.size()));
  std::set<int> missing;
  for (int i = 0; before != nullptr && i < after.field_count(); ++i) {
    if (IsNewlyRequired(*after.field(i), *before)) missing.insert(after.field(i)->number());
  }
  while (const std::optional<EncodedField> field = NextField(value, input)) {
    missing.erase(field->number);
    WalkField(*field, before, after, depth, changes);
  }
  for (const int number : missing) changes.insert(RequiredText(*after.FindFieldByNumber(number)));
}

}  // namespace

void TypeComparison::Compare(const pb::Descriptor& before, const pb::Descriptor& after) {
  // Types can be paired in very many ways, and this runs on the broker's loop.
  constexpr size_t kMaxPairs = 100'000;
  std::vector<std::pair<const pb::Descriptor*, const pb::Descriptor*>> pending{{&before, &after}};
  while (!pending.empty() && compared_.size() < kMaxPairs) {
    const auto [writer, reader] = pending.back();
    pending.pop_back();
    if (!compared_.emplace(writer, reader).second) continue;
    for (int i = 0; i < writer->field_count(); ++i) {
      const FieldDescriptor& field = *writer->field(i);
      if (std::optional<std::string> change = FieldChange(field, *reader)) {
        changes_.insert(*std::move(change));
      } else if (const FieldDescriptor* same = reader->FindFieldByNumber(field.number());
                 same != nullptr && field.message_type() != nullptr) {
        pending.emplace_back(field.message_type(), same->message_type());
      }
    }
    for (int i = 0; i < reader->field_count(); ++i) {
      if (IsNewlyRequired(*reader->field(i), *writer)) changes_.insert(RequiredText(*reader->field(i)));
    }
  }
}

void AddChangesInValue(std::string_view value, const pb::Descriptor* before, const pb::Descriptor& after,
                       Changes& changes) {
  WalkValue(value, before, after, 0, changes);
}

const FieldDescriptor* FindKeyField(const pb::Descriptor& type) {
  for (int i = 0; i < type.field_count(); ++i) {
    if (type.field(i)->options().GetExtension(waybill::field).key()) return type.field(i);
  }
  return nullptr;
}

void AddKeyChange(const pb::Descriptor& before, const pb::Descriptor& after, Changes& changes) {
  const FieldDescriptor* old_key = FindKeyField(before);
  const FieldDescriptor* new_key = FindKeyField(after);
  const auto number = [](const FieldDescriptor* key) { return key == nullptr ? 0 : key->number(); };
  const auto name = [](const FieldDescriptor* key) {
    return key == nullptr ? std::string("none") : std::string(key->name());
  };
  if (number(old_key) == number(new_key) || name(old_key) == name(new_key)) return;
  changes.insert(
      absl::StrCat("the key of ", after.full_name(), " changes from ", name(old_key), " to ", name(new_key)));
}

}  // namespace waybill::core
