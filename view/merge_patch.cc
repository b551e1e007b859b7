#include "view/merge_patch.h"

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "rpc/wire/names.h"
#include "view/protojson/parser.h"
#include "view/protojson/printer.h"
#include "view/protojson/types.h"

namespace waybill::view {
namespace {

bool IsMask(const JsonValue& value) { return value.kind == JsonValue::Kind::kText && value.text == "***"; }

bool HasMask(const JsonValue& value) { return IsMask(value) || std::ranges::any_of(value.items, HasMask); }

// Gives each field in a patch the name that the printer uses.
class FieldRenamer {
 public:
  absl::Status InMessage(const google::protobuf::Descriptor& type, JsonValue& patch) {
    const protojson::TypeInfo& info = types_.Get(type);
    if (patch.kind != JsonValue::Kind::kObject || info.form != protojson::Form::kObject)
      return absl::OkStatus();
    absl::Status status;
    std::set<const google::protobuf::FieldDescriptor*> given;
    for (JsonValue& member : patch.items) {
      const auto found = info.fields.find(member.name);
      if (found == info.fields.end()) {
        // The parser refuses any other unknown name, but would never see this one.
        if (member.kind == JsonValue::Kind::kNull && !member.name.starts_with('[') &&
            !member.name.starts_with('@'))
          return absl::InvalidArgumentError(
              absl::StrCat("it has no field ", wire::Quoted(member.name), " in ", type.full_name()));
        continue;
      }
      const google::protobuf::FieldDescriptor& field = *found->second;
      if (!given.insert(&field).second)
        return absl::InvalidArgumentError(absl::StrCat(field.name(), " is given twice"));
      if (info.fields.at(field.name()) == &field) member.name = field.name();
      status.Update(InField(field, member));
    }
    return status;
  }

 private:
  absl::Status InField(const google::protobuf::FieldDescriptor& field, JsonValue& patch) {
    const google::protobuf::Descriptor* type =
        field.is_map() ? field.message_type()->map_value()->message_type() : field.message_type();
    if (type == nullptr) return absl::OkStatus();
    if (!field.is_repeated()) return InMessage(*type, patch);
    absl::Status status;
    for (JsonValue& item : patch.items) status.Update(InMessage(*type, item));
    return status;
  }

  protojson::TypeCache types_;
};

// One place in the old message, as it is and as an operator sees it. Both are null if it has no such place.
struct OldValue {
  OldValue Member(const std::string& name) const {
    if (real == nullptr) return {};
    return {real->Find(name), IsMask(*shown) ? shown : shown->Find(name)};
  }
  OldValue Item(size_t index) const {
    return {&real->items[index], IsMask(*shown) ? shown : &shown->items[index]};
  }
  bool is_list() const { return real != nullptr && real->kind == JsonValue::Kind::kList; }

