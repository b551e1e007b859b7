// One scenario of capacity.sh: builds a backlog, kills and restarts the broker, and drains the backlog.

#include <atomic>
#include <cmath>
#include <iostream>
#include <map>
#include <optional>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "tests/bench/trial.h"

namespace waybill::bench {
namespace {

// An instance that acknowledges every message and counts those with one key and the rest, but for those
// with a "stuck" header.
class Counter {
 public:
  static constexpr const char* kKey = "watched";

  explicit Counter(const Trial& trial) : client_(trial.Connect(Trial::kQueue)) {
    Must(client_.OnMessage([this](Context& context, const std::string&) { return Handle(context); }));
  }

  uint64_t watched() const { return watched_; }
  absl::Time last_watched_at() const { return absl::FromUnixMicros(last_watched_micros_); }
  void AwaitWatched(uint64_t goal) const {
    AwaitCount([this] { return watched_.load(); }, goal);
  }
  void AwaitOthers(uint64_t goal) const {
    AwaitCount([this] { return others_.load(); }, goal);
  }

 private:
  absl::StatusOr<std::string> Handle(const Context& context) {
    if (context.headers().contains("stuck"))
      return RetryAfter(absl::UnavailableError("stuck"), absl::Hours(24));
    if (context.key() == kKey) last_watched_micros_ = absl::ToUnixMicros(absl::Now());
    ++(context.key() == kKey ? watched_ : others_);
    return "";
  }

  std::atomic<uint64_t> watched_ = 0;
  std::atomic<uint64_t> others_ = 0;
  std::atomic<int64_t> last_watched_micros_ = 0;
  Client client_;
};

void Queued(Trial& trial, uint64_t count) {
  for (uint64_t i = 0; i < count; ++i) trial.Send();
  trial.AwaitSent();
  trial.CrashAndRestart();
  Require(trial.QueueStatus().messages() == count, "the restart changed the number of messages");
  const absl::Time start = absl::Now();
  Counter(trial).AwaitOthers(count);
  trial.Note("drained", absl::StrCat(count));
  trial.Note("drain_seconds", absl::StrCat(absl::ToDoubleSeconds(absl::Now() - start)));
}

void Delayed(Trial& trial, uint64_t count) {
  // Long enough for all to be still delayed after the restart, at 20,000 sends a second.
  const absl::Time due = absl::Now() + absl::Seconds(10) + (count * absl::Microseconds(50));
  for (uint64_t i = 0; i < count; ++i) trial.Send({.at = due});
  trial.AwaitSent();
  trial.CrashAndRestart();

  const Counter counter(trial);
  const absl::Time soon = absl::Now() + absl::Seconds(1);
  Must(trial.client().Send(Trial::kQueue, "", {.key = Counter::kKey, .at = soon}));
  counter.AwaitWatched(1);
  Require(trial.QueueStatus().delayed() == count, "some messages were no longer delayed after the restart");
  trial.Note("due_in_a_second_late_ms",
             absl::StrCat(absl::ToDoubleMilliseconds(counter.last_watched_at() - soon)));

  absl::SleepFor(due - absl::Now());
  counter.AwaitOthers(count);
  trial.Note("drained", absl::StrCat(count));
}

// Each message of one key waits for the fsync of the one before, so only this share is drained by
// handlers and the rest is purged.
constexpr uint64_t kOneDrainedIn = 100;
constexpr uint64_t kOneOtherKeyIn = 100;

void Blocked(Trial& trial, uint64_t count) {
  std::optional<Counter> counter(std::in_place, trial);
  const MessageId blocker =
      Must(trial.client().Send(Trial::kQueue, "", {.key = Counter::kKey, .headers = {{"stuck", ""}}}));
  uint64_t others = 0;
  for (uint64_t i = 0; i < count; ++i) {
    trial.Send({.key = Counter::kKey});
    if (i % kOneOtherKeyIn == 0) trial.Send({.key = absl::StrCat(++others)});
  }
  trial.AwaitSent();
  counter->AwaitOthers(others);
  Require(counter->watched() == 0, "a message passed the one that blocks its key");
  counter.reset();
  trial.CrashAndRestart();

  counter.emplace(trial);
  Must(trial.client().Request(Trial::kQueue, "", {.delivery = Delivery::kPersistent, .key = "another"}));
  Require(trial.QueueStatus().messages() == count + 1, "the blocked key's line has changed");
  trial.Note("handled_on_other_keys", absl::StrCat(others + 1));

  Must(trial.client().Cancel(blocker));
  counter->AwaitWatched(count / kOneDrainedIn);
  counter.reset();
  admin::Request purge;
  purge.mutable_purge()->set_application(Trial::kQueue);
  const uint64_t purged = Must(Admin(trial.client()).AskAll(purge)).affected();
  trial.Note("drained", absl::StrCat(trial.QueueStatus().handled() - others - 1));
  trial.Note("purged", absl::StrCat(purged));
}

struct Scenario {
  void (*run)(Trial&, uint64_t count);
  double full_count;
};

int Main(const std::vector<std::string>& arguments) {
  const std::map<std::string, Scenario> scenarios = {
      {"queued", {Queued, 10e6}}, {"delayed", {Delayed, 1e6}}, {"blocked", {Blocked, 1e6}}};
  double scale = 0;
  const bool understood = arguments.size() == 2 && scenarios.contains(arguments[0]) &&
                          absl::SimpleAtod(arguments[1], &scale) && scale >= 0.001 && scale <= 10;
  if (!understood) {
    std::cerr << "usage: capacity_bench queued|delayed|blocked SCALE, with SCALE from 0.001 to 10\n";
    return 2;
  }
  const Scenario& scenario = scenarios.at(arguments[0]);
  const auto count = static_cast<uint64_t>(std::llround(scenario.full_count * scale));
  Trial trial(arguments[0]);
  trial.Note("messages", absl::StrCat(count));
  scenario.run(trial, count);
  std::cout << trial.Finish() << "\n";
  return 0;
}

}  // namespace
}  // namespace waybill::bench

int main(int argc, char** argv) {
  try {
    return waybill::bench::Main({argv + 1, argv + argc});
  } catch (const std::exception& failure) {
    std::cerr << "capacity_bench: " << failure.what() << "\n";
    return 1;
  }
}
