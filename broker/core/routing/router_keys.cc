// How the router keeps a key with its state.

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "broker/core/partitions/partitions.h"
#include "broker/core/routing/router.h"
#include "broker/core/routing/stranded_state.h"

namespace waybill::core {

// A node that only passes a message on leaves it alone, or it could overtake others of its sender.
void Router::FollowKey(Destination& destination, const wire::Message& message) {
  if (!message.trail().empty() && !IsHere(destination)) return;
  if (auto target = deps_.partitions.TargetOf(destination.application, destination.node, message)) {
    destination.node = std::move(target->node);
    destination.by_key = target->by_key;
  }
}

void Router::WarnOfStrandedState(const std::vector<Routes::Route>& before) {
  std::map<std::string, std::pair<const admin::RouteSettings*, const admin::RouteSettings*>> changes;
  for (const Routes::Route& route : before) changes[route.settings.name()].first = &route.settings;
  for (const Routes::Route& route : routes_.all()) changes[route.settings.name()].second = &route.settings;
  for (const auto& [name, change] : changes) {
    for (const std::string& warning :
         StrandedState(change.first, change.second, deps_.settings, deps_.network.adverts()))
      deps_.effects.Log(Severity::kWarning, absl::StrCat("route \"", name, "\" has changed: ", warning));
  }
}

}  // namespace waybill::core
