// Runs every exercise again and again while faults come, and ends with 1 at the first broken promise.
// It must be root in a mount namespace, as `./dev torture` makes it.
#include <algorithm>
#include <iostream>
#include <map>
#include <mutex>
#include <thread>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "tests/torture/exercises.h"
#include "tests/torture/faults.h"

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
    for (const Exercise& exercise : ExercisesAt(plant_.nodes.front())) {
      threads.push_back(Repeat(exercise.name, absl::Milliseconds(500), [this, exercise, round = 0]() mutable {
        Count(calls_, exercise.name, exercise.run(absl::StrCat(exercise.name, " ", ++round)));
      }));
    }
    // Brokers are spared in the second half, since a restart would hide a leak.
    threads.push_back(Repeat("a fault", absl::Seconds(3), [this] {
      Count(faults_, HarmABroker(plant_, /*may_kill=*/absl::Now() < start_ + length_ / 2), 1);
    }));
    threads.push_back(
        Repeat("a fault", absl::Seconds(3), [this] { Count(faults_, HarmTheSurroundings(plant_), 1); }));
    Guard("the watch", [this] { Watch(); });
    for (std::jthread& thread : threads) thread.request_stop();
    threads.clear();
    Guard("the end", [this] { CheckTheEnd(); });
    std::cout << "Calls checked: " << absl::StrJoin(calls_, ", ", absl::PairFormatter(" "))
              << "\nFaults: " << absl::StrJoin(faults_, ", ", absl::PairFormatter(" ")) << "\n";
    return failure_;
  }

 private:
  using Counts = std::map<std::string, size_t>;

  void Guard(const std::string& who, const std::function<void()>& step) {
    try {
      if (!has_failed()) step();
    } catch (const std::exception& failure) {
      const std::scoped_lock lock(mutex_);
      if (failure_.empty()) failure_ = absl::StrCat(who, ": ", failure.what());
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
      for (; !stop.stop_requested(); absl::SleepFor(pause)) Guard(who, step);
    });
  }

  void Watch() {
    for (int part = 1; part <= kParts && !has_failed(); ++part) {
      Peak& peak = peaks_.emplace_back();
      for (; absl::Now() < start_ + length_ * part / kParts && !has_failed();
           absl::SleepFor(absl::Seconds(1))) {
        for (Node& node : plant_.nodes) {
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

  void CheckTheEnd() {
    AwaitTidy(plant_);
    for (Node& node : plant_.nodes) node.CheckHealth();
    if (length_ < kShortestToLevelOff) return;
    const auto is_flat = [this](uint64_t Peak::* bytes) {
      const auto most = [&](int first) { return std::max(peaks_[first].*bytes, peaks_[first + 1].*bytes); };
      return most(kParts - 2) <= most(kParts - 4) * 5 / 4;
    };
    Require(is_flat(&Peak::resident_bytes),
            "memory has grown by over a quarter in the last fifth of the run");
    Require(is_flat(&Peak::store_bytes), "a store has grown by over a quarter in the last fifth of the run");
  }

  Plant plant_;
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
    failure = torture::Torture(absl::Minutes(minutes)).Run();
  } catch (const std::exception& error) {
    failure = error.what();
  }
  std::cout << (failure.empty() ? "Every promise has held" : "FAILED: " + failure) << "\n";
  return failure.empty() ? 0 : 1;
}
