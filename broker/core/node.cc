#include "broker/core/node.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/admin/admin_service.h"
#include "broker/core/application/application.h"
#include "broker/core/application/application_registry.h"
#include "broker/core/application/catalog_publisher.h"
#include "broker/core/calls/completion_handler.h"
#include "broker/core/calls/direct_calls.h"
#include "broker/core/calls/ended_sagas.h"
#include "broker/core/calls/history.h"
#include "broker/core/calls/pending_sends.h"
#include "broker/core/calls/result_store.h"
#include "broker/core/calls/result_waiters.h"
#include "broker/core/calls/retention.h"
#include "broker/core/calls/undo_records.h"
#include "broker/core/clients/id_stream_owners.h"
#include "broker/core/clients/idempotency.h"
#include "broker/core/clients/intake.h"
#include "broker/core/clients/sessions.h"
#include "broker/core/common/alarms.h"
#include "broker/core/common/disk_budget.h"
#include "broker/core/common/memory_budget.h"
#include "broker/core/common/random.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/common/summary_log.h"
#include "broker/core/forwarding/request_forwarder.h"
#include "broker/core/forwarding/transit_queues.h"
#include "broker/core/notice.h"
#include "broker/core/partitions/partitions.h"
#include "broker/core/protocol/client_protocol.h"
#include "broker/core/protocol/link_receiver.h"
#include "broker/core/protocol/peer_protocol.h"
#include "broker/core/queue/message_locator.h"
#include "broker/core/queue/payload_store.h"
#include "broker/core/queue/queue.h"
#include "broker/core/queue/queue_registry.h"
#include "broker/core/queue/segment_compactor.h"
#include "broker/core/routing/router.h"
#include "broker/core/schedules/schedules.h"
#include "broker/core/telemetry/telemetry.h"
#include "broker/core/topology/network.h"
#include "broker/core/workflows/run_context.h"
#include "broker/storage/records/keys.h"
#include "waybill/storage.pb.h"

namespace waybill::core {
namespace {

constexpr Millis kClockSaveInterval = 1000;

// The steady clock goes on from where it was saved, plus the time that the node was down. A wall clock that
// has stepped back meanwhile counts as no time.
Millis SteadyOffset(const storage::Node& saved, Now now) {
  const Millis down = saved.wall_at_ms() == 0 ? 1 : std::max<Millis>(0, now.wall - saved.wall_at_ms());
  return saved.steady_ms() + down - now.steady;
}

}  // namespace

// The parts, layer by layer. Each is handed what it needs of those before it, and knows none after it.
struct Node::Parts {
  Parts(Settings initial, records::StartupState& loaded, uint64_t seed, Now time)
      : saved(&loaded),
        settings(std::move(initial)),
        steady_offset(SteadyOffset(loaded.node, time)),
        now{time.wall, time.steady + steady_offset},
        random(seed) {
    saved = nullptr;
  }

  // Only while the parts are constructed.
  records::StartupState* saved;

  // common/
  Settings settings;
  const Millis steady_offset;
  // Its steady clock runs on across restarts.
  Now now;
  Millis clock_saved_at = 0;
  bool clock_stepped_forward = false;
  Random random;
  // New whenever the node's memory is.
  const uint64_t boot = random();
  Effects effects;
  Scheduler scheduler;
  Alarms alarms{effects};
  admin::Drops drops;
  MemoryBudget memory{settings};
  DiskBudget disk{settings, effects, alarms};
  SummaryLog refusals{scheduler, now, effects};

  // queue/
  QueueRegistry queues;
  PayloadStore payloads{scheduler, effects, random};
  SegmentCompactor compactor{scheduler, now, effects, disk};
  MessageLocator locator{scheduler, effects, queues};

  // telemetry/
  Telemetry telemetry{{settings, now, effects, boot}, {scheduler, now, effects}};

  // calls/
  const Retention::Deps retention{scheduler, now, effects, random};
  History history{{scheduler, settings, now, effects, random, disk}, saved->history_bytes};
  ResultStore results{{settings, retention, disk, drops}, *saved};
  ResultWaiters waiters{{scheduler, effects, queues, locator, results}};
  ReplyStore replies{{settings, retention, disk, drops}, *saved};
  UndoRecords undo_records{{settings, retention, queues, locator}, *saved};
  EndedSagas ended_sagas{{settings, retention, disk}, *saved};
  DirectCalls calls{scheduler, now, effects, telemetry.tracer};
  PendingSends pending_sends{settings, now, random};
  CompletionHandler completions{
      {scheduler, settings, now, effects, telemetry, waiters, results, replies, history, pending_sends}};
  const Queue::Deps queue_deps{settings, now,      effects,   alarms, memory,
                               disk,     payloads, compactor, queues, completions};

