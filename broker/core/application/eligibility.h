#pragma once

#include <set>
#include <string>
#include <vector>

#include "broker/core/application/release.h"
#include "broker/core/queue/entry.h"
#include "waybill/message.pb.h"

namespace waybill::core {

// Which releases may get a message, while an application's releases differ in their methods or subscriptions.
// Rollout fills it in.
struct Eligibility {
  // For an instance that would take the method. One with a schema does not get what only others have.
  bool AllowsMethod(const Release& release, const std::string& method) const;
  // An event of a subscription in code goes to the instances that declare it.
  bool AllowsEvent(const Release& release, const Entry& entry) const;

  // These are for a message that no connected instance may get. In the first case it belongs to a release
  // that has left within the grace period.
  bool IsAwaited(const Entry& entry) const;
  bool HasEndedSubscription(const Entry& entry) const;

  // If false, there is nothing to ask.
  bool is_mixed = false;
  // The methods of the connected releases, and those in their grace period.
  std::set<std::string> connected_methods;
  std::set<std::string> awaited_methods;
  // The same for subscriptions in code, and those that have ended.
  std::vector<wire::Subscription> connected;
  std::vector<wire::Subscription> awaited;
  std::vector<wire::Subscription> ended;
  // Those from the settings and the admin API, whose events any instance may get.
  std::vector<wire::Subscription> general;
};

}  // namespace waybill::core
