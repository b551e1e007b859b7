#include "broker/core/calls/result_waiters.h"

#include <algorithm>

#include "absl/status/status.h"
#include "broker/core/queue/queue.h"
#include "broker/core/settings.h"
#include "broker/storage/records/keys.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/status.h"
#include "waybill/storage.pb.h"

namespace waybill::core {
namespace {

using Report = admin::MessageReport;

constexpr size_t kMaxAwaitsPerConnection = 1'000'000;
constexpr size_t kMaxLookupsPerJob = 1024;
constexpr size_t kMaxBytesPerJob = 8 * kMiB;

wire::Result ErrorResult(const wire::Id& id, const absl::Status& error) {
  wire::Result result;
  *result.mutable_id() = id;
  *result.mutable_error() = wire::Encode(error, wire::MAY_HAVE_RUN);
  return result;
}

// A crash may have hidden an attempt, and a dead letter may be retried. So no error says "did not run".
wire::Result ResultWithoutCaller(const records::QueuedMessage& message) {
  const wire::Id& id = message.envelope().id();
  const storage::StoredMessage& state = message.state;
  switch (state.final_state()) {
    case Report::CANCELLED:
      if (state.has_replaced_by())
        return ErrorResult(id, absl::CancelledError("the message was debounced, and replaced by " +
                                                    wire::IdText(state.replaced_by())));
      return ErrorResult(id, absl::CancelledError("the message was cancelled"));
    case Report::PURGED:
      return ErrorResult(id, absl::CancelledError("the message's queue was purged"));
    case Report::FORWARDED:
      return ErrorResult(id, absl::FailedPreconditionError(
                                 "the message has gone on, and being one-way sends nothing back; trace it"));
    default:
      break;
  }
  if (state.reason() == Report::EXPIRED)
    return ErrorResult(id, absl::DeadlineExceededError("the message expired, and is a dead letter"));
  wire::Result result;
  *result.mutable_id() = id;
  if (state.final_state() == Report::HANDLED) return result;
  wire::Status& error = *result.mutable_error() = state.last_error();
  if (error.progress() == wire::DID_NOT_RUN) error.set_progress(wire::MAY_HAVE_RUN);
  return result;
}

}  // namespace

wire::Result ResultOf(const records::QueuedMessage& message) {
  wire::Result result = ResultWithoutCaller(message);
  result.set_caller(message.envelope().source());
  return result;
}

void ResultWaiters::Restrict(ConnectionId connection, CallerFilter callers) {
  if (!callers.patterns.empty()) restricted_[connection] = std::move(callers);
}

void ResultWaiters::Expect(ConnectionId connection, const wire::Id& id) {
  absl::btree_set<MessageId>& ids = by_connection_[connection];
  if (ids.size() >= kMaxAwaitsPerConnection) {
    Tell(connection,
         ErrorResult(id, absl::ResourceExhaustedError("the client waits for too many results at once")));
  } else if (ids.insert(FromWire(id)).second) {
    waiters_.emplace(FromWire(id), connection);
  }
}

void ResultWaiters::Await(ConnectionId connection, const wire::Id& id) {
  Expect(connection, id);
  if (!deps_.queues.transients().Find(id).empty() || !waiters_.contains({FromWire(id), connection})) return;
  unread_.emplace_back(connection, FromWire(id));
  Schedule();
}

// Stops early once the results are large.
std::vector<ResultWaiters::Lookup> ResultWaiters::ReadAll(records::MessageReader& reader,
                                                          const std::vector<wire::Id>& ids) {
  std::vector<Lookup> lookups;
  for (size_t bytes = 0; lookups.size() < ids.size() && bytes < kMaxBytesPerJob;) {
    const wire::Id& id = ids[lookups.size()];
    Lookup& lookup = lookups.emplace_back(Lookup{ResultStore::Read(reader, id)});
    if (const storage::Retained* kept = reader.Peek(lookup.kept.value)) {
      bytes += kept->result().payload().size();
    } else if (std::vector<records::FoundMessage> found = reader.Locate(id, /*with_payloads=*/false);
               !found.empty()) {
      bytes += lookup.message.emplace(std::move(found.front())).message.content.weight();
    }
  }
  return lookups;
}

// A client that reconnects may ask for very many at once, and commits must go on between them.
void ResultWaiters::Step(Wakeup& /*wakeup*/) {
  if (reading_ || unread_.empty()) return;
  reading_ = true;
  std::vector<wire::Id> ids;
  for (size_t i = 0; i < std::min(unread_.size(), kMaxLookupsPerJob); ++i)
    ids.push_back(ToWire(unread_[i].second));
  deps_.effects.ReadThen(
      lifetime(), [ids = std::move(ids)](records::MessageReader& reader) { return ReadAll(reader, ids); },
      [this](std::vector<Lookup>& lookups) {
        for (Lookup& lookup : lookups) {
          const auto [connection, id] = std::move(unread_.front());
          unread_.pop_front();
          if (waiters_.contains({id, connection})) OnLookup(connection, id, lookup);
        }
        reading_ = false;
        Schedule();
      });
}

// The connection goes on waiting if the message has not ended.
void ResultWaiters::OnLookup(ConnectionId connection, const MessageId& id, Lookup& lookup) {
  if (const storage::Retained* kept = lookup.kept.value.Current(deps_.effects.writes)) {
    if (!kept->has_result()) return;
    Remove(connection, id);
    if (!Tell(connection, kept->result())) return;
    deps_.store.MarkFetched(lookup.kept);
    if (kept->unseen()) RemoveUnseenLetter(kept->result().id());
    return;
  }
  wire::Result result = ErrorResult(
      ToWire(id),
      lookup.kept.value.IsDamaged(deps_.effects.writes)
          ? absl::DataLossError("the broker's store has lost the result to damage")
          : absl::NotFoundError("the broker has neither the message nor its result; they may be too old"));
  // A result can arrive, and be dropped at the limit, before the neighbour confirms the call's shipment.
  const bool was_answered = lookup.message && lookup.message->place == records::Place::kShipment &&
                            !lookup.kept.value.IsDamaged(deps_.effects.writes) &&
                            deps_.store.StaysPending(lookup.message->message.envelope());
  if (lookup.message && !was_answered) {
    const records::QueuedMessage& message = lookup.message->message;
    const bool is_dead = lookup.message->kind() == records::Kind::kDead;
    if (!is_dead && lookup.message->place != records::Place::kHistory) return;
    if (!deps_.locator.IsCurrent(*lookup.message)) return unread_.push_back({connection, id});
    // The history has no replies, so it cannot stand in for a result that was kept and has lapsed.
    if (message.state.final_state() != Report::HANDLED || message.envelope().interest() == wire::ONE_WAY)
      result = ResultOf(message);
    if (is_dead && MaySee(connection, result.caller())) RemoveUnseenLetter(result.id());
  }
  Remove(connection, id);
  Tell(connection, result);
}

void ResultWaiters::RemoveUnseenLetter(const wire::Id& id) {
  deps_.locator.Locate({id}, [this](MessageLocator::Found& copies) {
    for (records::FoundMessage& found : copies) {
      if (found.kind() != records::Kind::kDead || found.message.state.reason() != Report::UNSEEN) continue;
      if (Queue* queue = deps_.queues.Find(found.queue())) queue->Remove(found, Report::FAILED);
    }
  });
}

bool ResultWaiters::Remove(ConnectionId connection, const MessageId& id) {
  if (waiters_.erase({id, connection}) == 0) return false;
  by_connection_[connection].erase(id);
  return true;
}

void ResultWaiters::OnClosed(ConnectionId connection) {
  restricted_.erase(connection);
  const auto ids = by_connection_.extract(connection);
  if (!ids) return;
  for (const MessageId& id : ids.mapped()) waiters_.erase({id, connection});
}

// Anyone may see a result without a caller, since it only says that the outcome is unknown.
bool ResultWaiters::MaySee(ConnectionId connection, const std::string& caller) const {
  const auto callers = restricted_.find(connection);
  return callers == restricted_.end() || caller.empty() || callers->second.Include(caller);
}

bool ResultWaiters::IsAwaitedByAnyone(const wire::Id& id) const { return IsAwaited(id, ""); }

bool ResultWaiters::IsAwaited(const wire::Id& id, const std::string& caller) const {
  if (waiters_.empty()) return false;
  const MessageId wanted = FromWire(id);
  for (auto waiter = waiters_.lower_bound({wanted, 0}); waiter != waiters_.end() && waiter->first == wanted;
       ++waiter) {
    if (MaySee(waiter->second, caller)) return true;
  }
  return false;
}

bool ResultWaiters::Tell(ConnectionId connection, const wire::Result& result, uint64_t commit) {
  const bool allowed = MaySee(connection, result.caller());
  *deps_.effects.FramesAfter(commit).To(connection, result.ByteSizeLong()).add_results() =
      allowed ? result : ErrorResult(result.id(), OtherCallersMessage());
  return allowed;
}

bool ResultWaiters::Publish(const wire::Result& result, uint64_t commit) {
  const MessageId id = FromWire(result.id());
  bool seen = false;
  for (auto waiter = waiters_.lower_bound({id, 0}); waiter != waiters_.end() && waiter->first == id;
       waiter = waiters_.lower_bound({id, 0})) {
    const ConnectionId connection = waiter->second;
    Remove(connection, id);
    seen |= Tell(connection, result, commit);
  }
  return seen;
}

}  // namespace waybill::core
