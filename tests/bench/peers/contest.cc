// Runs the chosen rows in turn, for some rounds, and prints one line of JSON for each run. peers.sh starts
// it.
#include <algorithm>
#include <iostream>

#include "absl/strings/numbers.h"
#include "tests/bench/peers/peer.h"
#include "tests/bench/peers/rows.h"
#include "tests/bench/peers/run.h"

namespace waybill::peers {
namespace {

bool Selects(const std::string& name, const Row& row) {
  return name == row.name || (name == "targets" && row.has_target);
}

std::vector<Row> ChooseRows(const Words& names) {
  std::string known = "targets";
  std::vector<Row> chosen;
  for (const Row& row : AllRows()) {
    known.append(" ").append(row.name);
    if (names.empty() ||
        std::ranges::any_of(names, [&](const std::string& name) { return Selects(name, row); }))
      chosen.push_back(row);
  }
  for (const std::string& name : names) {
    Require(std::ranges::any_of(chosen, [&](const Row& row) { return Selects(name, row); }),
            std::string("no row \"").append(name).append("\"; there are: ").append(known).c_str());
  }
  return chosen;
}

void RunContest(const Words& arguments) {
  double scale = 0;
  int rounds = 0;
  Require(arguments.size() >= 3, "usage: contest RESTATE_DIR SCALE ROUNDS [ROW...]");
  Require(absl::SimpleAtod(arguments[1], &scale) && scale > 0 && scale <= 10,
          "the scale must be above 0, and at most 10");
  Require(absl::SimpleAtoi(arguments[2], &rounds) && rounds > 0, "there must be 1 or more rounds");
  const std::vector<Row> rows = ChooseRows({arguments.begin() + 3, arguments.end()});
  Contest contest{.restate = arguments[0], .scale = scale};
  for (int round = 1; round <= rounds; ++round) {
    const Clock::time_point start = Clock::now();
    for (const Row& row : rows) row.run(contest);
    std::cerr << "Round " << round << " of " << rounds << " took "
              << std::chrono::round<std::chrono::seconds>(Clock::now() - start).count() << " s\n";
  }
}

}  // namespace
}  // namespace waybill::peers

int main(int argc, char** argv) {
  try {
    waybill::peers::RunContest({argv + 1, argv + argc});
  } catch (const std::exception& failure) {
    std::cerr << "contest: " << failure.what() << "\n";
    return 1;
  }
}
