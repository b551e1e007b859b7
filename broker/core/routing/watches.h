#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/cord.h"
#include "broker/core/common/admin_responder.h"
#include "broker/core/common/random.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/now.h"
#include "broker/core/routing/topic_tree.h"
#include "broker/core/settings.h"
#include "broker/core/topology/network.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// Shows watchers the events that are published at this node. A watcher polls each node, which keeps a bounded
// buffer for it in memory, and drops the oldest events when that is full.
class Watches final : public Task, private Network::Observer {
 public:
  struct Deps {
    Scheduler& scheduler;
    const Settings& settings;
    const Now& now;
    Random& random;
    Network& network;
    admin::Drops& drops;
  };

  explicit Watches(const Deps& deps) : Task(deps.scheduler), deps_(deps) { deps.network.Subscribe(*this); }

  size_t size() const { return watches_.size(); }

  // The asker must be allowed the pattern.
  void Poll(const wire::WatchPoll& poll, const AdminResponder& responder);
  void OnPublished(const wire::Message& envelope, const absl::Cord& payload) {
    if (!watches_.empty()) Add(envelope, payload);
  }

 private:
  // All watches that match an event share it.
  struct Event {
    wire::WatchPage::Event content;
    size_t weight = 0;
  };

  struct OpenPoll {
    AdminResponder responder;
    std::optional<uint64_t> nodes_digest;
  };

  struct Watch {
    void DropFirst();

    uint64_t epoch = 0;
    // The number of the first of `events`.
    uint64_t first = 1;
    std::deque<std::shared_ptr<const Event>> events{};
    size_t weight = 0;
    std::optional<OpenPoll> poll{};
    // When the poll is answered, or without one, when the watch is forgotten.
    Millis due = 0;
  };
  using WatchMap = std::map<std::string, Watch>;

  void Step(Wakeup& wakeup) override;
  void OnTopologyChanged() override;
  void Add(const wire::Message& envelope, const absl::Cord& payload);
  void Confirm(Watch& watch, uint64_t after);
  bool LacksNodes(const OpenPoll& poll);
  void Answer(Watch& watch);
  WatchMap::iterator Remove(WatchMap::iterator watch);

  const Deps deps_;
  // By id and pattern.
  WatchMap watches_;
  TopicTree tree_;
  // The nodes that can be reached. Empty if they have to be listed again.
  std::vector<std::string> nodes_;
  uint64_t nodes_digest_ = 0;
};

}  // namespace waybill::core
