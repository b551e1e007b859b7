// Runs rows of the workflow benchmark, and prints one line of JSON for each. workflows.sh starts it.

#include <functional>
#include <iostream>

#include "tests/bench/row_runner.h"
#include "tests/bench/workflows/rows.h"

int main(int argc, char** argv) {
  namespace rows = waybill::workflow_bench;
  if (argc < 2) {
    std::cerr << "usage: workflow_bench RESTATE_DIR [SCALE] [ROW...]\n";
    return 2;
  }
  return waybill::bench::RunRows("workflow_bench RESTATE_DIR",
                                 {{"rate", std::bind_front(rows::ThreeStepRate, std::string(argv[1])), 30e3},
                                  {"steps", rows::StepCost, 10e3},
                                  {"sleeping", rows::SleepingRuns, 1e6}},
                                 {argv + 2, argv + argc});
}
