#include "broker/core/application/rollout.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "broker/core/common/digest.h"
#include "broker/core/notice.h"
#include "rpc/wire/names.h"
#include "rpc/wire/topics.h"

namespace waybill::core {
namespace {

constexpr int kMaxEndedSubscriptions = 1000;
constexpr int kMaxGraceWarnings = 10;

std::pair<std::string, std::string> PatternAndMethod(const wire::Subscription& subscription) {
  return {subscription.pattern(), subscription.method()};
}

std::string SubscriptionText(const std::string& pattern, const std::string& method) {
  const bool is_typed = method.starts_with(wire::kEventMethodPrefix);
  return absl::StrCat("the subscription to ", wire::Quoted(pattern),
                      is_typed ? " for " + method.substr(wire::kEventMethodPrefix.size()) : "");
}

std::string WholeSecondsText(Millis span) {
  return absl::FormatDuration(absl::Ceil(absl::Milliseconds(span), absl::Seconds(1)));
}

}  // namespace

Millis Rollout::grace() const { return context_.DeployGrace(); }

std::shared_ptr<const Release> Rollout::ReleaseOf(const wire::Offer& offer,
                                                  const std::string& account) const {
  const uint64_t digest = Digest({account, " ", offer.SerializeAsString()});
  if (const auto known = connected_.find(digest); known != connected_.end()) return known->second;
  auto release = std::make_shared<Release>();
  release->digest = digest;
  release->account = account;
  release->declares_subscriptions = offer.has_subscriptions();
  release->subscriptions.assign(offer.subscriptions().all().begin(), offer.subscriptions().all().end());
  if (offer.has_schema()) {
    release->schema = offer.schema();
    release->outline.emplace(offer.schema());
    if (offer.takes_anything()) release->methods = release->outline->methods;
  }
  for (const wire::Offer::Method& handler : offer.methods()) release->methods.insert(handler.name());
  return release;
}

bool Rollout::FindConnected() {
  Releases found;
  for (const auto& [connection, instance] : context_.instances.all()) {
    if (instance.active) found.try_emplace(instance.release->digest, instance.release);
  }
  if (std::ranges::equal(found, connected_, {}, &Releases::value_type::first, &Releases::value_type::first))
    return false;
  connected_ = std::move(found);
  return true;
}

bool Rollout::Update() {
  was_missing_since_ = std::exchange(missing_since_, {});
  next_update_ = kNever;
  Eligibility eligibility;
  bool changed = UpdateMethods(eligibility);
  changed |= UpdateSubscriptions(eligibility);
  was_missing_since_.clear();
  eligibility.ended.assign(record_.ended_subscriptions().begin(), record_.ended_subscriptions().end());
  for (const std::string& pattern : context_.settings.subscribe())
    eligibility.general.emplace_back().set_pattern(pattern);
  for (const std::string& pattern : record_.subscribed())
    eligibility.general.emplace_back().set_pattern(pattern);
  eligibility.is_mixed = connected_.size() > 1 || !eligibility.awaited_methods.empty() ||
                         !eligibility.awaited.empty() || !eligibility.ended.empty();
  context_.instances.SetEligibility(std::move(eligibility));
  return changed;
}

bool Rollout::IsGraceOver(const Name& name) {
  const Millis now = context_.deps.now.steady;
  const auto running = was_missing_since_.find(name);
  const Millis since = running == was_missing_since_.end() ? now : running->second;
  if (now >= since + grace()) return true;
  missing_since_[name] = since;
  next_update_ = std::min(next_update_, since + grace());
  return false;
}

bool Rollout::UpdateMethods(Eligibility& eligibility) {
  // A receiver of raw messages or a router says nothing about which methods the application has.
  bool any_names_methods = false;
  for (const auto& [digest, release] : connected_) {
    any_names_methods |= !release->methods.empty();
    eligibility.connected_methods.insert(release->methods.begin(), release->methods.end());
  }
  for (const std::string& name : record_.methods()) {
    if (eligibility.connected_methods.contains(name)) continue;
    if (!any_names_methods || !IsGraceOver({"", name})) {
      eligibility.awaited_methods.insert(name);
    } else if (!name.starts_with(wire::kEventMethodPrefix)) {
      context_.deps.effects.Log(
          Severity::kWarning,
          absl::StrCat("application \"", context_.queue.name(), "\" no longer has the method ", name,
                       "; calls of it now use up their attempts and become dead letters"));
    }
  }
  std::set<std::string> all = eligibility.connected_methods;
  all.insert(eligibility.awaited_methods.begin(), eligibility.awaited_methods.end());
  if (std::ranges::equal(all, record_.methods())) return false;
  record_.mutable_methods()->Assign(all.begin(), all.end());
  return true;
}

bool Rollout::UpdateSubscriptions(Eligibility& eligibility) {
  bool any_declares = false;
  std::set<Name> names;
  std::map<std::string, std::string> accounts;
  for (const auto& [digest, release] : connected_) {
    any_declares |= release->declares_subscriptions;
    for (const wire::Subscription& subscription : release->subscriptions) {
      if (names.insert(PatternAndMethod(subscription)).second) eligibility.connected.push_back(subscription);
      accounts.try_emplace(subscription.pattern(), release->account);
    }
  }
  bool changed = names.size() != static_cast<size_t>(std::ranges::count_if(
                                     record_.declared(), [&](const wire::Subscription& subscription) {
                                       return names.contains(PatternAndMethod(subscription));
                                     }));
  auto& ended = *record_.mutable_ended_subscriptions();
  ended.erase(std::remove_if(ended.begin(), ended.end(),
                             [&](const auto& one) { return names.contains(PatternAndMethod(one)); }),
              ended.end());
  auto& declared_by = *record_.mutable_declared_by();
  for (const wire::Subscription& subscription : record_.declared()) {
    if (!names.insert(PatternAndMethod(subscription)).second) continue;
    if (any_declares && IsGraceOver(PatternAndMethod(subscription))) {
      EndSubscription(subscription);
      changed = true;
    } else {
      eligibility.awaited.push_back(subscription);
      accounts.try_emplace(subscription.pattern(), declared_by[subscription.pattern()]);
    }
  }
  for (const auto& [pattern, account] : accounts) changed |= declared_by[pattern] != account;
  if (!changed) return false;
  record_.mutable_declared()->Assign(eligibility.connected.begin(), eligibility.connected.end());
  record_.mutable_declared()->Add(eligibility.awaited.begin(), eligibility.awaited.end());
  declared_by.clear();
  for (const auto& [pattern, account] : accounts) declared_by[pattern] = account;
  return true;
}

void Rollout::EndSubscription(const wire::Subscription& subscription) {
  auto& ended = *record_.mutable_ended_subscriptions();
  if (ended.size() == kMaxEndedSubscriptions) ended.erase(ended.begin());
  *ended.Add() = subscription;
  context_.deps.effects.Log(
      Severity::kWarning,
      absl::StrCat("application \"", context_.queue.name(),
                   "\": ", SubscriptionText(subscription.pattern(), subscription.method()),
                   " has ended, since no instance has declared it for ", WholeSecondsText(grace()),
                   "; its events that are left become dead letters"));
}

void Rollout::AddWarnings(admin::ApplicationStatus& status) const {
  int count = 0;
  // Subscriptions come last in the map, and matter most.
  for (auto next = missing_since_.rbegin(); next != missing_since_.rend() && count < kMaxGraceWarnings;
       ++next) {
    const auto& [pattern, name] = next->first;
    if (pattern.empty() && name.starts_with(wire::kEventMethodPrefix)) continue;
    const std::string left = WholeSecondsText(next->second + grace() - context_.deps.now.steady);
    status.add_warnings(
        pattern.empty()
            ? absl::StrCat("no instance has the method ", name, " any more; its calls wait for ", left)
            : absl::StrCat("no instance declares ", SubscriptionText(pattern, name), " any more; it ends in ",
                           left));
    ++count;
  }
}

}  // namespace waybill::core
