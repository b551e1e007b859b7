#include "broker/core/schema/schema_merge.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "broker/core/schema/schema_types.h"
#include "google/protobuf/descriptor.pb.h"
#include "rpc/wire/limits.h"

namespace waybill::core {
namespace {

namespace pb = google::protobuf;

// Appends each of `older` whose name is not in `newer`, and calls `merge` for the others.
template <typename Item, typename Merge>
void MergeByName(const pb::RepeatedPtrField<Item>& older, pb::RepeatedPtrField<Item>& newer, Merge merge) {
  std::map<std::string, Item*> by_name;
  for (Item& item : newer) by_name.emplace(item.name(), &item);
  for (const Item& item : older) {
    const auto found = by_name.find(item.name());
    found == by_name.end() ? void(*newer.Add() = item) : void(merge(item, *found->second));
  }
}

template <typename Item>
void AddMissing(const pb::RepeatedPtrField<Item>& older, pb::RepeatedPtrField<Item>& newer) {
  MergeByName(older, newer, [](const Item& /*older*/, Item& /*newer*/) {});
}

// For the fields of a message and the values of an enum: adds those whose name and number are both free.
template <typename Item, typename Adapt>
void AddNumbered(const pb::RepeatedPtrField<Item>& older, pb::RepeatedPtrField<Item>& newer, Adapt adapt) {
  std::set<std::string> names;
  std::set<int> numbers;
  for (const Item& item : newer) {
    names.insert(item.name());
    numbers.insert(item.number());
  }
  for (const Item& item : older) {
    if (!names.contains(item.name()) && numbers.insert(item.number()).second) adapt(*newer.Add() = item);
  }
}

void MergeEnum(const pb::EnumDescriptorProto& older, pb::EnumDescriptorProto& newer) {
  newer.clear_reserved_name();
  newer.clear_reserved_range();
  AddNumbered(older.value(), *newer.mutable_value(), [](pb::EnumValueDescriptorProto& /*value*/) {});
}

void MergeMessage(const pb::DescriptorProto& older, pb::DescriptorProto& newer) {
  newer.clear_reserved_name();
  newer.clear_reserved_range();
  AddNumbered(older.field(), *newer.mutable_field(), [](pb::FieldDescriptorProto& field) {
    field.clear_oneof_index();
    field.clear_proto3_optional();
    if (field.label() == pb::FieldDescriptorProto::LABEL_REQUIRED)
      field.set_label(pb::FieldDescriptorProto::LABEL_OPTIONAL);
  });
  MergeByName(older.nested_type(), *newer.mutable_nested_type(), MergeMessage);
  MergeByName(older.enum_type(), *newer.mutable_enum_type(), MergeEnum);
}

void MergeService(const pb::ServiceDescriptorProto& older, pb::ServiceDescriptorProto& newer) {
  AddMissing(older.method(), *newer.mutable_method());
}

std::vector<std::string> TopLevelNames(const pb::FileDescriptorProto& file) {
  std::vector<std::string> names;
  const auto add = [&](const auto& items) {
    for (const auto& item : items) names.push_back(absl::StrCat(file.package(), ".", item.name()));
  };
  add(file.service());
  add(file.message_type());
  add(file.enum_type());
  return names;
}

// Adds an older schema's files to a newer one's.
class FileMerger {
 public:
  FileMerger(pb::FileDescriptorSet newer, bool with_fields)
      : files_(std::move(newer)), with_fields_(with_fields) {
    for (pb::FileDescriptorProto& file : *files_.mutable_file()) {
      by_name_[file.name()] = &file;
      for (const std::string& name : TopLevelNames(file)) by_content_[name] = &file;
    }
  }

