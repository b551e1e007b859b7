#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "broker/core/application/application_registry.h"
#include "broker/core/routing/topic_tree.h"
#include "broker/core/settings.h"
#include "broker/core/topology/network.h"
#include "waybill/message.pb.h"

namespace waybill::core {

// Who subscribes to what, on this node and on every other that it knows.
class SubscriptionIndex final : private Network::Observer {
 public:
  SubscriptionIndex(const Settings& settings, ApplicationRegistry& applications, Network& network);

  // The subscribers of an event, as APPLICATION@NODE, each once. Valid until the next call.
  const std::vector<std::string>& SubscribersOf(const wire::Message& event);

  void OnSettingsChanged();

 private:
  void OnTopologyChanged() override { nodes_changed_ = true; }
  void OnProfileReceived(const std::string& node) override { changed_nodes_.insert(node); }
  void Update();
  void UpdateNode(const std::string& node);
  std::map<std::string, std::vector<wire::Subscription>> SubscriptionsAt(const std::string& node);

  const Settings& settings_;
  ApplicationRegistry& applications_;
  Network& network_;
  TopicTree tree_;
  // The other nodes in the tree, with their subscribers.
  std::map<std::string, std::vector<std::string>> nodes_;
  bool nodes_changed_ = true;
  std::set<std::string> changed_nodes_;
  // By topic and method.
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> cache_;
};

}  // namespace waybill::core
