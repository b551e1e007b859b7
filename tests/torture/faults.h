#pragma once

#include <string_view>

#include "tests/torture/cluster.h"

// Each causes one random fault, ends it within seconds, and gives its name. Two threads may run one each.
namespace torture {

// A kill, a freeze or a step of the clock.
std::string_view InjectBrokerFault(Cluster& cluster, bool may_kill);

// A cut, silent or refused connection, a full disk, or a killed service, endpoint or database.
std::string_view InjectEnvironmentFault(Cluster& cluster);

}  // namespace torture
