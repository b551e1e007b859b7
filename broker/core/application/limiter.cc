#include "broker/core/application/limiter.h"

#include <algorithm>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "broker/core/queue/fifo_table.h"
#include "rpc/wire/flow.h"
#include "rpc/wire/names.h"

namespace waybill::core {
namespace {

// About 30 years. It keeps sums of times far from overflow.
constexpr int64_t kMaxTolerance = 1'000'000'000'000'000'000;
constexpr size_t kMinTenantsToSweep = 1024;

// The application's scope, and then the method's, as far as they exist.
template <typename Scopes>
auto ScopesOf(Scopes& scopes, const wire::Message& call) {
  absl::InlinedVector<decltype(&*scopes.begin()), 2> found;
  if (!scopes.empty() && scopes.begin()->first.empty()) found.push_back(&*scopes.begin());
  if (const auto own = scopes.find(call.method()); own != scopes.end() && !own->first.empty())
    found.push_back(&*own);
  return found;
}

}  // namespace

Limiter::Rule Limiter::RuleFrom(const std::string& rate, uint32_t burst, uint32_t max_running) {
  Rule rule{.rate_text = rate, .max_running = max_running};
  if (rate.empty()) return rule;
  const int64_t interval = absl::ToInt64Nanoseconds(wire::ParseRate(rate).value_or(absl::ZeroDuration()));
  if (interval == 0) return rule;
  const int64_t ahead = std::min<int64_t>(std::max<uint32_t>(burst, 1) - 1, kMaxTolerance / interval);
  rule.rate = {.interval = interval, .tolerance = ahead * interval};
  return rule;
}

template <typename Settings>
void Limiter::AddScope(const std::string& method, const Settings& settings, Scopes& old) {
  Scope scope = std::move(old[method]);
  scope.all = RuleFrom(settings.rate(), settings.burst(), settings.max_running());
  scope.per_tenant =
      RuleFrom(settings.rate_per_tenant(), settings.burst(), settings.max_running_per_tenant());
  scope.max_messages_per_tenant = settings.max_messages_per_tenant();
  if (scope.all.empty() && scope.per_tenant.empty() && scope.max_messages_per_tenant == 0) return;
  scope.usage.running = 0;
  for (auto& [tenant, usage] : scope.tenants) usage.running = 0;
  has_rates_ |= scope.all.rate.interval != 0 || scope.per_tenant.rate.interval != 0;
  scopes_.emplace(method, std::move(scope));
}

void Limiter::Configure(const admin::ApplicationSettings& settings) {
  Scopes old = std::exchange(scopes_, {});
  has_rates_ = false;
  AddScope("", settings, old);
  for (const admin::MethodSettings& method : settings.methods()) AddScope(method.name(), method, old);
}

std::set<std::string, std::less<>> Limiter::LimitedMethods() const {
  std::set<std::string, std::less<>> methods;
  for (const auto& [method, scope] : scopes_) {
    if (!method.empty()) methods.insert(method);
  }
  return methods;
}

Millis Limiter::Usage::BlockedUntil(const Rule& rule, Millis now) const {
  if (rule.max_running != 0 && running >= rule.max_running) return kNever;
  const Millis next = meter.NextStart(rule.rate);
  return next > now ? next : 0;
}

std::optional<Limiter::Wait> Limiter::Check(const wire::Message& call, Millis now) const {
  const auto scopes = ScopesOf(scopes_, call);
  for (const auto* entry : scopes) {
    const auto& [method, scope] = *entry;
    if (const Millis until = scope.usage.BlockedUntil(scope.all, now))
      return Wait{.of_method = !method.empty(), .until = until};
  }
  for (const auto* entry : scopes) {
    const auto& [method, scope] = *entry;
    const auto tenant = scope.tenants.find(call.tenant());
    if (tenant == scope.tenants.end()) continue;
    if (const Millis until = tenant->second.BlockedUntil(scope.per_tenant, now))
      return Wait{.of_method = !method.empty(), .of_tenant = true, .until = until};
  }
  return std::nullopt;
}

std::string Limiter::Describe(const Wait& wait, const wire::Message& call) const {
  const Scope& scope = scopes_.at(wait.of_method ? call.method() : "");
  const Rule& rule = wait.of_tenant ? scope.per_tenant : scope.all;
  const char* const suffix = wait.of_tenant ? "_per_tenant" : "";
  return absl::StrCat("the limit ",
                      wait.until == kNever ? absl::StrCat("max_running", suffix, " = ", rule.max_running)
                                           : absl::StrCat("rate", suffix, " = ", rule.rate_text),
                      wait.of_method ? " of the method " + call.method() : " of the application",
                      wait.of_tenant ? ", for the tenant " + wire::Quoted(call.tenant()) : "");
}

absl::Status Limiter::CheckRoom(const wire::Message& message, const FifoTable& fifos) const {
  if (message.tenant().empty()) return absl::OkStatus();
  for (const auto* entry : ScopesOf(scopes_, message)) {
    const auto& [method, scope] = *entry;
    const uint64_t limit = scope.max_messages_per_tenant;
    if (limit == 0 || fifos.MessagesOf(message.tenant(), method) < limit) continue;
    return absl::ResourceExhaustedError(
        absl::StrCat("the tenant ", wire::Quoted(message.tenant()), " is at its limit of ", limit,
                     " messages", method.empty() ? "" : " for ", method, " (max_messages_per_tenant)"));
  }
  return absl::OkStatus();
}

template <typename Visit>
void Limiter::ForEachUsage(const wire::Message& call, Visit visit) {
  for (auto* entry : ScopesOf(scopes_, call)) {
    Scope& scope = entry->second;
    visit(scope.all, scope.usage);
    if (!call.tenant().empty() && !scope.per_tenant.empty())
      visit(scope.per_tenant, scope.tenants[call.tenant()]);
  }
}

void Limiter::OnStarted(const wire::Message& call, Millis now) {
  ForEachUsage(call, [now](const Rule& rule, Usage& usage) {
    usage.meter.CountStart(rule.rate, now);
    ++usage.running;
  });
  Sweep(now);
}

void Limiter::CountRunning(const wire::Message& call) {
  ForEachUsage(call, [](const Rule& /*rule*/, Usage& usage) { ++usage.running; });
}

void Limiter::OnEnded(const wire::Message& call) {
  ForEachUsage(call, [](const Rule& /*rule*/, Usage& usage) { --usage.running; });
}

void Limiter::Sweep(Millis now) {
  for (auto& entry : scopes_) {
    Scope& scope = entry.second;
    if (scope.tenants.size() < std::max(scope.sweep_at_size, kMinTenantsToSweep)) continue;
    absl::erase_if(scope.tenants, [&](const auto& tenant) {
      return tenant.second.running == 0 && tenant.second.meter.IsAtRest(scope.per_tenant.rate, now);
    });
    scope.sweep_at_size = 2 * scope.tenants.size();
  }
}

}  // namespace waybill::core
