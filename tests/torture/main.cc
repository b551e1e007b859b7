// Runs every workload again and again while it injects faults, and ends with 1 at the first broken promise.
#include <algorithm>
#include <iostream>
#include <map>
#include <mutex>
#include <thread>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "tests/torture/faults.h"
#include "tests/torture/private_mounts.h"
#include "tests/torture/workloads.h"

namespace torture {
namespace {

constexpr int kParts = 10;
constexpr uint64_t kMegabyte = 1'000'000;
// A shorter run ends before results and history have reached their retention.
constexpr absl::Duration kShortestToLevelOff = absl::Minutes(15);

// The most that any node has taken in one part of the run.
struct Peak {
  uint64_t resident_bytes = 0;
  uint64_t store_bytes = 0;
};

class Torture {
 public:
  explicit Torture(absl::Duration length) : length_(length) {}

  // Gives the first broken promise, or nothing.
  std::string Run() {
    std::vector<std::jthread> threads;
    for (const Workload& workload : WorkloadsOn(cluster_)) {
      threads.push_back(Repeat(workload.name, workload.pause, [this, workload, round = 0]() mutable {
        Count(calls_, workload.name, workload.run(absl::StrCat(workload.name, " ", ++round)));
      }));
    }
    // Brokers are spared in the second half, since a restart would hide a leak.
    threads.push_back(Repeat("a fault", absl::Seconds(3), [this] {
      Count(faults_, InjectBrokerFault(cluster_, /*may_kill=*/absl::Now() < start_ + length_ / 2), 1);
    }));
    threads.push_back(
        Repeat("a fault", absl::Seconds(3), [this] { Count(faults_, InjectEnvironmentFault(cluster_), 1); }));
    RunStep("the monitor", [this] { Monitor(); });
    for (std::jthread& thread : threads) thread.request_stop();
    threads.clear();
    RunStep("the final check", [this] { CheckFinalState(); });
    std::cout << "Calls checked: " << absl::StrJoin(calls_, ", ", absl::PairFormatter(" "))
              << "\nFaults: " << absl::StrJoin(faults_, ", ", absl::PairFormatter(" ")) << "\n";
    return failure_;
  }

 private:
  using Counts = std::map<std::string, size_t>;

  // Runs `step` unless the run has failed, and records the first failure.
  void RunStep(const std::string& who, const std::function<void()>& step) {
    try {
      if (!has_failed()) step();
    } catch (const std::exception& failure) {
      const std::scoped_lock lock(mutex_);
      if (!failure_.empty()) return;
      failure_ = absl::StrCat(who, ": ", failure.what());
      // The other threads may take minutes to give up.
      std::cout << "Stopping, because of " << failure_ << "\n" << std::flush;
    }
  }

  bool has_failed() {
    const std::scoped_lock lock(mutex_);
    return !failure_.empty();
  }

  void Count(Counts& counts, std::string_view name, size_t more) {
    const std::scoped_lock lock(mutex_);
    counts[std::string(name)] += more;
  }

  std::jthread Repeat(const std::string& who, absl::Duration pause, const std::function<void()>& step) {
    return std::jthread([=, this](const std::stop_token& stop) {
      for (; !stop.stop_requested(); absl::SleepFor(pause)) RunStep(who, step);
    });
  }

  void Monitor() {
    for (int part = 1; part <= kParts && !has_failed(); ++part) {
      Peak& peak = peaks_.emplace_back();
      for (; absl::Now() < start_ + length_ * part / kParts && !has_failed();
           absl::SleepFor(absl::Seconds(1))) {
        for (Node& node : cluster_.nodes) {
          node.CheckHealth();
          peak.resident_bytes = std::max(peak.resident_bytes, node.ResidentBytes());
          peak.store_bytes = std::max(peak.store_bytes, node.StoreBytes());
        }
      }
      std::cout << "Until " << absl::Floor(absl::Now() - start_, absl::Seconds(1))
                << ", the largest broker had " << peak.resident_bytes / kMegabyte << " MB in memory and "
                << peak.store_bytes / kMegabyte << " MB on disk\n"
                << std::flush;
    }
  }

  void CheckFinalState() {
    AwaitDrained(cluster_);
    for (Node& node : cluster_.nodes) node.CheckHealth();
    if (length_ < kShortestToLevelOff) return;
    const auto is_flat = [this](uint64_t Peak::* bytes) {
      const auto most = [&](int first) { return std::max(peaks_[first].*bytes, peaks_[first + 1].*bytes); };
      return most(kParts - 2) <= most(kParts - 4) * 5 / 4;
    };
    Require(is_flat(&Peak::resident_bytes),
            "memory has grown by over a quarter in the last fifth of the run");
    Require(is_flat(&Peak::store_bytes), "a store has grown by over a quarter in the last fifth of the run");
  }

  Cluster cluster_;
  const absl::Duration length_;
  const absl::Time start_ = absl::Now();
  std::vector<Peak> peaks_;
  std::mutex mutex_;
  Counts calls_;
  Counts faults_;
  std::string failure_;
};

}  // namespace
}  // namespace torture

int main(int argc, char** argv) {
  double minutes = 0;
  if (argc != 2 || !absl::SimpleAtod(argv[1], &minutes) || minutes <= 0) {
    std::cerr << "usage: torture MINUTES\n";
    return 2;
  }
  std::string failure;
  try {
    torture::EnterPrivateMountNamespace();
    failure = torture::Torture(absl::Minutes(minutes)).Run();
  } catch (const std::exception& error) {
    failure = error.what();
  }
  std::cout << (failure.empty() ? "Every promise has held" : "FAILED: " + failure) << "\n";
  return failure.empty() ? 0 : 1;
}
