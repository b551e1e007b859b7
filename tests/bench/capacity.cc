// Runs rows of the capacity benchmark, and prints one line of JSON for each. See capacity.sh.

#include <functional>
#include <vector>

#include "tests/bench/capacity_rows.h"
#include "tests/bench/row_runner.h"

namespace waybill::bench {
namespace {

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

}  // namespace
}  // namespace waybill::bench

int main(int argc, char** argv) {
  return waybill::bench::RunRows("capacity_bench", waybill::bench::AllRows(), {argv + 1, argv + argc});
}
