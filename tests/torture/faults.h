#pragma once

#include <string_view>

#include "tests/torture/plant.h"

// Each causes one random fault, mends it within seconds, and gives its name. Two threads may run one each.
namespace torture {

// A kill, a freeze or a step of the clock.
std::string_view HarmABroker(Plant& plant, bool may_kill);

// A cut, silent or refused connection, a full disk, or a killed service.
std::string_view HarmTheSurroundings(Plant& plant);

}  // namespace torture
