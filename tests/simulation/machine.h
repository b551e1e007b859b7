#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "broker/server/runtime/runtime.h"
#include "broker/storage/store/memory_store.h"
#include "tests/simulation/model.h"
#include "tests/simulation/scenario.h"
#include "tests/simulation/world.h"

namespace waybill::simulation {

// A broker's machine: the real runtime and core, on a disk and a clock that misbehave on request.
class Machine final : private runtime::Shell {
 public:
  // Connects a pipe's second end to the machine at an address. False if that cannot be reached.
  using Dialler = std::function<bool(const std::string& address, const std::shared_ptr<Pipe>&)>;

  Machine(World& world, Model& model, core::Settings settings, Sabotage sabotage, Dialler dialler);

  const std::string& name() const { return settings_.node; }
  const store::Reader& disk() const { return *disk_; }
  bool is_up() const { return runtime_ != nullptr; }

  void Start();
  // A commit that is under way is lost or not, as it happens.
  void Crash();
  bool Accept(const std::shared_ptr<Pipe>& pipe);
  // Null if it has no connection.
  Pipe* AnyPipe();

  // The next commit fails, having taken effect or not.
  void FailNextCommit() { fail_next_commit_ = true; }
  void SetFreeBytes(std::optional<uint64_t> bytes) { free_bytes_ = bytes; }
  void SetWallOffset(Millis offset);
  store::Batch CopyDisk() const;
  // For a machine that is down.
  void ReplaceDisk(const store::Batch& contents);

 private:
  class Disk;

  void Dial(core::ConnectionId connection, const std::string& address) override;
  void Send(core::ConnectionId connection, wire::OutgoingFrame&& outgoing) override;
  void Close(core::ConnectionId connection) override;
  void Submit(runtime::StoreJob job) override;
  void Log(const core::Notice& notice) override;

  core::Now Now() const;
  void Attach(core::ConnectionId connection, const std::shared_ptr<Pipe>& pipe, int side);
  // Has `event` happen later, unless the broker has crashed by then.
  void In(Millis delay, std::function<void()> event);
  void Turn();
  void CheckDurable(const wire::Message& message);
  absl::Status Commit(const store::Batch& batch);

  World& world_;
  Model& model_;
  const core::Settings settings_;
  const Sabotage sabotage_;
  const Dialler dialler_;
  std::unique_ptr<store::MemoryStore> disk_ = std::make_unique<store::MemoryStore>();
  // What the disk held before its last commit, for one that lies about fsync.
  store::Batch undo_;
  bool fail_next_commit_ = false;
  std::optional<uint64_t> free_bytes_;
  // A disk that has been short of room has dropped history, which CheckDurable() relies on.
  bool has_been_full_ = false;
  Millis wall_offset_ = 0;

  uint64_t life_ = 0;
  Millis steady_offset_ = 0;
  Millis next_turn_ = core::kNever;
  std::unique_ptr<runtime::StoreWorker> worker_;
  std::unique_ptr<runtime::Runtime> runtime_;
  core::ConnectionId last_connection_ = 0;
  std::map<core::ConnectionId, Pipe::End> ends_;
};

}  // namespace waybill::simulation
