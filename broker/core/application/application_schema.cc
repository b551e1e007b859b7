#include "broker/core/application/application_schema.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/notice.h"
#include "broker/core/schema/schema_merge.h"
#include "rpc/wire/topics.h"

namespace waybill::core {
namespace {

// Past either, the oldest version that is not in use is forgotten.
constexpr int kMaxSchemaVersions = 16;
constexpr size_t kMaxSchemaVersionBytes = 8 * kMiB;
constexpr size_t kMaxMergedSchemas = 8;
constexpr int kMaxSchemaWarnings = 20;
constexpr Millis kSchemaWarningLife = Millis{24} * 60 * 60 * 1000;

using SchemaWarning = storage::Application::SchemaWarning;

template <typename Predicate>
bool EraseWarnings(storage::Application& record, Predicate predicate) {
  auto& warnings = *record.mutable_schema_warnings();
  const int before = warnings.size();
  warnings.erase(std::remove_if(warnings.begin(), warnings.end(), predicate), warnings.end());
  return warnings.size() != before;
}

}  // namespace

ApplicationSchema::ApplicationSchema(DispatchContext& context, const Rollout& rollout, Network& network,
                                     storage::Application& record)
    : context_(context), rollout_(rollout), network_(network), record_(record) {
  if (record_.has_added_schema()) given_ = AsRelease(record_.added_schema());
  // A store of release 0.1 has only the advert.
  const wire::Advert* advert = network_.adverts().Find({context_.deps.settings.node, context_.queue.name()});
  if (wire::Schema last; versions().empty() && advert != nullptr && !advert->content().empty() &&
                         last.ParseFromString(advert->content()))
    AddVersion(SchemaOutline(last), 0);
}

std::shared_ptr<const Release> ApplicationSchema::AsRelease(const wire::Schema& schema) {
  return std::make_shared<Release>(Release{.schema = schema, .outline = SchemaOutline(schema)});
}

const admin::SchemaVersion* ApplicationSchema::VersionOf(const Release& release) const {
  if (!release.outline) return nullptr;
  const auto found = std::ranges::find(versions(), release.outline->digest, &admin::SchemaVersion::digest);
  return found == versions().end() ? nullptr : &*found;
}

bool ApplicationSchema::SetGiven(std::shared_ptr<const Release> given) {
  if (!given && !given_) return false;
  given_ = std::move(given);
  return Update(/*keeps_last=*/false);
}

std::set<std::string> ApplicationSchema::OnlyGivenServices() const {
  std::set<std::string> services;
  if (!given_) return services;
  for (const wire::HostedService& service : given_->schema->services()) services.insert(service.name());
  for (const auto& [digest, release] : rollout_.connected()) {
    if (!release->schema) continue;
    for (const wire::HostedService& service : release->schema->services()) services.erase(service.name());
  }
  for (const std::string& method : record_.methods()) services.erase(method.substr(0, method.find('/')));
  return services;
}

bool ApplicationSchema::Update(bool keeps_last) {
  std::vector<const Release*> releases;
  for (const auto& [digest, release] : rollout_.connected()) {
    if (release->schema) releases.push_back(release.get());
  }
  if (releases.empty() && keeps_last) return false;
  if (given_) releases.push_back(given_.get());
  const bool marked = MarkInUse(releases);
  return Publish(std::move(releases)) || marked;
}

bool ApplicationSchema::MarkInUse(const std::vector<const Release*>& releases) {
  const Millis now = context_.deps.now.wall;
  std::set<uint64_t> in_use;
  for (const Release* release : releases) in_use.insert(release->outline->digest);
  bool changed = false;
  for (admin::SchemaVersion& version : *record_.mutable_schema_versions()) {
    if (in_use.contains(version.digest()) == (version.until_at_ms() == 0)) continue;
    version.set_until_at_ms(version.until_at_ms() == 0 ? now : 0);
    if (version.until_at_ms() != 0)
      EraseWarnings(record_,
                    [&](const SchemaWarning& warning) { return warning.digest() == version.digest(); });
    changed = true;
  }
  for (const Release* release : releases) {
    if (VersionOf(*release) != nullptr) continue;
    AddVersion(*release->outline, now);
    // A schema that was refused has been replaced by this one.
    EraseWarnings(record_, [&](const SchemaWarning& warning) { return !in_use.contains(warning.digest()); });
    changed = true;
  }
  return changed;
}

void ApplicationSchema::AddVersion(const SchemaOutline& outline, Millis since) {
  SchemaVersions& all = *record_.mutable_schema_versions();
  const uint32_t number = all.empty() ? 1 : all.rbegin()->number() + 1;
  admin::SchemaVersion& added = *all.Add();
  added.set_number(number);
  *added.mutable_schema() = outline.schema;
  added.set_digest(outline.digest);
  added.set_since_at_ms(since);
  size_t bytes = 0;
  for (const admin::SchemaVersion& version : all) bytes += version.schema().files().size();
  for (auto next = all.begin();
       next != all.end() && (all.size() > kMaxSchemaVersions || bytes > kMaxSchemaVersionBytes);) {
    if (next->until_at_ms() == 0) {
      ++next;
      continue;
    }
    bytes -= next->schema().files().size();
    next = all.erase(next);
  }
}

bool ApplicationSchema::Publish(std::vector<const Release*> releases) {
  const auto number = [this](const Release* release) { return VersionOf(*release)->number(); };
  std::ranges::stable_sort(releases, std::greater(), number);
  std::vector<const wire::Schema*> schemas;
  for (size_t i = 0; i < releases.size() && schemas.size() < kMaxMergedSchemas; ++i) {
    if (i == 0 || number(releases[i]) != number(releases[i - 1])) schemas.push_back(&*releases[i]->schema);
  }
  const wire::Schema merged = schemas.empty() ? wire::Schema() : MergeSchemas(schemas);
  if (!network_.PublishSchema(context_.queue.name(), merged.SerializeAsString())) return false;
  *record_.mutable_services() = merged.services();
  return true;
}

void ApplicationSchema::CompareWithCurrent(const SchemaComparison& comparison,
                                           wire::SchemaFindings& findings) const {
  const std::string& node = context_.deps.settings.node;
  std::map<uint32_t, uint64_t> instances;
  for (const auto& [connection, instance] : context_.instances.all()) {
    if (instance.active) ++instances[instance.schema_version];
  }
  std::set<std::string> events;
  for (const std::string& name : record_.methods()) {
    if (name.starts_with(wire::kEventMethodPrefix)) events.insert(name);
  }
  for (const admin::SchemaVersion& version : versions()) {
    if (version.until_at_ms() != 0) continue;
    const uint64_t count = instances[version.number()];
    for (const std::string& change :
         count > 0 ? comparison.TypeChangesBeside(version.number(), events, record_.stateful())
                   : comparison.TypeChangesSince(version.number(), events))
      findings.Add(change, count > 0 ? admin::SchemaFinding::INSTANCES : admin::SchemaFinding::NOTHING, count,
                   node);
    for (const std::string& change : comparison.MethodsRemovedSince(version.number()))
      findings.Add(change, admin::SchemaFinding::NOTHING, 0, node);
  }
}

bool ApplicationSchema::SetWarnings(uint64_t digest, const std::vector<std::string>& warnings) {
  const Millis now = context_.deps.now.wall;
  EraseWarnings(record_,
                [&](const SchemaWarning& warning) { return warning.at_ms() + kSchemaWarningLife < now; });
  const bool had_some =
      EraseWarnings(record_, [&](const SchemaWarning& warning) { return warning.digest() == digest; });
  auto& kept = *record_.mutable_schema_warnings();
  for (size_t i = 0; i < warnings.size() && i < kMaxSchemaWarnings; ++i) {
    if (kept.size() == kMaxSchemaWarnings) kept.erase(kept.begin());
    SchemaWarning& added = *kept.Add();
    added.set_digest(digest);
    added.set_text(warnings[i]);
    added.set_at_ms(now);
    if (!had_some) {
      context_.deps.effects.Log(Severity::kWarning,
                                absl::StrCat("application \"", context_.queue.name(), "\": ", warnings[i]));
    }
  }
  return had_some || !warnings.empty();
}

void ApplicationSchema::AddWarnings(admin::ApplicationStatus& status) const {
  for (const SchemaWarning& warning : record_.schema_warnings()) {
    if (warning.at_ms() + kSchemaWarningLife >= context_.deps.now.wall) status.add_warnings(warning.text());
  }
}

}  // namespace waybill::core
