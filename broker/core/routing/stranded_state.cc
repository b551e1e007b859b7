#include "broker/core/routing/stranded_state.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "rpc/wire/names.h"

namespace waybill::core {
namespace {

// An application, and a node or a pattern of nodes.
using RoutedPlaces = std::set<std::pair<std::string, std::string>>;

// The node that a name without one stands for.
std::string HomeOf(const std::string& application, const Settings& settings) {
  const auto found = std::ranges::find(settings.applications, application, &admin::ApplicationSettings::name);
  const bool has_home =
      found != settings.applications.end() && found->nodes_size() == 1 && !wire::IsFleet(found->nodes(0));
  return has_home ? found->nodes(0) : settings.node;
}

// Where the messages that `route` matches go: by it, or else without it.
RoutedPlaces PlacesOf(const admin::RouteSettings& route, bool applies, const Settings& settings) {
  RoutedPlaces places;
  const auto add = [&](const std::string& application, const std::string& node) {
    if (application.empty()) return;
    places.emplace(application, node.empty()     ? HomeOf(application, settings)
                                : node == "this" ? settings.node
                                                 : node);
  };
  for (const admin::RouteSettings::Filter& filter : route.match()) {
    if (!applies) add(filter.to_application(), filter.to_node());
    for (int i = 0; applies && i < route.to_size(); ++i) {
      const std::string& address = route.to(i).address();
      const size_t at = address.find('@');
      add(at == 0 ? filter.to_application() : address.substr(0, at),
          at == std::string::npos ? "" : address.substr(at + 1));
    }
  }
  return places;
}

// A key's target follows from the order and the weights of all.
std::string ShareOfKeys(const admin::RouteSettings* route) {
  std::string share;
  if (route == nullptr || route->distribution() == admin::RouteSettings::ALL || route->to_size() < 2)
    return share;
  for (const admin::RouteSettings::Target& target : route->to())
    absl::StrAppend(&share, target.address(), "*", std::max<uint32_t>(target.weight(), 1), " ");
  return share;
}

bool IsPartitioned(const std::string& application, const wire::Profile& profile) {
  return std::ranges::count(profile.partitions(), application, &wire::PartitionAdvert::application) > 0;
}

}  // namespace

std::vector<std::string> StrandedState(const admin::RouteSettings* before, const admin::RouteSettings* after,
                                       const Settings& settings, const Adverts& adverts) {
  const RoutedPlaces old_places = PlacesOf(before != nullptr ? *before : *after, before != nullptr, settings);
  const RoutedPlaces new_places = PlacesOf(after != nullptr ? *after : *before, after != nullptr, settings);
  const bool reshuffles = ShareOfKeys(before) != ShareOfKeys(after);
  std::vector<std::string> warnings;
  for (const auto& place : old_places) {
    if (!reshuffles && new_places.contains(place)) continue;
    for (const auto& [node, profile] : adverts.profiles()) {
      const wire::Profile::Application* hosted = adverts.FindApplication(node, place.first);
      if (!wire::NodeMatches(place.second, node) || hosted == nullptr || !hosted->stateful() ||
          IsPartitioned(place.first, profile))
        continue;
      warnings.push_back(
          absl::StrCat("application \"", place.first, "\" has state on node \"", node,
                       "\", which stays there when its keys go elsewhere; to move keys with their state, "
                       "give the application `partitions`"));
    }
  }
  return warnings;
}

}  // namespace waybill::core
