// simulate FIRST COUNT   runs that many seeds, and names each that breaks a promise
// simulate SEED          replays one, and tells what happens

#include <iostream>

#include "absl/strings/numbers.h"
#include "tests/simulation/scenario.h"

int main(int argc, char** argv) {
  using waybill::simulation::PlantedFault;
  uint64_t first = 0;
  uint64_t count = 1;
  if (argc < 2 || argc > 3 || !absl::SimpleAtoi(argv[1], &first) ||
      (argc == 3 && !absl::SimpleAtoi(argv[2], &count))) {
    std::cerr << "usage: simulate FIRST_SEED [COUNT]\n";
    return 2;
  }
  uint64_t failures = 0;
  for (uint64_t seed = first; seed < first + count; ++seed) {
    const auto report = waybill::simulation::Simulate(seed, PlantedFault::kNone, /*narrate=*/argc == 2);
    if (report.violations.empty()) continue;
    ++failures;
    std::cout << "seed " << seed << " (" << report.nodes << " nodes): " << report.violations.front() << '\n'
              << std::flush;
  }
  std::cout << count - failures << " of " << count << " seeds kept every promise\n";
  return failures == 0 ? 0 : 1;
}
