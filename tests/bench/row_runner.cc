#include "tests/bench/row_runner.h"

#include <algorithm>
#include <cmath>
#include <iostream>

#include "absl/strings/numbers.h"

namespace waybill::bench {
namespace {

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

int PrintUsage(const std::string& program, const std::vector<Row>& all) {
  std::cerr << "usage: " << program << " [SCALE] [ROW...], with SCALE from 0.001 to 10 and these rows:";
  for (const Row& row : all) std::cerr << " " << row.name;
  std::cerr << "\n";
  return 2;
}

}  // namespace

int RunRows(const std::string& program, const std::vector<Row>& all, std::span<char*> arguments) {
  double scale = 1;
  if (double given = 0; !arguments.empty() && absl::SimpleAtod(arguments.front(), &given)) {
    scale = given;
    arguments = arguments.subspan(1);
  }
  if (std::isnan(scale) || scale < 0.001 || scale > 10) return PrintUsage(program, all);

  std::vector<Row> chosen;
  for (const char* name : arguments) {
    const auto row = std::ranges::find(all, name, &Row::name);
    if (row == all.end()) return PrintUsage(program, all);
    chosen.push_back(*row);
  }
  bool passed = true;
  for (const Row& row : chosen.empty() ? all : chosen) passed = RunRow(row, scale) && passed;
  return passed ? 0 : 1;
}

}  // namespace waybill::bench
