#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tests/torture/cluster.h"

namespace torture {

// A use of one feature, which checks the promises that apply to it and leaves nothing behind.
struct Workload {
  std::string name;
  // `page` is a key that has not been used. Gives how many calls it has checked, or throws.
  std::function<size_t(const std::string& page)> run;
  // Between two runs.
  absl::Duration pause = absl::Milliseconds(500);
};

// They all send from node a, and may run side by side.
std::vector<Workload> WorkloadsOn(const Cluster& cluster);

// Throws unless every queue of the cluster empties, and no dead letter or alarm is left.
void AwaitDrained(const Cluster& cluster);

}  // namespace torture
