#include "broker/core/node.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/application/cataloguer.h"
#include "broker/core/calls/aftermath.h"
#include "broker/core/clients/clients.h"
#include "broker/core/network/peers.h"

namespace waybill::core {
namespace {

constexpr Millis kClockSavePause = 1000;

// The steady clock goes on from where it was saved, plus the time that the node was down. A wall clock
// that has stepped back meanwhile counts as no time.
Millis SteadyOffset(const storage::Node& saved, Now now) {
  const Millis down = saved.wall_at_ms() == 0 ? 1 : std::max<Millis>(0, now.wall - saved.wall_at_ms());
  return saved.steady_ms() + down - now.steady;
}

admin::NodeStatus::Disk DiskLevel(std::optional<uint64_t> free_bytes, uint64_t reserve) {
  // A large message is refused a little above the watermark, and the disk then counts as nearly full too.
  if (!free_bytes || *free_bytes >= reserve + (reserve / 8)) return admin::NodeStatus::OPEN;
  return *free_bytes >= reserve / 2 ? admin::NodeStatus::SENDS_REFUSED : admin::NodeStatus::DRAINING_ONLY;
}

Commons& At(Commons& commons, Now now) {
  commons.now = now;
  return commons;
}

}  // namespace

// Each part knows only the ones above it, but for what it is given as a function.
struct Node::Parts {
  Parts(Settings settings, const records::Snapshot& snapshot, uint64_t seed, Now now)
      : steady_offset(SteadyOffset(snapshot.node, now)),
        commons(std::move(settings), seed),
        retention(At(commons, {now.wall, now.steady + steady_offset})),
        history(commons, snapshot.history_bytes),
        network(commons, snapshot, [this](wire::Profile& profile) { directory.Describe(profile); }),
        directory({commons, aftermath, calls, mailbag, network,
                   [this](auto ids, auto callers, auto commit) {
                     admin.canceller().CancelWith(std::move(ids), std::move(callers), std::move(commit));
                   }},
                  snapshot),
        transits(commons, network, aftermath, mailbag, snapshot),
        dock(commons, post, snapshot.link_marks),
        clients(commons, {directory, intake, results, relay, calls, admin}, snapshot) {}

  const Millis steady_offset;
  Now clock_saved;
  Commons commons;
  Retention retention;
  History history;
  Results results{commons, retention};
  DirectCalls calls{commons};
  Mailbag mailbag{commons, [this](wire::Message&& message) { post.Deliver(std::move(message)); }};
  Aftermath aftermath{commons, results, history, mailbag};
  Network network;
  Directory directory;
  Cataloguer cataloguer{commons, directory, network};
  Transits transits;
  Relay relay{commons, network, calls, results};
  PostOffice post{commons, {directory, network, transits, relay, calls, results}};
  Intake intake{commons, post, results, calls, retention};
  Dock dock;
  AdminDesk admin{commons, {directory, network, transits, relay, post, [this] { return clients.size(); }}};
  Clients clients;
  Peers peers{commons, network, transits, dock, relay, post, calls, admin};
};

Node::Node(Settings settings, const records::Snapshot& snapshot, uint64_t seed, Now now)
    : parts_(std::make_unique<Parts>(std::move(settings), snapshot, seed, now)) {}

Node::~Node() = default;

Effects& Node::effects() { return parts_->commons.effects; }

void Node::SetTime(Now now) { parts_->commons.now = {now.wall, now.steady + parts_->steady_offset}; }

void Node::OnFrame(ConnectionId connection, wire::Frame& frame) {
  const bool is_peer = parts_->network.links().Owns(connection) ||
                       (frame.has_link_hello() && !parts_->clients.Has(connection));
  const absl::Status status =
      is_peer ? parts_->peers.OnFrame(connection, frame) : parts_->clients.OnFrame(connection, frame);
  if (status.ok()) return;
  if (!absl::IsAborted(status))
    parts_->commons.Log(Severity::kWarning, absl::StrCat("dismissed a connection: ", status.message()));
  effects().Dismiss(connection, status);
  OnClosed(connection, status);
}

void Node::OnClosed(ConnectionId connection, const absl::Status& why) {
  parts_->network.links().OnClosed(connection, why);
  parts_->clients.OnClosed(connection, Parting::kAbrupt);
}

void Node::OnStored(std::optional<uint64_t> free_bytes) {
  Commons& commons = parts_->commons;
  commons.disk_free = free_bytes;
  commons.committing_bytes = 0;
  const auto level = DiskLevel(free_bytes, commons.settings.disk_reserve_bytes);
  if (std::exchange(commons.disk, level) == level) return;
  parts_->history.Stir();
  if (level == admin::NodeStatus::OPEN) return commons.Log(Severity::kInfo, "the disk has room again");
  commons.Log(Severity::kWarning, absl::StrCat("the disk is nearly full, with ", *free_bytes, " bytes left"));
}

void Node::Reload(Settings settings) {
  if (settings.max_message_bytes != parts_->commons.settings.max_message_bytes)
    parts_->network.links().Reconnect();
  parts_->commons.settings = std::move(settings);
  parts_->directory.ApplyFile();
  parts_->network.OnPlanChanged();
  parts_->post.OnPlanChanged();
  parts_->history.Stir();
  parts_->clients.OnSettingsChanged();
}

void Node::Alarm(std::string text) { parts_->commons.Alarm(std::move(text)); }

void Node::Turn() { parts_->commons.agenda.Run(parts_->commons.now); }

void Node::Seal() {
  Commons& commons = parts_->commons;
  commons.agenda.Seal(commons.now);
  commons.committing_bytes += std::exchange(commons.effects.pending_bytes, 0);
  const Now now = commons.now;
  if (commons.effects.writes.empty() || std::abs(now.wall - parts_->clock_saved.wall) < kClockSavePause)
    return;
  parts_->clock_saved = now;
  storage::Node record;
  record.set_name(commons.settings.node);
  record.set_steady_ms(now.steady);
  record.set_wall_at_ms(now.wall);
  commons.effects.Put(records::Prefix(records::Kind::kNode), record);
}

Millis Node::TimeToNextTurn() const { return parts_->commons.agenda.TimeToNext(parts_->commons.now); }

bool Node::is_short_of_disk() const { return parts_->commons.disk != admin::NodeStatus::OPEN; }

bool Node::is_idle() const {
  return parts_->calls.empty() && std::ranges::all_of(parts_->directory.all(), [](const auto& entry) {
           return entry.second.instances().CountHeld() == 0;
         });
}

}  // namespace waybill::core
