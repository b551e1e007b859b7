#include "broker/core/routing/audience.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "rpc/wire/names.h"
#include "rpc/wire/topics.h"

namespace waybill::core {
namespace {

constexpr size_t kMaxKnownTopics = 10'000;

template <typename Subscriptions>
bool Wants(const Subscriptions& subscriptions, const wire::Message& event) {
  return std::ranges::any_of(subscriptions, [&](const wire::Subscription& subscription) {
    return (subscription.method().empty() || subscription.method() == event.method()) &&
           wire::TopicMatches(subscription.pattern(), event.topic());
  });
}

}  // namespace

Audience::Audience(Commons& commons, Directory& directory, Network& network)
    : commons_(commons), directory_(directory), network_(network) {
  network.Subscribe(*this);
}

const std::vector<std::string>& Audience::Of(const wire::Message& event) {
  if (known_.size() >= kMaxKnownTopics) known_.clear();
  const auto [entry, is_new] = known_.try_emplace({event.topic(), event.method()});
  if (is_new) entry->second = Gather(event);
  return entry->second;
}

std::vector<std::string> Audience::Gather(const wire::Message& event) {
  const std::string& self = commons_.settings.node;
  std::set<std::string> subscribers;
  for (const auto& [name, application] : directory_.all()) {
    if (directory_.TakesSends(application) && Wants(application.Subscriptions(), event))
      subscribers.insert(absl::StrCat(name, "@", self));
  }
  const auto& profiles = network_.adverts().profiles();
  for (const auto& [node, links] : network_.atlas().graph()) {
    if (node == self) continue;
    if (const auto profile = profiles.find(node); profile != profiles.end()) {
      for (const wire::Profile::Application& application : profile->second.applications()) {
        if (Wants(application.subscriptions(), event)) subscribers.insert(application.name() + "@" + node);
      }
      continue;
    }
    // A node that has never been heard from subscribes as this node's file says it does.
    for (const admin::ApplicationSettings& application : commons_.settings.applications) {
      const auto is_there = [&](const std::string& home) { return wire::NodeMatches(home, node); };
      const auto matches = [&](const std::string& pattern) {
        return wire::TopicMatches(pattern, event.topic());
      };
      if ((application.nodes().empty() || std::ranges::any_of(application.nodes(), is_there)) &&
          std::ranges::any_of(application.subscribe(), matches)) {
        subscribers.insert(application.name() + "@" + node);
      }
    }
  }
  return {subscribers.begin(), subscribers.end()};
}

}  // namespace waybill::core
