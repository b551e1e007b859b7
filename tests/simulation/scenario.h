#pragma once

#include <cstdint>
#include <string>
#include <vector>

// A whole network of real cores, runtimes and lanes, with clients and faults, run from one seed.
namespace waybill::simulation {

// A fault planted on purpose, to show that the checks notice it.
enum class Sabotage : uint8_t {
  kNone,
  // The disk confirms a commit that a crash then undoes.
  kSkipFsync,
  // One kind of record is never written.
  kForgetClientMarks,
  kForgetLinkMarks,
  kForgetShipments,
  kForgetSettled,
  kForgetState,
  // A client numbers a key's messages in one order and sends them in another.
  kReorder,
};

struct Verdict {
  // The broken promises. Empty if all is well.
  std::vector<std::string> violations;
  // The same for the same seed.
  uint64_t fingerprint = 0;
  // What the run got to exercise.
  int nodes = 0;
  int handled = 0;
  int dead_letters = 0;
  int refusals = 0;
  int crashes = 0;
  int alarms = 0;
};

// With `narrate`, it tells what happens on standard error.
Verdict Simulate(uint64_t seed, Sabotage sabotage = Sabotage::kNone, bool narrate = false);

}  // namespace waybill::simulation
