#pragma once

#include <deque>
#include <map>
#include <optional>
#include <utility>

#include "absl/container/btree_set.h"
#include "broker/core/callers.h"
#include "broker/core/calls/retention.h"
#include "broker/core/commons.h"
#include "waybill/message_id.h"

namespace waybill::core {

// What a caller is told of a message that has ended or is a dead letter, but for a handler's reply.
wire::Result ResultOf(const storage::Stored& stored);

// The results of the queued calls that began on this node, and the connections that wait for them.
class Results final : public Task {
 public:
  Results(Commons& commons, Retention& retention)
      : Task(commons.agenda), commons_(commons), retention_(retention) {}

  // The connection is told only of the calls of `callers`.
  void Restrict(ConnectionId connection, Callers callers);
  // For a message that has just been accepted, and so cannot have ended.
  void Expect(ConnectionId connection, const wire::Id& id);
  // For any other that began on this node.
  void Await(ConnectionId connection, const wire::Id& id);
  void Abandon(ConnectionId connection, const wire::Id& id);
  void OnClosed(ConnectionId connection);

  bool IsAwaited(const wire::Id& id) const;
  // Tells whoever waits, and with `keep` also whoever asks later.
  void Publish(wire::Result&& result, bool keep);
  // The call's result is yet to come, from another node or from another run. It replaces any earlier one.
  // Ignores a call that began elsewhere.
  void NoteUnderWay(const wire::Message& call);

 private:
  bool Remove(ConnectionId connection, const MessageId& id);
  void Tell(ConnectionId connection, const wire::Result& result);
  void Step(Wake& wake) override;
  bool IsTransientHere(const wire::Id& id) const;

  Commons& commons_;
  Retention& retention_;
  absl::btree_set<std::pair<MessageId, ConnectionId>> waiters_;
  std::map<ConnectionId, size_t> waiting_;
  std::map<ConnectionId, Callers> restricted_;
  // Awaits that have yet to be looked up in the store.
  std::deque<std::pair<ConnectionId, MessageId>> unread_;
  bool reading_ = false;
};

}  // namespace waybill::core
