#include "broker/core/routing/routes.h"

#include <numeric>

#include "broker/core/common/digest.h"
#include "rpc/wire/names.h"

namespace waybill::core {
namespace {

std::string_view ServiceOf(std::string_view method) { return method.substr(0, method.find('/')); }

bool MethodMatches(std::string_view wanted, std::string_view method) {
  return method == wanted || (method.starts_with(wanted) && method[wanted.size()] == '/');
}

// The target in whose share of the total weight `point` falls.
size_t ByWeight(const Routes::Route& route, const std::vector<size_t>& among, uint64_t point) {
  uint64_t total = 0;
  for (const size_t target : among) total += Routes::WeightOf(route, target);
  point %= std::max<uint64_t>(total, 1);
  for (const size_t target : among) {
    if (point < Routes::WeightOf(route, target)) return target;
    point -= Routes::WeightOf(route, target);
  }
  return among.back();
}

}  // namespace

std::vector<size_t>& Routes::IndexFor(const admin::RouteSettings::Filter& filter) {
  const auto is_name = [](const std::string& node) {
    return !node.empty() && node != "this" && !wire::IsFleet(node);
  };
  if (!filter.to_application().empty()) return by_application_[filter.to_application()];
  if (!filter.from_application().empty()) return by_source_[filter.from_application()];
  if (!filter.method().empty()) return by_service_[std::string(ServiceOf(filter.method()))];
  if (is_name(filter.to_node())) return by_node_[filter.to_node()];
  return is_name(filter.from_node()) ? by_source_node_[filter.from_node()] : unindexed_;
}

void Routes::Rebuild() {
  routes_.clear();
  for (Index* index : {&by_application_, &by_source_, &by_service_, &by_node_, &by_source_node_})
    index->clear();
  unindexed_.clear();
  for (const admin::RouteStatus& route : config_.Routes()) {
    if (!deps_.settings.IncludesThisNode(route.settings().nodes())) continue;
    for (const auto& filter : route.settings().match()) IndexFor(filter).push_back(routes_.size());
    routes_.push_back({route.settings(), std::vector<int64_t>(route.settings().to_size())});
  }
  home_nodes_.clear();
  for (const admin::ApplicationSettings& application : deps_.settings.applications) {
    if (application.nodes_size() == 1 && !wire::IsFleet(application.nodes(0)))
      home_nodes_[application.name()] = application.nodes(0);
  }
}

Destination Routes::Resolve(std::string_view address) const {
  const size_t at = address.find('@');
  Destination destination{std::string(address.substr(0, at)), deps_.settings.node};
  if (at == std::string_view::npos) {
    if (const auto home = home_nodes_.find(address); home != home_nodes_.end())
      destination.node = home->second;
  } else if (address.substr(at + 1) != "this") {
    destination.node = address.substr(at + 1);
  }
  return destination;
}

bool Routes::FilterMatches(const admin::RouteSettings::Filter& filter, const wire::Message& message,
                           const Destination& to) const {
  const auto is_node = [&](const std::string& wanted, const std::string& node) {
    return wanted.empty() || wire::NodeMatches(wanted == "this" ? deps_.settings.node : wanted, node);
  };
  const auto is = [](const std::string& wanted, const std::string& name) {
    return wanted.empty() || wanted == name;
  };
  return is(filter.to_application(), to.application) && is_node(filter.to_node(), to.node) &&
         is(filter.from_application(), message.source()) &&
         is_node(filter.from_node(), message.id().node()) &&
         (!filter.has_delivery() || filter.delivery() == message.rule()) &&
         (filter.method().empty() || MethodMatches(filter.method(), message.method()));
}

Routes::Route* Routes::Match(const wire::Message& message, const Destination& to) {
  if (message.routed() || routes_.empty()) return nullptr;
  size_t first = routes_.size();
  const auto search = [&](const std::vector<size_t>& candidates) {
    for (size_t i = 0; i < candidates.size() && candidates[i] < first; ++i) {
      if (std::ranges::any_of(routes_[candidates[i]].settings.match(),
                              [&](const auto& filter) { return FilterMatches(filter, message, to); }))
        first = candidates[i];
    }
  };
  const auto search_index = [&](const Index& index, std::string_view value) {
    if (const auto found = index.find(value); found != index.end()) search(found->second);
  };
  search_index(by_application_, to.application);
  search_index(by_source_, message.source());
  search_index(by_service_, ServiceOf(message.method()));
  search_index(by_node_, to.node);
  search_index(by_source_node_, message.id().node());
  search(unindexed_);
  return first == routes_.size() ? nullptr : &routes_[first];
}

std::vector<Destination> Routes::Targets(const Route& route, const Destination& to) const {
  std::vector<Destination> targets;
  targets.reserve(route.settings.to_size());
  for (const admin::RouteSettings::Target& target : route.settings.to()) {
    const std::string& address = target.address();
    targets.push_back(address.starts_with('@') ? Resolve(to.application + address) : Resolve(address));
  }
  return targets;
}

std::vector<size_t> Routes::Eligible(const Route& route, const wire::Message& message,
                                     const std::vector<Destination>& targets, Probe probe) {
  std::vector<size_t> eligible(targets.size());
  std::iota(eligible.begin(), eligible.end(), 0);
  if (route.settings.distribution() == admin::RouteSettings::ALL || targets.size() == 1) return eligible;
  if (!message.key().empty()) {
    // FNV's low bits repeat with the key's last character, and its high bits hardly move with it.
    const uint64_t hash = Digest({message.key()});
    return {ByWeight(route, eligible, ((hash ^ (hash >> 32)) * 0x9e3779b97f4a7c15) >> 32)};
  }
  eligible.clear();
  Health best = Health::kRefusing;
  for (size_t target = 0; target < targets.size(); ++target) {
    const Health health = probe(targets[target]);
    if (health > best) eligible.clear();
    best = std::max(best, health);
    if (health == best) eligible.push_back(target);
  }
  return eligible;
}

size_t Routes::Choose(Route& route, const std::vector<size_t>& eligible) {
  if (eligible.size() == 1) return eligible.front();
  if (route.settings.distribution() == admin::RouteSettings::RANDOM)
    return ByWeight(route, eligible, deps_.random());
  int64_t total = 0;
  for (const size_t target : eligible) {
    route.credit[target] += WeightOf(route, target);
    total += WeightOf(route, target);
  }
  const size_t chosen =
      *std::ranges::max_element(eligible, {}, [&](size_t target) { return route.credit[target]; });
  route.credit[chosen] -= total;
  return chosen;
}

}  // namespace waybill::core
