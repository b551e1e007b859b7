#include "broker/core/application/schema_gate.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "broker/core/notice.h"
#include "broker/core/queue/queue_counters.h"
#include "rpc/wire/topics.h"

namespace waybill::core {
namespace {

// After this long, a check that has found something stops counting, and one that could only warn lets its
// instances start.
constexpr Millis kLongestWaitForCheck = 2000;
constexpr Millis kSchemaRefusalLife = 10'000;

}  // namespace

bool SchemaGate::HasOtherAppearedSince(Millis time) const {
  return last_admitted_at_ >= time ||
         std::ranges::any_of(schema_.versions(), [time](const admin::SchemaVersion& other) {
           return other.since_at_ms() >= time;
         });
}

void SchemaGate::RememberRefusal(uint64_t digest, const absl::Status& verdict,
                                 const std::vector<std::string>& reasons) {
  const QueueCounters& counters = context_.queue.counters();
  refusal_ = Refusal{.digest = digest,
                     .verdict = absl::FailedPreconditionError(absl::StrCat(
                         verdict.message(), " (found by an earlier check; the next is made within ",
                         kSchemaRefusalLife / 1000, " s)")),
                     .reasons = reasons,
                     .until = context_.deps.now.steady + kSchemaRefusalLife,
                     .last_version = LastVersion(),
                     .messages = counters.messages(),
                     .dead = counters.record().dead(),
                     .instances = context_.instances.CountActive()};
}

// Not if an operator may have removed the cause.
bool SchemaGate::IsStillRefused(uint64_t digest) const {
  const QueueCounters& counters = context_.queue.counters();
  return refusal_ && refusal_->digest == digest && context_.deps.now.steady < refusal_->until &&
         context_.settings.schema_changes() == admin::REFUSE && refusal_->last_version == LastVersion() &&
         counters.messages() >= refusal_->messages && counters.record().dead() >= refusal_->dead &&
         context_.instances.CountActive() == refusal_->instances;
}

bool SchemaGate::NeedsCheck(const Release& release, const CheckRequest& request) const {
  if (!release.schema || schema_.versions().empty()) return false;
  const admin::SchemaVersion* version = schema_.VersionOf(release);
  if (version == nullptr) return true;
  const bool has_just_left = context_.deps.now.wall < version->until_at_ms() + rollout_.grace();
  if (version->until_at_ms() == 0) return false;
  return !request.is_reconnecting || !has_just_left || HasOtherAppearedSince(version->until_at_ms());
}

void SchemaGate::Check(const std::shared_ptr<const Release>& release, CheckRequest request) {
  if (!NeedsCheck(*release, request)) return request.on_decided(absl::OkStatus(), {});
  const uint64_t digest = release->outline->digest;
  if (request.connection != 0 && request.may_be_refused && IsStillRefused(digest))
    return request.on_decided(refusal_->verdict, refusal_->reasons);
  const auto [entry, is_new] = pending_.try_emplace(digest, Pending{.release = release});
  entry->second.requests.push_back(std::move(request));
  if (is_new) Start(digest);
}

// The scan goes on to its next page, since a client that has waited too long offers again at once.
bool SchemaGate::Cancel(ConnectionId connection) {
  for (auto& [digest, pending] : pending_) {
    const auto found = std::ranges::find(pending.requests, connection, &CheckRequest::connection);
    if (found == pending.requests.end()) continue;
    found->on_cancelled();
    pending.requests.erase(found);
    return true;
  }
  return false;
}

bool SchemaGate::Refuses(const Pending& pending) const {
  return context_.settings.schema_changes() == admin::REFUSE && !pending.is_admitted &&
         std::ranges::all_of(pending.requests, &CheckRequest::may_be_refused);
}

uint32_t SchemaGate::LastVersion() const {
  return schema_.versions().empty() ? 0 : schema_.versions().rbegin()->number();
}

// While others handle a method, its calls are not stranded by an earlier release that restarts, nor by an
// instance that hosts other services altogether.
void SchemaGate::AllowMethodsOfOthers(const Release& release, SchemaComparison& comparison) const {
  const admin::SchemaVersion* version = schema_.VersionOf(release);
  const bool has_just_left =
      version != nullptr && context_.deps.now.wall < version->until_at_ms() + rollout_.grace();
  for (const auto& [digest, other] : rollout_.connected()) {
    for (const std::string& name : other->methods) {
      const std::string service_name = name.substr(0, name.find('/'));
      if (has_just_left ||
          std::ranges::count(release.schema->services(), service_name, &wire::HostedService::name) == 0)
        comparison.AllowMissing(name);
    }
  }
  // The type of an event that it handles need not be in its services' files.
  for (const std::string& name : release.methods) {
    if (name.starts_with(wire::kEventMethodPrefix)) comparison.AllowMissing(name);
  }
}

void SchemaGate::Start(uint64_t digest) {
  Pending& pending = pending_.at(digest);
  const DispatchContext::Deps& deps = context_.deps;
  const std::string& application = context_.queue.name();
  pending.findings = {};
  pending.started = deps.now.steady;
  pending.last_version = LastVersion();
  auto comparison =
      SchemaComparison::Create(application, pending.release->outline->schema, schema_.versions());
  if (!comparison.ok()) {
    pending.findings.Add(absl::StrCat("it is not checked, because ", comparison.status().message()),
                         admin::SchemaFinding::NOTHING, 0, "");
    return Finish(digest);
  }
  AllowMethodsOfOthers(*pending.release, **comparison);
  schema_.CompareWithCurrent(**comparison, pending.findings);
  if (!(*comparison)->HasChanges()) return Finish(digest);
  pending.scan =
      std::make_shared<SchemaScan>(SchemaScan::Deps{deps.settings, deps.now, deps.effects, queues_},
                                   application + "@" + deps.settings.node, *std::move(comparison));
  ReadPage(digest, "");
}

void SchemaGate::ReadPage(uint64_t digest, const std::string& cursor) {
  SchemaScan::ReadPage(pending_.at(digest).scan, cursor,
                       [this, digest](const wire::SchemaFindings& findings, const std::string& next) {
                         OnPage(digest, findings, next);
                       })
      .IgnoreError();
}

void SchemaGate::OnPage(uint64_t digest, const wire::SchemaFindings& findings, const std::string& cursor) {
  Pending& pending = pending_.at(digest);
  if (pending.requests.empty() && !pending.is_admitted) return void(pending_.erase(digest));
  // Another schema has been admitted meanwhile, and was not compared with this one.
  if (!pending.is_admitted && pending.last_version != LastVersion()) return Start(digest);
  pending.findings.Add(findings);
  const bool is_late = context_.deps.now.steady >= pending.started + kLongestWaitForCheck;
  if (cursor.empty() || (is_late && !pending.findings.is_compatible())) return Finish(digest);
  ReadPage(digest, cursor);
  if (!is_late || Refuses(pending)) return;
  pending.is_admitted = true;
  for (const CheckRequest& request : std::exchange(pending.requests, {}))
    request.on_decided(absl::OkStatus(), {});
}

void SchemaGate::Finish(uint64_t digest) {
  const Pending pending = std::move(pending_.extract(digest).mapped());
  const std::string& application = context_.queue.name();
  const std::vector<std::string> reasons = pending.findings.Reasons();
  const bool is_refused = !reasons.empty() && Refuses(pending);
  std::vector<std::string> warnings;
  warnings.reserve(reasons.size());
  for (const std::string& reason : reasons)
    warnings.push_back(
        (is_refused ? "an incompatible schema was refused: " : "an incompatible schema is in use: ") +
        reason);
  if (schema_.SetWarnings(digest, warnings)) save_();
  absl::Status verdict;
  if (is_refused) {
    verdict = absl::FailedPreconditionError(
        absl::StrCat("application \"", application,
                     "\" has schema_changes = \"refuse\", and this schema is incompatible: ",
                     absl::StrJoin(reasons, ". Also, ")));
  } else if (const std::vector<std::string> notes = pending.findings.Notes(); !notes.empty()) {
    context_.deps.effects.Log(
        Severity::kInfo,
        absl::StrCat("application \"", application, "\" has a new schema: ", notes.front(),
                     notes.size() == 1 ? "" : absl::StrCat(" (and ", notes.size() - 1, " more)")));
  }
  if (is_refused) {
    RememberRefusal(digest, verdict, reasons);
  } else {
    refusal_.reset();
    last_admitted_at_ = context_.deps.now.wall;
  }
  for (const CheckRequest& request : pending.requests) request.on_decided(verdict, reasons);
}

}  // namespace waybill::core
