#include "broker/core/routing/routes.h"

#include <algorithm>
#include <numeric>

#include "broker/core/digest.h"
#include "rpc/wire/names.h"

namespace waybill::core {
namespace {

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

void Routes::Rebuild() {
  routes_.clear();
  for (const admin::RouteStatus& route : plan_.Routes()) {
    if (!commons_.IsHere(route.settings().nodes())) continue;
    routes_.push_back({route.settings(), std::vector<int64_t>(route.settings().to_size())});
  }
  homes_.clear();
  for (const admin::ApplicationSettings& application : commons_.settings.applications) {
    if (application.nodes_size() == 1 && !wire::IsFleet(application.nodes(0)))
      homes_[application.name()] = application.nodes(0);
  }
}

Place Routes::Resolve(std::string_view address) const {
  const size_t at = address.find('@');
  Place place{std::string(address.substr(0, at)), commons_.settings.node};
  if (at == std::string_view::npos) {
    if (const auto home = homes_.find(address); home != homes_.end()) place.node = home->second;
  } else if (address.substr(at + 1) != "this") {
    place.node = address.substr(at + 1);
  }
  return place;
}

bool Routes::Holds(const admin::RouteSettings::Filter& filter, const wire::Message& message,
                   const Place& to) const {
  const auto is_node = [&](const std::string& wanted, const std::string& node) {
    return wanted.empty() || wire::NodeMatches(wanted == "this" ? commons_.settings.node : wanted, node);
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

Routes::Route* Routes::Match(const wire::Message& message, const Place& to) {
  if (message.routed()) return nullptr;
  const auto found = std::ranges::find_if(routes_, [&](const Route& route) {
    return std::ranges::any_of(route.settings.match(),
                               [&](const auto& filter) { return Holds(filter, message, to); });
  });
  return found == routes_.end() ? nullptr : &*found;
}

std::vector<Place> Routes::Targets(const Route& route, const Place& to) const {
  std::vector<Place> targets;
  targets.reserve(route.settings.to_size());
  for (const admin::RouteSettings::Target& target : route.settings.to()) {
    const std::string& address = target.address();
    targets.push_back(address.starts_with('@') ? Resolve(to.application + address) : Resolve(address));
  }
  return targets;
}

std::vector<size_t> Routes::Eligible(const Route& route, const wire::Message& message,
                                     const std::vector<Place>& targets, Probe probe) {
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
    return ByWeight(route, eligible, commons_.random());
  int64_t total = 0;
  for (const size_t target : eligible) {
    route.owed[target] += WeightOf(route, target);
    total += WeightOf(route, target);
  }
  const size_t chosen =
      *std::ranges::max_element(eligible, {}, [&](size_t target) { return route.owed[target]; });
  route.owed[chosen] -= total;
  return chosen;
}

}  // namespace waybill::core
