#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>

#include "tests/support/relay.h"
#include "tests/support/scratch_folder.h"
#include "tests/torture/require.h"

namespace torture {

// A broker's process, on a small file system of its own. Its neighbours and clients reach it through a relay.
// Thread-safe.
class Node {
 public:
  // It mounts a tmpfs, which needs EnterPrivateMountNamespace().
  explicit Node(std::string name);
  ~Node();

  const std::string& name() const { return name_; }
  const std::string& address() const { return relay_.address(); }
  const std::string& http_address() const { return http_port_.address(); }
  support::Relay& relay() { return relay_; }

  // `shared` is the part of the configuration that all nodes have. Without a database, it uses RocksDB.
  void Configure(const std::string& shared, const std::string& database_url);
  // Tries until it listens, which it may not while its disk is full.
  void Start();
  void Kill();
  void Signal(int signal);
  // Throws if it has ended by itself, or has logged an error that the faults do not explain.
  void CheckHealth();

  void FillDisk(uint64_t bytes_to_leave) const;
  void FreeDisk() const;
  // Zero for a store in a database.
  uint64_t StoreBytes() const;
  // Zero while it is down.
  uint64_t ResidentBytes();

 private:
  bool IsExpectedError(const std::string& line) const;

  const std::string name_;
  const support::ScratchFolder folder_;
  const std::string disk_ = folder_.PathOf("disk");
  const support::LoopbackPort port_;
  const support::LoopbackPort http_port_;
  support::Relay relay_{port_.address()};
  bool uses_database_ = false;
  std::mutex mutex_;
  std::optional<support::Process> process_;
};

}  // namespace torture
