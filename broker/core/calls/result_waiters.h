#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/btree_set.h"
#include "broker/core/calls/result_store.h"
#include "broker/core/common/caller_filter.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/effects.h"
#include "broker/core/queue/message_locator.h"
#include "broker/core/queue/queue_registry.h"
#include "broker/storage/records/encoded_message.h"
#include "broker/storage/records/found_message.h"
#include "broker/storage/records/message_reader.h"
#include "waybill/message.pb.h"
#include "waybill/message_id.h"
#include "waybill/wire_id.h"

namespace waybill::core {

// The result of a message that has ended or is a dead letter, without the handler's reply.
wire::Result ResultOf(const records::QueuedMessage& message);

// The connections that wait for the results of queued calls.
class ResultWaiters final : public Task {
 public:
  struct Deps {
    Scheduler& scheduler;
    Effects& effects;
    QueueRegistry& queues;
    MessageLocator& locator;
    ResultStore& store;
  };

  explicit ResultWaiters(const Deps& deps) : Task(deps.scheduler), deps_(deps) {}

  // The connection is told only of the calls of `callers`.
  void Restrict(ConnectionId connection, CallerFilter callers);
  // For a message that has just been accepted, and so cannot have ended.
  void Expect(ConnectionId connection, const wire::Id& id);
  // For any other message that began on this node.
  void Await(ConnectionId connection, const wire::Id& id);
  void Abandon(ConnectionId connection, const wire::Id& id) { Remove(connection, FromWire(id)); }
  void OnClosed(ConnectionId connection);

  // Whether a connection waits that may see the results of `caller`.
  bool IsAwaited(const wire::Id& id, const std::string& caller) const;
  bool IsAwaitedByAnyone(const wire::Id& id) const;
  static constexpr uint64_t kAfterEveryWrite = UINT64_MAX;
  // Sends the result to the connections that wait for it, once `commit` is on disk. Returns whether one of
  // them was allowed to see it.
  bool Publish(const wire::Result& result, uint64_t commit = kAfterEveryWrite);

 private:
  // What the store knows of a message's end.
  struct Lookup {
    ResultStore::Found kept;
    // Looked for only if no result is kept.
    std::optional<records::FoundMessage> message{};
  };

  void Step(Wakeup& wakeup) override;
  static std::vector<Lookup> ReadAll(records::MessageReader& reader, const std::vector<wire::Id>& ids);
  void OnLookup(ConnectionId connection, const MessageId& id, Lookup& lookup);
  void RemoveUnseenLetter(const wire::Id& id);
  bool MaySee(ConnectionId connection, const std::string& caller) const;
  bool Remove(ConnectionId connection, const MessageId& id);
  bool Tell(ConnectionId connection, const wire::Result& result, uint64_t commit = kAfterEveryWrite);

  const Deps deps_;
  absl::btree_set<std::pair<MessageId, ConnectionId>> waiters_;
  std::map<ConnectionId, absl::btree_set<MessageId>> by_connection_;
  std::map<ConnectionId, CallerFilter> restricted_;
  // Awaits that have yet to be looked up in the store.
  std::deque<std::pair<ConnectionId, MessageId>> unread_;
  bool reading_ = false;
};

}  // namespace waybill::core
