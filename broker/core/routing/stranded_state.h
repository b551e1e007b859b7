#pragma once

#include <string>
#include <vector>

#include "broker/core/settings.h"
#include "broker/core/topology/adverts.h"
#include "waybill/admin.pb.h"

namespace waybill::core {

// A warning for each application that has state on a node, and whose keys this change of a route can send
// elsewhere. `before` is null for a new route, and `after` for one that is removed.
std::vector<std::string> StrandedState(const admin::RouteSettings* before, const admin::RouteSettings* after,
                                       const Settings& settings, const Adverts& adverts);

}  // namespace waybill::core
