#include "broker/core/schema/schema_comparison.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "broker/core/common/digest.h"
#include "rpc/wire/names.h"
#include "rpc/wire/topics.h"
#include "waybill/options.pb.h"

namespace waybill::core {
namespace {

namespace pb = google::protobuf;

constexpr size_t kMaxUnchecked = 20;

std::string RemovalText(const std::string& method) {
  return absl::StrCat("the method ", method, " is removed");
}

bool HasEnumLostValues(const pb::EnumDescriptor& before, const SchemaTypes& after) {
  const pb::EnumDescriptor* now = after.pool().FindEnumTypeByName(before.full_name());
  for (int i = 0; now != nullptr && i < before.value_count(); ++i) {
    if (now->FindValueByNumber(before.value(i)->number()) == nullptr) return true;
  }
  return false;
}

// Compares a type, and those declared in it, with the types of the same names. Returns whether a type has
// gone, which may be an event's, or an enum has lost a value, which may be a saga's phase.
bool CompareDeclared(const pb::Descriptor& before, const SchemaTypes& after, TypeComparison& comparison) {
  const pb::Descriptor* now = after.pool().FindMessageTypeByName(before.full_name());
  if (now != nullptr) comparison.Compare(before, *now);
  bool lost = now == nullptr;
  for (int i = 0; i < before.nested_type_count(); ++i)
    lost |= CompareDeclared(*before.nested_type(i), after, comparison);
  for (int i = 0; i < before.enum_type_count(); ++i) lost |= HasEnumLostValues(*before.enum_type(i), after);
  return lost;
}

bool HasChangedDeclarations(const SchemaTypes& before, const SchemaTypes& after) {
  TypeComparison comparison;
  bool changed = false;
  Changes keys;
  for (const pb::FileDescriptor* file : before.files()) {
    for (int i = 0; i < file->message_type_count(); ++i) {
      const pb::Descriptor& type = *file->message_type(i);
      changed |= CompareDeclared(type, after, comparison);
      if (const pb::Descriptor* now = after.pool().FindMessageTypeByName(type.full_name()))
        AddKeyChange(type, *now, keys);
    }
    for (int i = 0; i < file->enum_type_count(); ++i)
      changed |= HasEnumLostValues(*file->enum_type(i), after);
  }
  return changed || !keys.empty() || !comparison.changes().empty();
}

// A handler refuses a call that streams otherwise than its method does.
void AddStreamingChange(const SchemaTypes& before, const SchemaTypes& after, const std::string& method,
                        Changes& changes) {
  const auto was = before.methods().find(method);
  const auto now = after.methods().find(method);
  if (was == before.methods().end() || now == after.methods().end()) return;
  if (was->second->client_streaming() != now->second->client_streaming() ||
      was->second->server_streaming() != now->second->server_streaming())
    changes.insert(absl::StrCat("the method ", method, " changes which of its sides stream"));
}

// What `reader` would misread of the requests, replies, events and states that `writer` writes.
Changes ChangesBetween(const SchemaTypes& writer, const SchemaTypes& reader,
                       const std::set<std::string>& events, bool has_states) {
  TypeComparison comparison;
  Changes changes;
  const auto compare_requests = [&](const std::string& method) {
    const pb::Descriptor* written = writer.RequestOf(method);
    const pb::Descriptor* expected = reader.RequestOf(method);
    if (written == nullptr || expected == nullptr) return;
    comparison.Compare(*written, *expected);
    AddKeyChange(*written, *expected, changes);
  };
  for (const std::string& event : events) compare_requests(event);
  for (const auto& [name, method] : writer.methods()) {
    compare_requests(name);
    AddStreamingChange(writer, reader, name, changes);
    if (const auto same = reader.methods().find(name); same != reader.methods().end())
      comparison.Compare(*method->output_type(), *same->second->output_type());
  }
  for (const pb::FileDescriptor* file : writer.files()) {
    for (int i = 0; has_states && i < file->message_type_count(); ++i)
      CompareDeclared(*file->message_type(i), reader, comparison);
  }
  changes.insert(comparison.changes().begin(), comparison.changes().end());
  return changes;
}

// Null if the schema does not declare it. A method need not be one that the schema hosts.
const pb::Descriptor* TypeOf(const StoredValue& value, const SchemaTypes& types) {
  if (value.kind == StoredValue::Kind::kRequest) return types.RequestOf(value.name);
  if (value.kind == StoredValue::Kind::kStepResult) return types.pool().FindMessageTypeByName(value.name);
  const pb::MethodDescriptor* method =
      types.pool().FindMethodByName(absl::StrReplaceAll(value.name, {{"/", "."}}));
  return method == nullptr ? nullptr : method->output_type();
}

}  // namespace

absl::StatusOr<std::unique_ptr<SchemaComparison>> SchemaComparison::Create(const std::string& application,
                                                                           const wire::Schema& schema,
                                                                           const SchemaVersions& versions) {
  absl::StatusOr<std::unique_ptr<SchemaTypes>> types = SchemaTypes::Parse(schema);
  if (!types.ok()) return types.status();
  std::unique_ptr<SchemaComparison> comparison(new SchemaComparison());
  comparison->types_ = *std::move(types);
  for (const auto& [name, method] : comparison->types_->methods())
    comparison->replies_[ReplyDigest(application, name)] = name;
  for (const admin::SchemaVersion& version : versions) comparison->AddVersion(version);
  return comparison;
}

void SchemaComparison::AddVersion(const admin::SchemaVersion& version) {
  absl::StatusOr<std::unique_ptr<SchemaTypes>> types = SchemaTypes::Parse(version.schema());
  if (!types.ok()) return;
  Version added{version.number(), version.since_at_ms(),
                version.until_at_ms() == 0 ? kNever : version.until_at_ms(), *std::move(types)};
  for (const auto& [name, method] : added.types->methods()) {
    const pb::Descriptor* now = types_->RequestOf(name);
    if (now != nullptr && FindKeyField(*method->input_type()) != nullptr)
      AddKeyChange(*method->input_type(), *now, added.key_changes);
  }
  versions_.push_back(std::move(added));
}

const SchemaComparison::Version* SchemaComparison::Find(uint32_t number) const {
  const auto found = std::ranges::find(versions_, number, &Version::number);
  return found == versions_.end() ? nullptr : &*found;
}

std::vector<const SchemaComparison::Version*> SchemaComparison::WritersBetween(Millis earliest,
                                                                               Millis latest) const {
  std::vector<const Version*> writers;
  for (const Version& version : versions_) {
    if (version.since <= latest && earliest <= version.until) writers.push_back(&version);
  }
  if (writers.empty()) writers.push_back(versions_.empty() ? nullptr : &versions_.front());
  return writers;
}

bool SchemaComparison::HasChanges() const {
  return std::ranges::any_of(versions_, [&](const Version& version) {
    return !MethodsRemovedSince(version.number).empty() || !TypeChangesSince(version.number, {}).empty() ||
           HasChangedDeclarations(*version.types, *types_);
  });
}

Changes SchemaComparison::TypeChangesSince(uint32_t version, const std::set<std::string>& events) const {
  const Version* before = Find(version);
  if (before == nullptr) return {};
  return ChangesBetween(*before->types, *types_, events, /*has_states=*/false);
}

Changes SchemaComparison::TypeChangesBeside(uint32_t version, const std::set<std::string>& events,
                                            bool has_states) const {
  const Version* running = Find(version);
  if (running == nullptr) return {};
  Changes changes = ChangesBetween(*running->types, *types_, events, has_states);
  // The other direction would mostly repeat these.
  if (!changes.empty()) return changes;
  for (const std::string& change : ChangesBetween(*types_, *running->types, events, has_states))
    changes.insert(absl::StrCat("from this schema back to the one that runs, ", change));
  return changes;
}

Changes SchemaComparison::MethodsRemovedSince(uint32_t version) const {
  Changes changes;
  if (const Version* before = Find(version)) {
    for (const auto& [name, method] : before->types->methods()) {
      if (IsRemoved(name)) changes.insert(RemovalText(name));
    }
  }
  return changes;
}

// A method that no version had is a sender's mistake. Before the first version, any may have been meant.
bool SchemaComparison::IsRemoved(const std::string& method) const {
  if (method.empty() || method.starts_with("waybill.") || types_->methods().contains(method) ||
      allowed_missing_.contains(method))
    return false;
  return versions_.empty() || std::ranges::any_of(versions_, [&](const Version& version) {
           return version.types->methods().contains(method);
         });
}

bool SchemaComparison::IsRemovedEvent(const std::string& method, Millis accepted_at) const {
  if (!method.starts_with(wire::kEventMethodPrefix) || types_->RequestOf(method) != nullptr ||
      allowed_missing_.contains(method))
    return false;
  return std::ranges::any_of(WritersAt(accepted_at), [&](const Version* version) {
    const pb::Descriptor* type = version == nullptr ? nullptr : version->types->RequestOf(method);
    return type != nullptr && !IsLibraryFile(std::string(type->file()->name()));
  });
}

Changes SchemaComparison::InMessage(const std::string& method, std::string_view payload,
                                    Millis accepted_at) const {
  if (IsRemoved(method)) return {RemovalText(method)};
  if (IsRemovedEvent(method, accepted_at))
    return {absl::StrCat("the event type ", method.substr(wire::kEventMethodPrefix.size()), " is removed")};
  Changes changes;
  const pb::Descriptor* reader = types_->RequestOf(method);
  if (reader == nullptr) return changes;
  for (const Version* version : WritersAt(accepted_at)) {
    const pb::Descriptor* writer = version == nullptr ? nullptr : version->types->RequestOf(method);
    AddChangesInValue(payload, writer, *reader, changes);
    if (writer != nullptr) AddKeyChange(*writer, *reader, changes);
    if (version != nullptr) AddStreamingChange(*version->types, *types_, method, changes);
  }
  return changes;
}

const Changes& SchemaComparison::SignalChanges(const Version& writer, const std::string& workflow) const {
  const auto [known, is_new] = signal_changes_.try_emplace({writer.number, workflow});
  const auto start = writer.types->methods().find(workflow);
  if (!is_new || start == writer.types->methods().end()) return known->second;
  TypeComparison comparison;
  for (const auto& [name, signal] : writer.types->methods()) {
    const MethodRules& rules = signal->options().GetExtension(waybill::method);
    const pb::Descriptor* reader = types_->RequestOf(name);
    if (reader != nullptr && rules.signal() && signal->service() == start->second->service() &&
        (rules.signal_of().empty() || rules.signal_of() == start->second->name()))
      comparison.Compare(*signal->input_type(), *reader);
  }
  for (const std::string& change : comparison.changes())
    known->second.insert(
        absl::StrCat(change, ", in a signal that open runs of ", workflow, " may have taken"));
  return known->second;
}

Changes SchemaComparison::InRun(const std::string& workflow, Millis started_at) const {
  Changes changes;
  for (const Version& version : versions_) {
    if (version.until < started_at) continue;
    const Changes& of_version = SignalChanges(version, workflow);
    changes.insert(of_version.begin(), of_version.end());
  }
  return changes;
}

Changes SchemaComparison::InResult(const wire::Result& result, Millis written_at) const {
  Changes changes;
  const auto method = replies_.find(result.reply_of());
  if (method == replies_.end()) return changes;
  const pb::Descriptor& reader = *types_->methods().at(method->second)->output_type();
  for (const Version* version : WritersAt(written_at)) {
    if (version == nullptr || !version->types->methods().contains(method->second)) continue;
    AddChangesInValue(result.payload(), version->types->methods().at(method->second)->output_type(), reader,
                      changes);
  }
  return changes;
}

Changes SchemaComparison::InState(const wire::State& state) const {
  const Version* writer = Find(state.schema_version());
  if (writer == nullptr && !versions_.empty()) writer = &versions_.front();
  Changes changes = writer == nullptr ? Changes() : writer->key_changes;
  if (SagaState saga; state.type() == saga.GetTypeName() && saga.ParseFromString(state.value())) {
    AddSaga(writer, saga, changes);
  } else {
    AddStoredValue(writer, state.type(), state.value(), changes);
  }
  return changes;
}

void SchemaComparison::AddStoredValue(const Version* writer, const std::string& type, std::string_view value,
                                      Changes& changes) const {
  if (const pb::Descriptor* reader = types_->pool().FindMessageTypeByName(type)) {
    AddChangesInValue(value, writer == nullptr ? nullptr : writer->types->pool().FindMessageTypeByName(type),
                      *reader, changes);
  } else if (!type.empty()) {
    NoteUnchecked("states of the type ", type);
  }
}

void SchemaComparison::NoteUnchecked(const std::string& what, const std::string& name) const {
  if (unchecked_.size() < kMaxUnchecked)
    unchecked_.insert(absl::StrCat(what, wire::Quoted(name), " are not checked, since the schema lacks it"));
}

Changes SchemaComparison::InValues(const StoredValues& values) const {
  Changes changes;
  for (const StoredValue& value : values) {
    const pb::Descriptor* reader = TypeOf(value, *types_);
    if (reader == nullptr) {
      const bool is_result = value.kind == StoredValue::Kind::kStepResult;
      if (value.kind != StoredValue::Kind::kRequest && !value.bytes.empty())
        NoteUnchecked(is_result ? "steps' results of the type " : "stored replies of the method ",
                      value.name);
      continue;
    }
    for (const Version* version : WritersBetween(value.earliest, value.latest))
      AddChangesInValue(value.bytes, version == nullptr ? nullptr : TypeOf(value, *version->types), *reader,
                        changes);
  }
  return changes;
}

void SchemaComparison::AddSaga(const Version* writer, const SagaState& saga, Changes& changes) const {
  const std::string& url = saga.data().type_url();
  AddStoredValue(writer, url.substr(url.rfind('/') + 1), saga.data().value(), changes);
  for (const SagaState::Reply& reply : saga.unheard()) {
    if (const pb::Descriptor* reader = types_->RequestOf(reply.method())) {
      AddChangesInValue(reply.payload(),
                        writer == nullptr ? nullptr : writer->types->RequestOf(reply.method()), *reader,
                        changes);
    }
  }
  const SagaState::PhaseValue& phase = saga.phase_value();
  const pb::EnumDescriptor* phases = types_->pool().FindEnumTypeByName(phase.type());
  if (phases != nullptr && phase.name() == saga.phase() && phases->FindValueByName(phase.name()) == nullptr &&
      phases->FindValueByNumber(phase.number()) == nullptr) {
    changes.insert(
        absl::StrCat("the phase ", wire::Quoted(phase.name()), " of ", phase.type(), " is removed"));
  }
}

}  // namespace waybill::core
