#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace waybill::store {

// Changes that commit together: each key's new value, or nothing to erase it.
using Batch = std::map<std::string, std::optional<std::string>, std::less<>>;

// The keys from `begin` up to but not including `end`, whose values the store has lost to damage.
struct DamagedRange {
  bool operator==(const DamagedRange&) const = default;

  std::string begin;
  std::string end;
  // For an operator, such as the name of the file.
  std::string cause;
};

// Something that the store has noticed and an operator should hear of. An alarm means that data may be lost.
struct Finding {
  bool is_alarm;
  std::string text;
};

// Where a store's commits go. ReplicationStatus in admin.proto explains the members.
struct Replication {
  struct Replica {
    std::string name;
    std::optional<bool> synchronous;
    std::optional<uint64_t> lag_bytes;
  };

  struct Machine {
    std::string name;
    std::optional<uint64_t> disk_free_bytes;
    int64_t certificate_expires_at_ms = 0;
  };

  std::string active_broker;
  std::string primary;
  bool replicated = false;
  std::vector<Replica> replicas;
  std::vector<Machine> machines{};
};

// Byte keys in byte order, with values of any size up to 1 GiB.
class Reader {
 public:
  // Returns whether to go on. The views last for the call only.
  using Visitor = absl::FunctionRef<bool(std::string_view key, std::string_view value)>;

  virtual ~Reader() = default;

  virtual absl::StatusOr<std::optional<std::string>> Get(std::string_view key) const = 0;

  // Visits the keys from `begin` up to but not including `end`, in order. `visit` may read too.
  virtual absl::Status Scan(std::string_view begin, std::string_view end, Visitor visit) const = 0;

  // All the damage that the store has met, also in earlier runs. The store stays usable. Within these ranges
  // Scan() skips the lost keys and Get() gives DATA_LOSS, unless the key has been written or erased since.
  // An older value never stands in for a lost one. Quick enough to ask after every commit.
  virtual std::vector<DamagedRange> Damage() const { return {}; }
};

// Where a broker keeps all it knows. Used by one thread at a time, and by one broker.
class Store : public Reader {
 public:
  // OK means that the whole batch survives a power cut. After an error it is unknown whether all of it
  // or none of it did, and the store must be destroyed and opened again.
  virtual absl::Status Commit(const Batch& batch) = 0;

  // Commits a batch that is not empty, and calls `read`, which sees it. A store may do that while it waits
  // for the disk, so what was read counts only after OK. `on_durable` is called, on any thread, as soon as
  // the batch survives a power cut.
  virtual absl::Status CommitAndRead(const Batch& batch, absl::FunctionRef<void()> on_durable,
                                     absl::FunctionRef<void()> read) {
    if (absl::Status committed = Commit(batch); !committed.ok()) return committed;
    on_durable();
    read();
    return absl::OkStatus();
  }

  // The room left for the store to grow, or nothing if it is not on a disk. Quick enough to ask after
  // every commit.
  virtual std::optional<uint64_t> FreeBytes() = 0;

  // Gives the space of erased values back, if enough has gathered. Called about once a second, with
  // `urgent` while the disk is nearly full. It does not wait for long work.
  virtual void Reclaim(bool urgent) = 0;

  // For a store that a standby may take over: tells it that this broker lives. Called about once a second.
  // An error means what a commit's does.
  virtual absl::Status RenewLease() { return absl::OkStatus(); }

  // As of the opening or the last RenewLease(). Nothing for a store that cannot tell.
  virtual std::optional<Replication> LastReplication() const { return std::nullopt; }

  // What the store has found since the last call, or while it opened. Quick enough to ask after every commit.
  virtual std::vector<Finding> TakeFindings() { return {}; }

  // The store as it is now, whatever is committed later. For the thread that uses the store; any thread may
  // destroy it, even after the store, which cannot be opened again until then.
  virtual absl::StatusOr<std::unique_ptr<Reader>> Snapshot() const = 0;
};

}  // namespace waybill::store
