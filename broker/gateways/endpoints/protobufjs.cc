#include "broker/gateways/endpoints/protobufjs.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "google/protobuf/descriptor.h"

namespace waybill::endpoints {
namespace {

namespace pb = google::protobuf;

// The name of the file that defines each message and enum, by the type's full name.
using TypeIndex = std::map<std::string, std::string>;

// The name that Protocol Buffers demands: "LineCountsEntry" for the field "line_counts".
std::string MapEntryName(const std::string& field) {
  std::string name;
  bool starts_word = true;
  for (const char c : field) {
    if (c != '_') name += starts_word ? absl::ascii_toupper(c) : c;
    starts_word = c == '_';
  }
  return name + "Entry";
}

// protobuf.js gives an entry type the name of its field, with a capital letter.
void RenameMapEntries(pb::DescriptorProto& message) {
  for (pb::DescriptorProto& entry : *message.mutable_nested_type()) {
    if (!entry.options().map_entry()) continue;
    for (pb::FieldDescriptorProto& field : *message.mutable_field()) {
      if (field.type_name() != entry.name() || !absl::EqualsIgnoreCase(field.name(), entry.name())) continue;
      entry.set_name(MapEntryName(field.name()));
      field.set_type_name(entry.name());
    }
  }
}

// protobuf.js also lists each extension as a field of the message that it extends, under its full name.
void RemoveExtensionFields(pb::DescriptorProto& message) {
  auto& fields = *message.mutable_field();
  const auto is_extension = [](const pb::FieldDescriptorProto& field) {
    return field.name().starts_with('.');
  };
  fields.erase(std::remove_if(fields.begin(), fields.end(), is_extension), fields.end());
}

void RepairEmptyRanges(pb::DescriptorProto& message) {
  const auto repair = [](auto& range) {
    if (range.end() == range.start() && range.end() <= pb::FieldDescriptor::kMaxNumber)
      range.set_end(range.end() + 1);
  };
  for (auto& range : *message.mutable_reserved_range()) repair(range);
  for (auto& range : *message.mutable_extension_range()) repair(range);
}

void AddToIndex(pb::FileDescriptorProto& file, TypeIndex& index) {
  for (const pb::EnumDescriptorProto& type : file.enum_type())
    index[FullName(file.package(), type.name())] = file.name();
  ForEachMessage(file, [&](const pb::DescriptorProto& message, const std::string& name) {
    index[name] = file.name();
    for (const pb::EnumDescriptorProto& type : message.enum_type())
      index[FullName(name, type.name())] = file.name();
  });
}

// protobuf.js has copies of the well-known types with other field names. Their JSON forms need the real ones.
std::string FileOfType(const std::string& full_name, const TypeIndex& index) {
  if (full_name.starts_with("google.protobuf.")) {
    if (const pb::FileDescriptor* real =
            pb::DescriptorPool::generated_pool()->FindFileContainingSymbol(full_name))
      return std::string(real->name());
  }
  const auto found = index.find(full_name);
  return found == index.end() ? "" : found->second;
}

// Empty if no file has the type. A relative name is looked up from the innermost scope outwards.
std::string FileOfReference(const std::string& reference, std::string scope, const TypeIndex& index) {
  if (reference.empty()) return "";
  if (reference.starts_with('.')) return FileOfType(reference.substr(1), index);
  while (true) {
    std::string file = FileOfType(FullName(scope, reference), index);
    if (!file.empty() || scope.empty()) return file;
    const size_t dot = scope.rfind('.');
    scope.resize(dot == std::string::npos ? 0 : dot);
  }
}

void AddImports(pb::FileDescriptorProto& file, const TypeIndex& index) {
  std::set<std::string> imports;
  const auto add_fields = [&](const auto& fields, const std::string& scope) {
    for (const pb::FieldDescriptorProto& field : fields) {
      imports.insert(FileOfReference(field.type_name(), scope, index));
      imports.insert(FileOfReference(field.extendee(), scope, index));
    }
  };
  add_fields(file.extension(), file.package());
  ForEachMessage(file, [&](const pb::DescriptorProto& message, const std::string& name) {
    add_fields(message.field(), name);
    add_fields(message.extension(), name);
  });
  for (const pb::ServiceDescriptorProto& service : file.service()) {
    for (const pb::MethodDescriptorProto& method : service.method()) {
      imports.insert(FileOfReference(method.input_type(), file.package(), index));
      imports.insert(FileOfReference(method.output_type(), file.package(), index));
    }
  }
  imports.erase("");
  imports.erase(file.name());
  file.mutable_dependency()->Add(imports.begin(), imports.end());
}

}  // namespace

void RepairProtobufJsFiles(FilesByName& files) {
  TypeIndex index;
  for (auto& [name, file] : files) {
    ForEachMessage(file, [](pb::DescriptorProto& message, const std::string& /*name*/) {
      RenameMapEntries(message);
      RemoveExtensionFields(message);
      RepairEmptyRanges(message);
    });
    AddToIndex(file, index);
  }
  for (auto& [name, file] : files) {
    if (file.dependency().empty() && file.package() != "google.protobuf") AddImports(file, index);
  }
}

}  // namespace waybill::endpoints
