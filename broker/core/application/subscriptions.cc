#include "broker/core/application/subscriptions.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/account.h"
#include "broker/core/common/authorizer.h"
#include "broker/core/notice.h"
#include "rpc/wire/names.h"
#include "rpc/wire/topics.h"

namespace waybill::core {
namespace {

constexpr int kMaxSubscriptions = 1000;

absl::Status TooManySubscriptions() {
  return absl::ResourceExhaustedError(
      absl::StrCat("an application has at most ", kMaxSubscriptions, " subscriptions"));
}

std::string AccountIn(const google::protobuf::Map<std::string, std::string>& accounts,
                      const std::string& pattern) {
  const auto found = accounts.find(pattern);
  return found == accounts.end() ? "" : found->second;
}

}  // namespace

absl::Status Subscriptions::Check(const wire::Offer::Subscriptions& declared) const {
  absl::Status status;
  for (const wire::Subscription& subscription : declared.all())
    status.Update(wire::CheckTopicPattern(subscription.pattern()));
  if (declared.all_size() > kMaxSubscriptions) return TooManySubscriptions();
  // Two releases may differ in all of theirs.
  std::set<std::pair<std::string, std::string>> together;
  for (const auto* list : {&declared.all(), &std::as_const(record_).declared()}) {
    for (const wire::Subscription& subscription : *list)
      together.emplace(subscription.pattern(), subscription.method());
  }
  if (std::ssize(together) > 2 * kMaxSubscriptions) status.Update(TooManySubscriptions());
  return status;
}

absl::Status Subscriptions::Change(const admin::SubscriptionChange& change, const std::string& account) {
  const std::string& pattern = change.pattern();
  if (absl::Status valid = wire::CheckTopicPattern(pattern); !valid.ok()) return valid;
  auto& patterns = *record_.mutable_subscribed();
  auto& accounts = *record_.mutable_subscribed_by();
  const auto found = std::ranges::find(patterns, pattern);
  if (change.remove()) {
    if (found == patterns.end()) {
      return absl::NotFoundError(absl::StrCat("application \"", application_, "\" has no subscription ",
                                              wire::Quoted(pattern),
                                              ", but for any in its settings or its code"));
    }
    patterns.erase(found);
  } else if (found == patterns.end()) {
    if (patterns.size() >= kMaxSubscriptions) return TooManySubscriptions();
    patterns.Add(std::string(pattern));
  }
  change.remove() || account.empty() ? void(accounts.erase(pattern)) : void(accounts[pattern] = account);
  return absl::OkStatus();
}

bool Subscriptions::IsAllowed(const std::string& account, const std::string& pattern) const {
  if (account.empty() || settings_.accounts.empty()) return true;
  const auto found = std::ranges::find(settings_.accounts, account, &Account::name);
  return found != settings_.accounts.end() && Authorizer(*found).CheckSubscribe(application_, pattern).ok();
}

void Subscriptions::Update(const admin::ApplicationSettings& settings) {
  const std::set<std::string> was_suspended = std::exchange(suspended_, {});
  effective_.clear();
  const auto add = [&](const std::string& pattern, const std::string& method, const std::string& account) {
    if (IsAllowed(account, pattern)) {
      effective_.emplace_back().set_pattern(pattern);
      effective_.back().set_method(method);
    } else if (suspended_.insert(pattern).second && !was_suspended.contains(pattern)) {
      effects_.Log(
          Severity::kWarning,
          absl::StrCat("application \"", application_, "\" gets no events for ", wire::Quoted(pattern),
                       ": account ", wire::Quoted(account), " may no longer subscribe it to that"));
    }
  };
  for (const wire::Subscription& declared : record_.declared())
    add(declared.pattern(), declared.method(), AccountIn(record_.declared_by(), declared.pattern()));
  for (const std::string& pattern : settings.subscribe()) add(pattern, "", "");
  for (const std::string& pattern : record_.subscribed())
    add(pattern, "", AccountIn(record_.subscribed_by(), pattern));
}

}  // namespace waybill::core
