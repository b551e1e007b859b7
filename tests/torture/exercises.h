#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tests/torture/plant.h"

namespace torture {

// A use of one feature, which checks the promises that apply to it and leaves nothing behind.
struct Exercise {
  std::string name;
  // `page` is a key that nothing has had. Gives how many calls it has checked, or throws.
  std::function<size_t(const std::string& page)> run;
};

// They all start at node a, and may run side by side.
std::vector<Exercise> ExercisesAt(const Node& entrance);

// Throws unless every queue of the plant empties, and no dead letter or alarm is left.
void AwaitTidy(const Plant& plant);

}  // namespace torture
