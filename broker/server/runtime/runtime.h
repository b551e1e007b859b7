#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "broker/core/catalog.h"
#include "broker/core/effects.h"
#include "broker/core/node.h"
#include "broker/core/notice.h"
#include "broker/core/now.h"
#include "broker/core/settings.h"
#include "broker/server/runtime/store_job.h"
#include "broker/storage/store/store.h"
#include "rpc/wire/framing.h"
#include "waybill/wire.pb.h"

namespace waybill::runtime {

using core::ConnectionId;
using core::Millis;
using core::Now;

// What the runtime needs of the world: the real broker's threads and streams, or a simulation's. No call
// may come back into the runtime before it has returned.
class Shell {
 public:
  virtual ~Shell() = default;
  virtual void Dial(ConnectionId connection, const std::string& address) = 0;
  // These two ignore a connection that has ended.
  virtual void Send(ConnectionId connection, wire::OutgoingFrame&& frame) = 0;
  // Ends the connection after what was sent.
  virtual void Close(ConnectionId connection) = 0;
  // Has a StoreWorker do the job, and then passes it to Runtime::OnJobDone().
  virtual void Submit(StoreJob job) = 0;
  virtual void Log(const core::Notice& notice) = 0;
  virtual void OnSpans(std::vector<core::Span>&& /*spans*/) {}
  // Null while there is no node.
  virtual void OnCatalog(const std::shared_ptr<const core::Catalog>& /*catalog*/) {}
};

// Carries out a node's effects. Everything that gathers while one commit is under way goes into the next,
// and what waits on a commit leaves after it. For one thread.
//
// A failed commit has an unknown result. The node's memory and all frames that waited for it are then thrown
// away, its connections are ended, and a new node is loaded from the store.
class Runtime {
 public:
  static constexpr size_t kMaxPendingBytes = 32 * core::kMiB;

  // Without a node until a job that has loaded the store is passed to OnJobDone().
  Runtime(core::Settings settings, uint64_t seed, Shell& shell, size_t max_pending_bytes = kMaxPendingBytes)
      : settings_(std::move(settings)), random_(seed), shell_(shell), max_pending_bytes_(max_pending_bytes) {}

  void OnFrame(ConnectionId connection, wire::Frame& frame, Now now);
  void OnClosed(ConnectionId connection, const absl::Status& why, Now now);
  // Optional. Sends what waits for the job's writes, while its reads are still running.
  void OnCommitted();
  void OnJobDone(StoreJob job, Now now);
  void Reload(core::Settings settings, Now now);

  // To be called after events, and again within the time that it returns. Writes that nothing waits for, such
  // as plain acknowledgements, may stay a moment for a commit to join, unless `flush` is set.
  Millis Turn(Now now, bool flush = false);

  // Whether so much waits for the store that no more frames should be read.
  bool is_backed_up() const;
  // Whether all that was decided is committed and sent.
  bool is_flushed() const { return !job_running_ && commit_by_ == core::kNever; }
  bool is_idle() const { return is_flushed() && node_ && node_->is_idle(); }
  Millis TimeToNextTimer() const { return node_ ? node_->TimeToNextTurn() : core::kNever; }

 private:
  void Send(core::OutgoingFrames frames);
  void ApplyImmediateEffects();
  void SubmitNext(Now now, bool flush);
  bool CanDelayCommit(Now now);
  void Report(std::vector<store::Finding> findings);
  void AwaitStore(const absl::Status& why, Now now);
  void Discard(const absl::Status& why, Now now);
  void OnDamage(const absl::Status& why, Now now);

  core::Settings settings_;
  std::mt19937_64 random_;
  Shell& shell_;
  const size_t max_pending_bytes_;
  std::unique_ptr<core::Node> node_;
  // Connections that the node has heard from, and ones that it has ended and must not hear from again.
  std::set<ConnectionId> open_;
  std::set<ConnectionId> closing_;

  bool job_running_ = true;
  core::OutgoingFrames after_job_;
  // When to load again while there is no node, and otherwise when the store's maintenance is due.
  Millis next_maintenance_ = 0;
  // Set while there are writes that nothing waits for.
  Millis commit_by_ = core::kNever;
  int failures_ = 0;
  // Why the store was last unavailable. A standby hears the same for months, and logs it once.
  std::string waiting_for_;
  // The latest alarms from the store. Every node that is loaded afterwards has them too.
  std::deque<std::string> store_alarms_;
  // When damage last made the store fail.
  std::optional<Millis> damage_met_at_;
  int damage_doublings_ = 0;
};

}  // namespace waybill::runtime