  // topology/
  Network network{{scheduler, settings, now, effects, random, alarms}, *saved};

  // workflows/
  RunTable runs{effects, random, boot};
  EndedRuns ended_runs{{settings, retention, disk}, *saved};
  SummaryLog run_holds{scheduler, now, effects};
  const RunContext::Deps workflows{settings,
                                   now,
                                   effects,
                                   disk,
                                   locator,
                                   pending_sends,
                                   completions,
                                   undo_records,
                                   runs,
                                   ended_runs,
                                   run_holds,
                                   [this](const std::string& method, const std::string& payload) {
                                     return idempotency.encoder().Encode(method, payload);
                                   }};

  // application/
  ApplicationRegistry applications{{scheduler,
                                    queue_deps,
                                    {settings, now, effects, random, telemetry, memory, disk, pending_sends,
                                     calls, completions, undo_records, ended_sagas, workflows},
                                    locator,
                                    network,
                                    drops},
                                   *saved};
  ReplyWriters reply_writers{{scheduler, settings, now, effects, disk, replies, applications}};
  CatalogPublisher catalog{{scheduler, settings, now, effects, applications, network}};

  // forwarding/
  TransitQueues transits{{scheduler, queue_deps, random, network, pending_sends}, *saved};
  ReplyReaders reply_readers{{scheduler, settings, now, effects, locator, replies}};
  RequestForwarder forwarder{{settings, now, effects, network, calls, waiters}};

  // partitions/
  Partitions partitions{{scheduler,
                         settings,
                         now,
                         effects,
                         random,
                         alarms,
                         disk,
                         queue_deps,
                         pending_sends,
                         results,
                         calls,
                         network,
                         runs,
                         ended_runs,
                         applications,
                         transits,
                         replies,
                         undo_records,
                         boot,
                         [this](const std::string& key, storage::Retained& value, Millis age) {
                           idempotency.Adopt(key, value, age);
                         }},
                        *saved};

  // routing/
  Watches watches{{scheduler, settings, now, random, network, drops}};
  Router router{{scheduler,     settings,     now,     random,   telemetry.tracer, memory,  disk,  payloads,
                 pending_sends, applications, network, transits, forwarder,        watches, calls, waiters,
                 results,       undo_records, drops,   effects,  partitions}};

  // schedules/
  Schedules schedules{{scheduler, settings, now, effects, alarms, disk, catalog, router},
                      std::move(saved->schedules),
                      random()};

  // clients/
  IdStreamOwners stream_owners{{settings, effects, queues}, pending_sends.stream()};
  Sessions sessions{{scheduler, settings, now, effects, random, stream_owners}, *saved};
  Idempotency idempotency{{settings, retention, catalog, boot}, *saved};
  Intake intake{{settings, now, effects, router, waiters, calls, idempotency, forwarder}};

  // admin/
  AdminService admin{{scheduler, settings,    now,       effects,     random,    alarms,
                      disk,      drops,       queues,    locator,     results,   applications,
                      network,   transits,    forwarder, router,      sessions,  pending_sends,
                      calls,     ended_sagas, workflows, idempotency, schedules, reply_writers,
                      watches,   partitions}};

