#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/container/btree_map.h"
#include "broker/core/application/workplace.h"
#include "broker/core/calls/direct_calls.h"

namespace waybill::core {

// Hands an application's direct calls to its instances.
//
// A call with a key waits while any handler runs for that key, but not for the key's backlog.
class DirectDesk final : public DirectTarget {
 public:
  DirectDesk(Workplace& place, DirectCalls& calls, Task& owner)
      : place_(place), calls_(calls), owner_(owner) {}

  void Call(const CallKey& caller, wire::Message&& message);
  bool Holds(const Instance& instance, uint64_t token) const;
  // For a call that the instance holds. Returns whether the outcome has committed.
  bool OnOutcome(wire::Outcome& outcome);
  void OnInstanceGone(const Instance& instance);
  wire::Progress Withdraw(uint64_t token) override;

  bool empty() const { return taken_.empty(); }
  bool IsRunning(const std::string& key) const;
  // Starts the next call that waits for the key, if the key is free.
  void Resume(const std::string& key);
  // The same for keys that a direct call has freed. The queue has had its chance by now.
  void ResumeFreed();

 private:
  struct Taken {
    CallKey caller;
    std::string key;
    size_t weight = 0;
    // Zero while it waits for its key.
    ConnectionId instance = 0;
    std::unique_ptr<wire::Message> waiting{};
    Millis deadline = 0;
  };

  struct KeyLine {
    bool running = false;
    std::set<uint64_t> waiting;
  };

  absl::Status WhyNobodyTakes(const std::string& method) const;
  void Start(uint64_t token, Taken& taken, wire::Message&& message);
  Taken Remove(uint64_t token);

  Workplace& place_;
  DirectCalls& calls_;
  Task& owner_;
  absl::btree_map<uint64_t, Taken> taken_;
  std::map<std::string, KeyLine> keys_;
  std::vector<std::string> freed_;
  size_t waiting_bytes_ = 0;
};

}  // namespace waybill::core
