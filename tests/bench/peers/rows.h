// What the contest runs. report.py has each workload's title and target.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tests/bench/peers/servers.h"

namespace waybill::peers {

struct Contest {
  // Where Restate is installed.
  std::string restate;
  // Multiplies the numbers of calls.
  double scale = 1;
  Servers servers{};
};

// Runs that are chosen together. Both sides of a ratio are in one row, so that they run close in time.
struct Row {
  std::string_view name;
  bool has_target = false;
  void (*run)(Contest&) = nullptr;
};

const std::vector<Row>& AllRows();

}  // namespace waybill::peers
