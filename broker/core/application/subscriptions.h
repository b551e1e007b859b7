#pragma once

#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "broker/core/effects.h"
#include "broker/core/settings.h"
#include "waybill/storage.pb.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// An application's subscriptions: from its settings, from its instances' code, and from the admin API.
//
// One that an application account has made holds only while that account may make it.
class Subscriptions {
 public:
  // It keeps the last two kinds in `record`.
  Subscriptions(const Settings& settings, Effects& effects, const std::string& application,
                storage::Application& record)
      : settings_(settings), effects_(effects), application_(application), record_(record) {}

  // The subscriptions that are in force.
  const std::vector<wire::Subscription>& all() const { return effective_; }

  // For those that an instance declares, which Rollout then puts into the record.
  absl::Status Check(const wire::Offer::Subscriptions& declared) const;
  // `account` is empty unless it is an application account.
  absl::Status Change(const admin::SubscriptionChange& change, const std::string& account);

  // To be called after the record, the settings or the accounts have changed.
  void Update(const admin::ApplicationSettings& settings);

 private:
  bool IsAllowed(const std::string& account, const std::string& pattern) const;

  const Settings& settings_;
  Effects& effects_;
  const std::string& application_;
  storage::Application& record_;
  std::vector<wire::Subscription> effective_;
  // The patterns that are not allowed, so that each is logged once.
  std::set<std::string> suspended_;
};

}  // namespace waybill::core
