#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "tests/bench/report.h"

namespace waybill::bench {

struct Row {
  std::string name;
  std::function<Report(uint64_t count)> run;
  // The count at a scale of 1.
  double full_count;
};

// Runs the rows that the arguments "[SCALE] [ROW...]" choose, and prints one line of JSON for each. Returns
// the program's exit code.
int RunRows(const std::string& program, const std::vector<Row>& all, std::span<char*> arguments);

}  // namespace waybill::bench
