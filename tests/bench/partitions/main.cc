// The rows of tests/bench/partitions.sh.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <future>
#include <iostream>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "tests/bench/partitions/counting_nodes.h"
#include "tests/bench/report.h"
#include "tests/support/eventually.h"

namespace waybill::bench {
namespace {

constexpr double kCallsPerSecond = 2000;

// Sends to random keys at an even rate, until `done`.
void SendSteadily(CountingNodes& nodes, uint64_t keys, double rate, const std::function<bool()>& done) {
  std::mt19937_64 random(nodes.sent());
  for (absl::Time next = absl::Now(); !done(); next += absl::Seconds(1 / rate)) {
    absl::SleepFor(next - absl::Now());
    nodes.Send(random() % keys);
  }
  nodes.AwaitHandled();
}

void MeasureResize(CountingNodes& nodes, uint64_t keys, double rate, int members, const std::string& name,
                   Report& report) {
  const absl::Time start = absl::Now();
  const absl::Duration cpu = nodes.CpuTime();
  const uint64_t sent = nodes.sent();
  nodes.TakeLongestWait();
  std::future<int> moves = std::async(std::launch::async, [&] { return nodes.Rebalance(members); });
  SendSteadily(nodes, keys, rate,
               [&] { return moves.wait_for(std::chrono::seconds(0)) == std::future_status::ready; });
  report.AddAtLeast(name + "_moves", moves.get(), 1);
  report.Add(name + "_seconds", absl::ToDoubleSeconds(absl::Now() - start));
  report.Add(name + "_calls", nodes.sent() - sent);
  report.Add(name + "_broker_cpu_seconds", absl::ToDoubleSeconds(nodes.CpuTime() - cpu));
  report.AddAtMost(name + "_longest_pause_seconds", absl::ToDoubleSeconds(nodes.TakeLongestWait()), 5);
}

Report MeasureMoves(double scale) {
  const auto keys = static_cast<uint64_t>(std::max(100.0, 1'000'000 * scale));
  const double rate = std::max(50.0, kCallsPerSecond * scale);
  CountingNodes nodes(4, 2, keys);
  for (uint64_t key = 0; key < keys; ++key) nodes.Send(key);
  nodes.AwaitHandled();

  Report report;
  report.Add("keys", keys);
  MeasureResize(nodes, keys, rate, 4, "grow", report);
  MeasureResize(nodes, keys, rate, 3, "shrink", report);
  report.AddAtMost("out_of_order", nodes.out_of_order(), 0);
  // The last outcomes are still to commit, and an old owner erases its copies a little later.
  uint64_t wrong = 0;
  static_cast<void>(test_support::Eventually([&] { return (wrong = nodes.CountWrongStates()) == 0; }));
  report.AddAtMost("wrong_states", wrong, 0);
  return report;
}

// Calls go one at a time, with a pause, so that no commit serves two of them. Then many go at once, for the
// CPU time.
void MeasureForwarding(int members, double scale, Report& report) {
  constexpr uint64_t kProbedKeys = 200;
  const std::string name = absl::StrCat("nodes_", members, "_");
  const auto keys = std::max(kProbedKeys, static_cast<uint64_t>(200'000 * scale));
  CountingNodes nodes(members, members, keys);

  for (uint64_t key = 0; key < kProbedKeys; ++key) nodes.Send(key);
  nodes.AwaitHandled();
  const std::vector<int> hops = nodes.SampleHops();
  const double forwarded =
      static_cast<double>(kProbedKeys) - static_cast<double>(std::ranges::count(hops, 0));
  report.Add(name + "share_forwarded", forwarded / static_cast<double>(kProbedKeys));
  report.AddAtMost(name + "hops_per_forwarded_call",
                   std::accumulate(hops.begin(), hops.end(), 0.0) / forwarded, 1);

  absl::SleepFor(absl::Seconds(1));
  const uint64_t commits = nodes.Commits();
  for (uint64_t key = 0; key < kProbedKeys; ++key) {
    if (hops.at(key) == 0) continue;
    nodes.Send(key);
    nodes.AwaitHandled();
    absl::SleepFor(absl::Milliseconds(20));
  }
  report.Add(name + "commits_per_forwarded_call", static_cast<double>(nodes.Commits() - commits) / forwarded);

  const absl::Duration cpu = nodes.CpuTime();
  for (uint64_t key = 0; key < keys; ++key) nodes.Send(key);
  nodes.AwaitHandled();
  report.Add(name + "broker_cpu_us_per_call",
             absl::ToDoubleMicroseconds(nodes.CpuTime() - cpu) / static_cast<double>(keys));
  report.AddAtMost(name + "out_of_order", nodes.out_of_order(), 0);
}

Report MeasureHops(double scale) {
  Report report;
  for (const int members : {2, 4, 8}) MeasureForwarding(members, scale, report);
  return report;
}

int Run(std::vector<std::string> rows) {
  double scale = 1;
  if (double given = 0; !rows.empty() && absl::SimpleAtod(rows[0], &given) && given > 0) {
    scale = given;
    rows.erase(rows.begin());
  }
  if (rows.empty()) rows = {"moves", "hops"};
  bool meets_targets = true;
  for (const std::string& row : rows) {
    if (row != "moves" && row != "hops") {
      std::cerr << "the rows are moves and hops\n";
      return 2;
    }
    const Report report = row == "moves" ? MeasureMoves(scale) : MeasureHops(scale);
    std::cout << R"({"row": ")" << row << '"' << report.fields() << "}\n" << std::flush;
    meets_targets = meets_targets && report.meets_targets();
  }
  return meets_targets ? 0 : 1;
}

}  // namespace
}  // namespace waybill::bench

int main(int argc, char** argv) {
  try {
    return waybill::bench::Run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
