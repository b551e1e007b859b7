#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "tests/support/process.h"
#include "tests/support/relay.h"
#include "tests/support/scratch_folder.h"

namespace torture {

namespace support = waybill::test_support;

inline void Require(bool holds, const std::string& otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

// A broker's process, on a small file system of its own. Its neighbours and clients reach it through a relay.
// Thread-safe.
class Node {
 public:
  // It mounts a tmpfs, which takes root in a mount namespace.
  explicit Node(std::string name);
  ~Node();

  const std::string& name() const { return name_; }
  const std::string& address() const { return relay_.address(); }
  const std::string& http_address() const { return http_port_.address(); }
  support::Relay& relay() { return relay_; }

  // `shared` is the part of the configuration that all nodes have.
  void Configure(const std::string& shared) const;
  // Tries until it listens, which it may not while its disk is full.
  void Start();
  void Kill();
  void Signal(int signal);
  // Throws if it has ended by itself, or has raised an alarm.
  void CheckHealth();

  void FillDisk(uint64_t bytes_to_leave) const;
  void FreeDisk() const;
  uint64_t StoreBytes() const;
  // Zero while it is down.
  uint64_t ResidentBytes();

 private:
  const std::string name_;
  const support::ScratchFolder folder_;
  const std::string disk_ = folder_.PathOf("disk");
  const support::LoopbackPort port_;
  const support::LoopbackPort http_port_;
  support::Relay relay_{port_.address()};
  std::mutex mutex_;
  std::optional<support::Process> process_;
};

// An instance of one of torture_service's applications. For one thread.
class Instance {
 public:
  Instance(const std::string& application, const Node& node);

  // Kills it, and throws if it had ended by itself.
  void Restart();

 private:
  const std::vector<std::string> command_;
  std::optional<support::Process> process_{command_};
};

// The chain a, b, c, with Audit on a, Router and Errands on b, and two instances of Ledger on c.
struct Plant {
  Plant();

  std::array<Node, 3> nodes{Node("a"), Node("b"), Node("c")};
  std::deque<Instance> instances;
};

}  // namespace torture
