#include "tests/torture/faults.h"

#include <csignal>

#include "absl/random/random.h"
#include "absl/time/clock.h"
#include "waybill/client.h"

namespace torture {
namespace {

size_t Below(size_t limit) {
  thread_local absl::BitGen random;
  return absl::Uniform<size_t>(random, 0, limit);
}

void LetItLast() { absl::SleepFor(absl::Milliseconds(Below(3000))); }

void StepTheClock(Node& node) {
  const bool forward = Below(2) == 0;
  node.Signal(forward ? SIGUSR1 : SIGUSR2);
  LetItLast();
  node.Signal(forward ? SIGUSR2 : SIGUSR1);
  // A new session makes the node commit, and so save its clocks. If it were killed before that, the step
  // would count as time that it was down, and rightly end the retention of results.
  absl::SleepFor(absl::Milliseconds(100));
  const auto client =
      waybill::Client::Connect("Clock", {.broker = node.address(), .connect_timeout = absl::Minutes(2)});
  Require(client.ok(), node.name() + " takes no client: " + client.status().ToString());
}

}  // namespace

std::string_view HarmABroker(Plant& plant, bool may_kill) {
  Node& node = plant.nodes[Below(plant.nodes.size())];
  switch (Below(may_kill ? 5 : 2)) {
    case 0:
      StepTheClock(node);
      return "clock steps";
    case 1:
      node.Signal(SIGSTOP);
      LetItLast();
      node.Signal(SIGCONT);
      return "frozen brokers";
    default:
      node.Kill();
      absl::SleepFor(absl::Milliseconds(Below(500)));
      node.Start();
      return "killed brokers";
  }
}

std::string_view HarmTheSurroundings(Plant& plant) {
  Node& node = plant.nodes[Below(plant.nodes.size())];
  switch (Below(5)) {
    case 0:
      node.relay().Cut();
      return "cuts";
    case 1:
      node.relay().Swallow();
      return "silences";
    case 2:
      node.relay().SetRefusing(true);
      node.relay().Cut();
      LetItLast();
      node.relay().SetRefusing(false);
      return "partitions";
    case 3:
      // From no room at all to just over the reserve.
      node.FillDisk(Below(4) * (uint64_t{8} << 20));
      LetItLast();
      node.FreeDisk();
      return "full disks";
    default:
      plant.instances[Below(plant.instances.size())].Restart();
      return "killed services";
  }
}

}  // namespace torture
