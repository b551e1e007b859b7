#include "broker/core/application/eligibility.h"

#include <algorithm>

#include "rpc/wire/topics.h"

namespace waybill::core {
namespace {

bool AnyMatches(const std::vector<wire::Subscription>& subscriptions, const Entry& entry) {
  const wire::Message& event = entry.envelope();
  return !event.topic().empty() && std::ranges::any_of(subscriptions, [&](const wire::Subscription& one) {
    return (one.method().empty() || one.method() == event.method()) &&
           wire::TopicMatches(one.pattern(), event.topic());
  });
}

}  // namespace

bool Eligibility::AllowsMethod(const Release& release, const std::string& method) const {
  return !release.schema || release.methods.contains(method) ||
         !(connected_methods.contains(method) || awaited_methods.contains(method));
}

bool Eligibility::AllowsEvent(const Release& release, const Entry& entry) const {
  if (entry.envelope().topic().empty() || AnyMatches(release.subscriptions, entry) ||
      AnyMatches(general, entry))
    return true;
  if (AnyMatches(connected, entry)) return false;
  return !release.declares_subscriptions || !(AnyMatches(awaited, entry) || HasEndedSubscription(entry));
}

bool Eligibility::IsAwaited(const Entry& entry) const {
  return awaited_methods.contains(entry.envelope().method()) || AnyMatches(awaited, entry);
}

// An operator who retries such a dead letter wants any handler of its type to get it.
bool Eligibility::HasEndedSubscription(const Entry& entry) const {
  return !entry.state.redriven() && AnyMatches(ended, entry) && !AnyMatches(general, entry) &&
         !AnyMatches(connected, entry) && !AnyMatches(awaited, entry);
}

}  // namespace waybill::core