  // protocol/
  LinkReceiver receiver{{settings, now, effects, alarms, network, router, undo_records, refusals},
                        saved->link_marks};
  FeedQuestions feeds{{settings, forwarder, reply_writers, reply_readers, watches}};
  ClientProtocol clients{{settings, now, effects, boot, sessions, stream_owners, applications, intake,
                          waiters, undo_records, forwarder, calls, admin, feeds}};
  PeerProtocol peers{
      {settings, now, effects, network, transits, receiver, forwarder, router, calls, admin, feeds}};
};

Node::Node(Settings settings, records::StartupState&& saved, uint64_t seed, Now now)
    : parts_(std::make_unique<Parts>(std::move(settings), saved, seed, now)) {
  if (saved.migrated)
    effects().Log(Severity::kInfo, absl::StrCat("migrated the store to format ", records::kFormatVersion));
  for (const std::string& damage : saved.damage) OnDamage(damage);
}

Node::~Node() = default;

Effects& Node::effects() { return parts_->effects; }

void Node::SetTime(Now now) {
  constexpr Millis kSmallestStep = 1000;
  const Now before = std::exchange(parts_->now, {now.wall, now.steady + parts_->steady_offset});
  const Millis step = (now.wall - before.wall) - (parts_->now.steady - before.steady);
  if (step <= -kSmallestStep) parts_->schedules.OnClockSteppedBack();
  // Unless the clocks are saved, a restart would take the step for time that the node was down.
  if (step >= kSmallestStep) parts_->clock_stepped_forward = true;
}

void Node::OnFrame(ConnectionId connection, wire::Frame& frame) {
  const bool is_peer = parts_->network.links().Owns(connection) ||
                       (frame.has_link_hello() && !parts_->clients.Has(connection));
  const absl::Status status =
      is_peer ? parts_->peers.OnFrame(connection, frame) : parts_->clients.OnFrame(connection, frame);
  if (status.ok()) return;
  if (!absl::IsAborted(status))
    effects().Log(Severity::kWarning, absl::StrCat("closed a connection: ", status.message()));
  effects().Disconnect(connection, status);
  OnClosed(connection, status);
}

void Node::OnClosed(ConnectionId connection, const absl::Status& why) {
  parts_->network.links().OnClosed(connection, why);
  parts_->clients.OnLost(connection, why);
}

void Node::OnStored(std::optional<uint64_t> free_bytes) {
  if (!parts_->disk.OnStored(free_bytes)) return;
  parts_->history.Schedule();
  parts_->results.OnLimitsChanged();
  parts_->ended_runs.OnLimitsChanged();
  parts_->replies.OnLimitsChanged();
}

void Node::OnReplication(const store::Replication& replication) { parts_->admin.SetReplication(replication); }

void Node::Reload(Settings settings) {
  Parts& parts = *parts_;
  if (settings.max_message_bytes != parts.settings.max_message_bytes) parts.network.links().Reconnect();
  parts.settings = std::move(settings);
  parts.history.Schedule();
  parts.results.OnLimitsChanged();
  parts.replies.OnLimitsChanged();
  parts.undo_records.OnSettingsChanged();
  parts.ended_sagas.OnSettingsChanged();
  parts.ended_runs.OnLimitsChanged();
  parts.applications.ApplyFile();
  parts.network.OnConfigChanged();
  parts.partitions.OnSettingsChanged();
  parts.router.OnConfigChanged();
  parts.schedules.OnSettingsChanged();
  parts.sessions.Schedule();
  parts.idempotency.OnSettingsChanged();
  parts.clients.OnSettingsChanged();
}

void Node::OnDamage(std::string alarm) {
  parts_->alarms.Raise(std::move(alarm));
  for (const auto& [name, queue] : parts_->queues.all()) queue->OnDamage();
}

void Node::Turn() { parts_->scheduler.Run(parts_->now); }

void Node::PrepareCommit() {
  Parts& parts = *parts_;
  parts.scheduler.PrepareCommit(parts.now);
  if (parts.partitions.SendChangedState()) parts.scheduler.PrepareCommit(parts.now);
  parts.partitions.NoteWrites();
  if (std::exchange(parts.clock_stepped_forward, false) ||
      (!parts.effects.writes.empty() &&
       std::abs(parts.now.wall - parts.clock_saved_at) >= kClockSaveInterval)) {
    parts.clock_saved_at = parts.now.wall;
    storage::Node record;
    record.set_name(parts.settings.node);
    record.set_steady_ms(parts.now.steady);
    record.set_wall_at_ms(parts.now.wall);
    parts.effects.Put(records::Prefix(records::Kind::kNode), record);
  }
  parts.disk.OnCommitStarted();
}

Millis Node::TimeToNextTurn() const { return parts_->scheduler.TimeToNext(parts_->now); }

bool Node::is_short_of_disk() const { return parts_->disk.is_short(); }

bool Node::is_idle() const {
  size_t waiting_calls = 0;
  for (const auto& [name, application] : parts_->applications.all()) {
    if (application.instances().AnyHolds()) return false;
    waiting_calls += application.CountWaitingCalls();
  }
  return parts_->calls.size() == waiting_calls;
}

}  // namespace waybill::core