  void Add(pb::FileDescriptorProto older) {
    for (std::string& imported : *older.mutable_dependency()) {
      if (const auto found = renamed_.find(imported); found != renamed_.end()) imported = found->second;
    }
    pb::FileDescriptorProto* newer = CounterpartOf(older);
    if (newer == nullptr) {
      pb::FileDescriptorProto& added = *files_.add_file() = std::move(older);
      by_name_[added.name()] = &added;
    } else if (!IsLibraryFile(older.name())) {
      renamed_[older.name()] = newer->name();
      Merge(older, *newer);
    }
  }

  // Each file after those that it imports.
  std::string Encode() const {
    pb::FileDescriptorSet sorted;
    std::set<std::string> added;
    for (const pb::FileDescriptorProto& file : files_.file()) AddWithImports(file, added, sorted);
    return sorted.SerializeAsString();
  }

 private:
  // A file that was renamed is known by what it declares.
  pb::FileDescriptorProto* CounterpartOf(const pb::FileDescriptorProto& older) const {
    if (const auto found = by_name_.find(older.name()); found != by_name_.end()) return found->second;
    for (const std::string& name : TopLevelNames(older)) {
      if (const auto found = by_content_.find(name); found != by_content_.end()) return found->second;
    }
    return nullptr;
  }

  void Merge(const pb::FileDescriptorProto& older, pb::FileDescriptorProto& newer) const {
    for (const std::string& imported : older.dependency()) {
      if (imported != newer.name() && std::ranges::count(newer.dependency(), imported) == 0)
        newer.add_dependency(imported);
    }
    MergeByName(older.service(), *newer.mutable_service(), MergeService);
    if (with_fields_) {
      MergeByName(older.message_type(), *newer.mutable_message_type(), MergeMessage);
      MergeByName(older.enum_type(), *newer.mutable_enum_type(), MergeEnum);
    } else {
      AddMissing(older.message_type(), *newer.mutable_message_type());
      AddMissing(older.enum_type(), *newer.mutable_enum_type());
    }
  }

  void AddWithImports(const pb::FileDescriptorProto& file, std::set<std::string>& added,
                      pb::FileDescriptorSet& sorted) const {
    if (!added.insert(file.name()).second) return;
    for (const std::string& imported : file.dependency()) {
      if (const auto found = by_name_.find(imported); found != by_name_.end())
        AddWithImports(*found->second, added, sorted);
    }
    *sorted.add_file() = file;
  }

  pb::FileDescriptorSet files_;
  const bool with_fields_;
  std::map<std::string, pb::FileDescriptorProto*> by_name_;
  std::map<std::string, pb::FileDescriptorProto*> by_content_;
  std::map<std::string, std::string> renamed_;
};

// Nothing if the result is not valid.
std::optional<wire::Schema> TryMerge(const wire::Schema& newer, const wire::Schema& older, bool with_fields) {
  constexpr int kMaxFiles = 2000;
  pb::FileDescriptorSet newer_files;
  pb::FileDescriptorSet older_files;
  if (!newer_files.ParseFromString(newer.files()) || !older_files.ParseFromString(older.files()) ||
      newer_files.file_size() + older_files.file_size() > kMaxFiles)
    return std::nullopt;
  FileMerger merger(std::move(newer_files), with_fields);
  for (pb::FileDescriptorProto& file : *older_files.mutable_file()) merger.Add(std::move(file));
  wire::Schema merged;
  merged.set_files(merger.Encode());
  *merged.mutable_services() = newer.services();
  AddMissing(older.services(), *merged.mutable_services());
  if (merged.ByteSizeLong() > wire::kMaxSchemaBytes || !SchemaTypes::Parse(merged).ok()) return std::nullopt;
  return merged;
}

}  // namespace

wire::Schema MergeSchemas(std::span<const wire::Schema* const> newest_first) {
  wire::Schema merged = *newest_first.front();
  for (const wire::Schema* older : newest_first.subspan(1)) {
    std::optional<wire::Schema> wider = TryMerge(merged, *older, /*with_fields=*/true);
    if (!wider) wider = TryMerge(merged, *older, /*with_fields=*/false);
    if (wider) merged = *std::move(wider);
  }
  return merged;
}

}  // namespace waybill::core
