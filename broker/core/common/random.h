#pragma once

#include <random>

namespace waybill::core {

// The node's only source of random numbers, so that a simulation repeats from its seed.
using Random = std::mt19937_64;

}  // namespace waybill::core
