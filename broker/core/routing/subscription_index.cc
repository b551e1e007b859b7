#include "broker/core/routing/subscription_index.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "broker/core/application/application.h"
#include "broker/core/topology/routing_table.h"
#include "rpc/wire/names.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

SubscriptionIndex::SubscriptionIndex(const Settings& settings, ApplicationRegistry& applications,
                                     Network& network)
    : settings_(settings), applications_(applications), network_(network) {
  network.Subscribe(*this);
}

void SubscriptionIndex::OnSettingsChanged() {
  for (const auto& [node, subscribers] : nodes_) changed_nodes_.insert(node);
}

const std::vector<std::string>& SubscriptionIndex::SubscribersOf(const wire::Message& event) {
  constexpr size_t kMaxCachedTopics = 1000;
  Update();
  if (cache_.size() >= kMaxCachedTopics) cache_.clear();
  const auto [entry, is_new] = cache_.try_emplace({event.topic(), event.method()});
  if (is_new) entry->second = tree_.Match(event.topic(), event.method());
  return entry->second;
}

void SubscriptionIndex::Update() {
  for (const std::string& name : applications_.TakeChanged()) {
    const Application* application = applications_.Find(name);
    const bool subscribes = application != nullptr && applications_.TakesSends(*application) &&
                            TakesEventsOn(application->settings(), settings_.node);
    tree_.Set(absl::StrCat(name, "@", settings_.node),
              subscribes ? application->subscriptions() : std::vector<wire::Subscription>());
    cache_.clear();
  }
  if (std::exchange(nodes_changed_, false)) {
    const RoutingTable::Graph& known = network_.routing_table().graph();
    for (const auto& [node, links] : known) {
      if (!nodes_.contains(node)) changed_nodes_.insert(node);
    }
    for (const auto& [node, subscribers] : nodes_) {
      if (!known.contains(node)) changed_nodes_.insert(node);
    }
  }
  for (const std::string& node : std::exchange(changed_nodes_, {})) UpdateNode(node);
}

void SubscriptionIndex::UpdateNode(const std::string& node) {
  if (node == settings_.node) return;
  cache_.clear();
  if (const auto before = nodes_.extract(node)) {
    for (const std::string& subscriber : before.mapped()) tree_.Set(subscriber, {});
  }
  if (!network_.routing_table().graph().contains(node)) return;
  std::vector<std::string>& subscribers = nodes_[node];
  for (auto& [application, subscriptions] : SubscriptionsAt(node))
    tree_.Set(subscribers.emplace_back(absl::StrCat(application, "@", node)), std::move(subscriptions));
}

// A node that has never been heard from subscribes as this node's file says it does.
std::map<std::string, std::vector<wire::Subscription>> SubscriptionIndex::SubscriptionsAt(
    const std::string& node) {
  std::map<std::string, std::vector<wire::Subscription>> all;
  const auto& profiles = network_.adverts().profiles();
  if (const auto profile = profiles.find(node); profile != profiles.end()) {
    for (const wire::Profile::Application& application : profile->second.applications()) {
      for (const wire::Subscription& subscription : application.subscriptions())
        all[application.name()].push_back(subscription);
    }
    return all;
  }
  const auto is_there = [&](const std::string& home) { return wire::NodeMatches(home, node); };
  for (const admin::ApplicationSettings& application : settings_.applications) {
    if (!application.nodes().empty() && std::ranges::none_of(application.nodes(), is_there)) continue;
    if (!TakesEventsOn(application, node)) continue;
    for (const std::string& pattern : application.subscribe())
      all[application.name()].emplace_back().set_pattern(pattern);
  }
  return all;
}

}  // namespace waybill::core
