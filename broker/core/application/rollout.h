#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "broker/core/application/dispatch_context.h"
#include "broker/core/application/release.h"
#include "broker/core/now.h"
#include "waybill/storage.pb.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// The releases of an application that are connected, and the methods and subscriptions in code that follow
// from them.
//
// Each of those holds while a connected instance has it, while no instance is connected, and until only
// instances without it have been connected for the grace period. That period starts anew when the broker
// does, so the order in which instances come back does not matter.
class Rollout {
 public:
  // By digest.
  using Releases = std::map<uint64_t, std::shared_ptr<const Release>>;

  // It keeps the methods and subscriptions in `record`, and the instances' Eligibility current.
  Rollout(DispatchContext& context, storage::Application& record) : context_(context), record_(record) {}

  const Releases& connected() const { return connected_; }
  Millis grace() const;
  std::shared_ptr<const Release> ReleaseOf(const wire::Offer& offer, const std::string& account) const;

  // Looks at the active instances, and returns whether their releases have changed.
  bool FindConnected();
  // To be called after that, after a change of the settings, and at next_update(). Returns whether the record
  // has changed.
  bool Update();
  // On the steady clock.
  Millis next_update() const { return next_update_; }

  void AddWarnings(admin::ApplicationStatus& status) const;

 private:
  // A method with an empty pattern, or a subscription.
  using Name = std::pair<std::string, std::string>;

  bool UpdateMethods(Eligibility& eligibility);
  bool UpdateSubscriptions(Eligibility& eligibility);
  void EndSubscription(const wire::Subscription& subscription);
  // For something that no connected release has. Starts or continues its grace period.
  bool IsGraceOver(const Name& name);

  DispatchContext& context_;
  storage::Application& record_;
  Releases connected_;
  // When each running grace period began. During Update(), the second has those from before.
  std::map<Name, Millis> missing_since_;
  std::map<Name, Millis> was_missing_since_;
  Millis next_update_ = kNever;
};

}  // namespace waybill::core