  const JsonValue* real = nullptr;
  const JsonValue* shown = nullptr;
};

// For each item of a list that replaces `old`, the index of the old item that it stands for. If the length
// and the order are the same, that is its own. Otherwise only an unchanged item can be recognised.
std::vector<std::optional<size_t>> MatchItems(const JsonValue& list, const JsonValue& old) {
  std::map<std::string, std::vector<size_t>> indexes;
  for (size_t i = 0; i < old.items.size(); ++i) indexes[old.items[i].ToString()].push_back(i);
  std::vector<std::optional<size_t>> matches(list.items.size());
  bool in_place = list.items.size() == old.items.size();
  for (size_t i = 0; i < list.items.size(); ++i) {
    const auto equal = indexes.find(list.items[i].ToString());
    if (equal == indexes.end()) continue;
    in_place = in_place && std::ranges::binary_search(equal->second, i);
    if (equal->second.size() == 1) matches[i] = equal->second.front();
  }
  for (size_t i = 0; in_place && i < matches.size(); ++i) matches[i] = i;
  return matches;
}

// A list is replaced whole, so a masked field that one of its items leaves out would be lost unseen.
absl::Status CheckNamesMaskedMembers(const JsonValue& object, const OldValue& old, const std::string& path) {
  if (old.real == nullptr || old.shown->kind != JsonValue::Kind::kObject) return absl::OkStatus();
  for (const JsonValue& member : old.shown->items) {
    if (!HasMask(member) || object.Find(member.name) != nullptr) continue;
    return absl::InvalidArgumentError(
        absl::StrCat(path, " leaves out ", wire::Quoted(member.name),
                     R"(, which is masked; write "***" to keep it, or null to clear it)"));
  }
  return absl::OkStatus();
}

// Adds to `names`, a tree of names, the members of `shown` that are masked or hold a masked value. All items
// of a list count as one.
void AddMaskedNames(const JsonValue& shown, JsonValue& names) {
  for (const JsonValue& part : shown.items) {
    if (!HasMask(part)) continue;
    if (shown.kind == JsonValue::Kind::kList) {
      AddMaskedNames(part, names);
      continue;
    }
    const auto known = std::ranges::find(names.items, part.name, &JsonValue::name);
    JsonValue& inner = known != names.items.end() ? *known : names.items.emplace_back();
    inner.name = part.name;
    AddMaskedNames(part, inner);
  }
}

// The masked members of those items of an old list that no new item stands for.
JsonValue MaskedNamesOfUnmatched(const OldValue& old, const std::vector<std::optional<size_t>>& matches) {
  JsonValue names;
  if (!old.is_list()) return names;
  const std::set<std::optional<size_t>> matched(matches.begin(), matches.end());
  for (size_t i = 0; i < old.shown->items.size(); ++i) {
    if (!matched.contains(std::optional<size_t>(i))) AddMaskedNames(old.shown->items[i], names);
  }
  return names;
}

// An item that stands for no old one may be a changed one, whose masked members would be lost unseen.
absl::Status CheckUnmatchedItem(const JsonValue& value, const JsonValue& names, const std::string& path) {
  absl::Status status;
  if (value.kind == JsonValue::Kind::kList) {
    for (size_t i = 0; i < value.items.size(); ++i)
      status.Update(CheckUnmatchedItem(value.items[i], names, absl::StrCat(path, "[", i, "]")));
  }
  if (value.kind != JsonValue::Kind::kObject) return status;
  for (const JsonValue& masked : names.items) {
    const JsonValue* member = value.Find(masked.name);
    if (member == nullptr) {
      return absl::InvalidArgumentError(
          absl::StrCat(path, " leaves out ", wire::Quoted(masked.name),
                       ", which is masked in an item that the patch removes; give it a value or null, or "
                       "change the list's length and its items in separate patches"));
    }
    status.Update(CheckUnmatchedItem(*member, masked, absl::StrCat(path, ".", masked.name)));
  }
  return status;
}

// Another type might show the values that the old type of an Any masks.
absl::Status CheckKeepsMaskingType(const JsonValue& object, const OldValue& old, const std::string& path) {
  const JsonValue* type = object.Find("@type");
  if (type == nullptr || old.real == nullptr) return absl::OkStatus();
  const JsonValue* old_type = old.shown->Find("@type");
  if (old_type == nullptr || old_type->text == type->text || !HasMask(*old.shown)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      path.empty() ? std::string("the message") : path,
      " has masked fields, so its type cannot change; remove it with one patch, and set it with another"));
}

// Puts the real value in place of each "***" in a patch.
absl::Status RestoreMasked(JsonValue& patch, const OldValue& old, const std::string& path, bool in_list) {
  if (IsMask(patch)) {
    if (old.real == nullptr || !IsMask(*old.shown)) {
      return absl::InvalidArgumentError(
          absl::StrCat(path, R"( is "***", but it is not clear which masked value that stands for)"));
    }
    std::string name = std::move(patch.name);
    patch = *old.real;
    patch.name = std::move(name);
    return absl::OkStatus();
  }
  absl::Status status;
  if (patch.kind == JsonValue::Kind::kObject) {
    status = CheckKeepsMaskingType(patch, old, path);
    if (in_list) status.Update(CheckNamesMaskedMembers(patch, old, path));
    for (JsonValue& member : patch.items) {
      status.Update(RestoreMasked(member, old.Member(member.name),
                                  absl::StrCat(path, path.empty() ? "" : ".", member.name), in_list));
    }
  } else if (patch.kind == JsonValue::Kind::kList) {
    const auto matches = MatchItems(patch, old.is_list() ? *old.shown : JsonValue());
    const JsonValue lost = MaskedNamesOfUnmatched(old, matches);
    for (size_t i = 0; i < matches.size(); ++i) {
      const std::string item_path = absl::StrCat(path, "[", i, "]");
      status.Update(RestoreMasked(patch.items[i], matches[i] ? old.Item(*matches[i]) : OldValue(), item_path,
                                  /*in_list=*/true));
      if (!matches[i]) status.Update(CheckUnmatchedItem(patch.items[i], lost, item_path));
    }
  }
  return status;
}

absl::StatusOr<JsonValue> AsJsonValue(const google::protobuf::Message& message, Masking masking) {
  const absl::StatusOr<std::string> text = protojson::Print(message, masking);
  return text.ok() ? JsonValue::Parse(*text) : text.status();
}

}  // namespace

void MergePatch(const JsonValue& patch, JsonValue& target) {
  if (patch.kind != JsonValue::Kind::kObject) {
    target = {.kind = patch.kind, .text = patch.text, .items = patch.items, .name = target.name};
    return;
  }
  if (target.kind != JsonValue::Kind::kObject)
    target = {.kind = JsonValue::Kind::kObject, .name = target.name};
  std::map<std::string, size_t> indexes;
  for (size_t i = 0; i < target.items.size(); ++i) indexes[target.items[i].name] = i;
  std::set<std::string> removed;
  for (const JsonValue& member : patch.items) {
    const auto [index, is_new] = indexes.try_emplace(member.name, target.items.size());
    if (is_new) target.items.push_back({.name = member.name});
    MergePatch(member, target.items[index->second]);
    if (member.kind == JsonValue::Kind::kNull) removed.insert(member.name);
  }
  std::erase_if(target.items, [&](const JsonValue& member) { return removed.contains(member.name); });
}

absl::Status MergePatch(const JsonValue& patch, google::protobuf::Message& message) {
  absl::StatusOr<JsonValue> real = AsJsonValue(message, Masking::kOff);
  if (!real.ok()) return real.status();
  const absl::StatusOr<JsonValue> shown = AsJsonValue(message, Masking::kOn);
  if (!shown.ok()) return shown.status();
  JsonValue restored = patch;
  absl::Status status = FieldRenamer().InMessage(*message.GetDescriptor(), restored);
  status.Update(RestoreMasked(restored, {&*real, &*shown}, "", /*in_list=*/false));
  if (!status.ok()) return status;
  MergePatch(restored, *real);
  const std::unique_ptr<google::protobuf::Message> patched(message.New());
  status = protojson::ParseWithUnknownFields(*real, *patched);
  if (status.ok()) message.GetReflection()->Swap(&message, patched.get());
  return status;
}

}  // namespace waybill::view
