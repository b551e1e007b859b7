// Runs rows of the capacity benchmark, and prints one line of JSON for each. See capacity.sh.

#include <algorithm>
#include <cmath>
#include <functional>
#include <iostream>
#include <span>
#include <vector>

#include "absl/strings/numbers.h"
#include "tests/bench/capacity_rows.h"

namespace waybill::bench {
namespace {

struct Row {
  std::string name;
  std::function<Report(uint64_t count)> run;
  // Of messages, keys, tenants, webhooks or subscribers.
  double full_count;
};

std::vector<Row> AllRows() {
  return {{"queued", Queued, 10e6},
          {"delayed", Delayed, 1e6},
          {"blocked", Blocked, 1e6},
          {"keyed-20", std::bind_front(KeyedDrain, 20), 125e3},
          {"keyed-10000", std::bind_front(KeyedDrain, 10'000), 125e3},
          {"retrying", RetryingKeys, 1e6},
          {"dead-letters", DeadLetters, 100e3},
          {"find", FindByKey, 1e6},
          {"fairness", Fairness, 1e6},
          {"tenants", ManyTenants, 1e5},
          {"webhooks", IdleWebhooks, 1000},
          {"schedules", ManySchedules, 100e3},
          {"fan-out", FanOut, 100}};
}

// Gives whether the row ran to its end and met its targets.
bool RunRow(const Row& row, double scale) {
  const auto count = static_cast<uint64_t>(std::max(1.0, std::round(row.full_count * scale)));
  try {
    const Report report = row.run(count);
    std::cout << R"({"row": ")" << row.name << R"(", "count": )" << count << report.fields() << "}\n"
              << std::flush;
    if (!report.meets_targets()) std::cerr << row.name << ": a target is missed\n";
    return report.meets_targets();
  } catch (const std::exception& failure) {
    std::cerr << row.name << ": " << failure.what() << "\n";
    return false;
  }
}

int PrintUsage() {
  std::cerr << "usage: capacity_bench [SCALE] [ROW...], with SCALE from 0.001 to 10 and these rows:";
  for (const Row& row : AllRows()) std::cerr << " " << row.name;
  std::cerr << "\n";
  return 2;
}

int Main(std::span<char*> arguments) {
  double scale = 1;
  if (double given = 0; !arguments.empty() && absl::SimpleAtod(arguments.front(), &given)) {
    scale = given;
    arguments = arguments.subspan(1);
  }
  if (std::isnan(scale) || scale < 0.001 || scale > 10) return PrintUsage();

  const std::vector<Row> all = AllRows();
  std::vector<Row> chosen;
  for (const char* name : arguments) {
    const auto row = std::ranges::find(all, name, &Row::name);
    if (row == all.end()) return PrintUsage();
    chosen.push_back(*row);
  }
  bool passed = true;
  for (const Row& row : chosen.empty() ? all : chosen) passed = RunRow(row, scale) && passed;
  return passed ? 0 : 1;
}

}  // namespace
}  // namespace waybill::bench

int main(int argc, char** argv) { return waybill::bench::Main({argv + 1, argv + argc}); }
