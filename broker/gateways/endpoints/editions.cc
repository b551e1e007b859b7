#include "broker/gateways/endpoints/editions.h"

#include <set>
#include <string>

#include "broker/gateways/endpoints/descriptors.h"
#include "google/protobuf/unknown_field_set.h"

namespace waybill::endpoints {
namespace {

namespace pb = google::protobuf;
using FieldProto = pb::FieldDescriptorProto;

// The number of the field `features` in each kind of options. To this library those are unknown fields.
constexpr int kFileFeatures = 50;
constexpr int kMessageFeatures = 12;
constexpr int kFieldFeatures = 21;
constexpr int kEnumFeatures = 7;

// What google.protobuf.FeatureSet says about a field, with the defaults of editions 2023 and 2024.
struct Features {
  static constexpr uint64_t kExplicit = 1;
  static constexpr uint64_t kRequired = 3;
  static constexpr uint64_t kPacked = 1;
  static constexpr uint64_t kLengthPrefixed = 1;

  void Merge(const std::string& encoded) {
    pb::UnknownFieldSet set;
    if (!set.ParseFromString(encoded)) return;
    for (int i = 0; i < set.field_count(); ++i) {
      const pb::UnknownField& feature = set.field(i);
      if (feature.type() != pb::UnknownField::TYPE_VARINT) continue;
      if (feature.number() == 1) field_presence = feature.varint();
      if (feature.number() == 3) repeated_field_encoding = feature.varint();
      if (feature.number() == 5) message_encoding = feature.varint();
    }
  }

  uint64_t field_presence = kExplicit;
  uint64_t repeated_field_encoding = kPacked;
  uint64_t message_encoding = kLengthPrefixed;
};

// Removes the features from a descriptor's options, since newer libraries refuse them outside editions.
// Returns them on top of the inherited ones.
template <typename Proto>
Features TakeFeatures(Proto& proto, int number, Features inherited = {}) {
  if (!proto.has_options()) return inherited;
  pb::UnknownFieldSet& unknown = *proto.mutable_options()->mutable_unknown_fields();
  for (int i = 0; i < unknown.field_count(); ++i) {
    if (unknown.field(i).number() == number &&
        unknown.field(i).type() == pb::UnknownField::TYPE_LENGTH_DELIMITED)
      inherited.Merge(std::string(unknown.field(i).length_delimited()));
  }
  unknown.DeleteByNumber(number);
  return inherited;
}

bool IsPackable(const FieldProto& field) {
  return field.label() == FieldProto::LABEL_REPEATED &&
         pb::FieldDescriptor::IsTypePackable(static_cast<pb::FieldDescriptor::Type>(field.type()));
}

class EditionConverter {
 public:
  EditionConverter(pb::FileDescriptorProto& file, bool to_proto3) : file_(file), to_proto3_(to_proto3) {}

  void Run() {
    file_.set_syntax(to_proto3_ ? "proto3" : "proto2");
    // The edition is stored as an unknown field.
    file_.mutable_unknown_fields()->Clear();
    file_features_ = TakeFeatures(file_, kFileFeatures);
    ForEachMessage(file_, [this](const pb::DescriptorProto& message, const std::string& name) {
      if (message.options().map_entry()) map_entries_.insert("." + name);
    });
    ConvertExtensionsAndEnums(file_);
    ForEachMessage(file_, [this](pb::DescriptorProto& message, const std::string& /*name*/) {
      ConvertMessage(message);
    });
  }

 private:
  template <typename Scope>
  void ConvertExtensionsAndEnums(Scope& scope) {
    for (FieldProto& field : *scope.mutable_extension())
      SetEncoding(field, TakeFeatures(field, kFieldFeatures, file_features_));
    for (pb::EnumDescriptorProto& type : *scope.mutable_enum_type()) TakeFeatures(type, kEnumFeatures);
  }

  void ConvertMessage(pb::DescriptorProto& message) {
    TakeFeatures(message, kMessageFeatures);
    ConvertExtensionsAndEnums(message);
    for (FieldProto& field : *message.mutable_field()) {
      const Features features = TakeFeatures(field, kFieldFeatures, file_features_);
      // No feature changes how a map is encoded.
      if (message.options().map_entry() || map_entries_.contains(field.type_name())) continue;
      SetEncoding(field, features);
      SetPresence(field, features, message);
    }
  }

  static void SetEncoding(FieldProto& field, const Features& features) {
    if (IsPackable(field))
      field.mutable_options()->set_packed(features.repeated_field_encoding == Features::kPacked);
    if (field.type() == FieldProto::TYPE_MESSAGE && features.message_encoding != Features::kLengthPrefixed)
      field.set_type(FieldProto::TYPE_GROUP);
  }

  void SetPresence(FieldProto& field, const Features& features, pb::DescriptorProto& message) const {
    if (field.label() != FieldProto::LABEL_OPTIONAL || field.has_oneof_index()) return;
    if (features.field_presence == Features::kRequired) return field.set_label(FieldProto::LABEL_REQUIRED);
    if (!to_proto3_ || features.field_presence != Features::kExplicit ||
        field.type() == FieldProto::TYPE_MESSAGE)
      return;
    // This is how a descriptor says `optional` in proto3.
    field.set_proto3_optional(true);
    field.set_oneof_index(message.oneof_decl_size());
    message.add_oneof_decl()->set_name("_" + field.name());
  }

  pb::FileDescriptorProto& file_;
  const bool to_proto3_;
  Features file_features_;
  std::set<std::string> map_entries_;
};

}  // namespace

pb::FileDescriptorProto ToProto3(pb::FileDescriptorProto file) {
  EditionConverter(file, /*to_proto3=*/true).Run();
  return file;
}

pb::FileDescriptorProto ToProto2(pb::FileDescriptorProto file) {
  EditionConverter(file, /*to_proto3=*/false).Run();
  return file;
}

}  // namespace waybill::endpoints
