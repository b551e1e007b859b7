#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <set>

#include "broker/server/runtime/runtime.h"
#include "tests/simulation/disk.h"
#include "tests/simulation/flow_checks.h"
#include "tests/simulation/model.h"
#include "tests/simulation/world.h"

namespace waybill::simulation {

// A broker's machine: the real runtime and core, on a disk and a clock that misbehave on request.
class Machine final : private runtime::Shell {
 public:
  // Connects a pipe's second end to the machine at an address. False if that cannot be reached.
  using Dialler = std::function<bool(const std::string& address, const std::shared_ptr<Pipe>&)>;

  struct Options {
    core::Settings settings;
    PlantedFault planted = PlantedFault::kNone;
    std::optional<uint64_t> disk_bytes{};
    size_t max_pending_bytes = runtime::Runtime::kMaxPendingBytes;
  };

  Machine(World& world, Model& model, Options options, Dialler dialler);

  const std::string& name() const { return options_.settings.node; }
  const core::Settings& settings() const { return options_.settings; }
  Disk& disk() { return disk_; }
  bool is_up() const { return runtime_ != nullptr; }

  void Start();
  // A commit that is under way is lost or not, as it happens.
  void Crash();
  void Reload(core::Settings settings);
  bool Accept(const std::shared_ptr<Pipe>& pipe);
  // Null if it has no connection.
  Pipe* AnyPipe();

  // The next job at the store takes this much longer.
  void StallDisk(Millis time) { stall_ = time; }
  bool is_disk_stalled() const { return stall_ > 0 || world_.now() < stalled_until_; }
  void SetWallOffset(Millis offset);

 private:
  void Dial(core::ConnectionId connection, const std::string& address) override;
  void Send(core::ConnectionId connection, wire::OutgoingFrame&& outgoing) override;
  void Close(core::ConnectionId connection) override;
  void Submit(runtime::StoreJob job) override;
  void Log(const core::Notice& notice) override;
  void OnSpans(std::vector<core::Span>&& spans) override;

  core::Now Now() const;
  void Attach(core::ConnectionId connection, const std::shared_ptr<Pipe>& pipe, int side);
  // Has `event` happen later, unless the broker has crashed by then.
  void In(Millis delay, std::function<void()> event);
  // Takes what has arrived, for as long as the runtime is not backed up.
  void ReadAndTurn();
  void CheckDurable(const wire::Message& message);

  World& world_;
  Model& model_;
  Options options_;
  const Dialler dialler_;
  Disk disk_;
  FlowChecks flow_checks_{world_, model_};
  Millis stall_ = 0;
  Millis stalled_until_ = 0;
  Millis wall_offset_ = 0;
  std::set<uint64_t> span_ids_;

  uint64_t crashes_ = 0;
  Millis steady_offset_ = 0;
  Millis next_turn_ = core::kNever;
  std::unique_ptr<runtime::StoreWorker> worker_;
  std::unique_ptr<runtime::Runtime> runtime_;
  core::ConnectionId last_connection_ = 0;
  std::map<core::ConnectionId, Pipe::End> ends_;
  // Frames, and nothing for the end of a connection.
  std::deque<std::pair<core::ConnectionId, std::optional<wire::Frame>>> unread_;
};

}  // namespace waybill::simulation
