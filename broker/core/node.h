#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "broker/core/effects.h"
#include "broker/core/now.h"
#include "broker/core/settings.h"
#include "broker/storage/records/startup_state.h"
#include "broker/storage/store/store.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// A broker's decisions, without I/O, threads or clocks: it takes events and the time, and appends to its
// effects. The same events and seed give the same effects.
class Node {
 public:
  Node(Settings settings, records::StartupState&& saved, uint64_t seed, Now now);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  Effects& effects();

  // Sets the time of the events that follow.
  void SetTime(Now now);
  void OnFrame(ConnectionId connection, wire::Frame& frame);
  void OnClosed(ConnectionId connection, const absl::Status& why);
  // The store has done a job, and has this much room left.
  void OnStored(std::optional<uint64_t> free_bytes);
  void OnReplication(const store::Replication& replication);
  void Reload(Settings settings);
  // For damage or loss that the store has met.
  void OnDamage(std::string alarm);

  // Runs every task that is scheduled or due.
  void Turn();
  // Completes the writes, which the runtime is about to take.
  void PrepareCommit();

  Millis TimeToNextTurn() const;
  bool is_short_of_disk() const;
  // Whether no instance holds a message and no direct call waits but for a limit.
  bool is_idle() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace waybill::core
