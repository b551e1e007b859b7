#include "broker/core/calls/results.h"

#include <algorithm>
#include <ranges>
#include <vector>

#include "absl/strings/str_cat.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/names.h"
#include "rpc/wire/status.h"

namespace waybill::core {
namespace {

using Report = admin::MessageReport;

constexpr size_t kMaxAwaitsPerConnection = 1'000'000;
constexpr size_t kMaxLookUpsPerJob = 1024;
constexpr size_t kMaxBytesPerJob = 8 * kMiB;

wire::Result Failure(const wire::Id& id, const absl::Status& error, wire::Progress progress) {
  wire::Result result;
  *result.mutable_id() = id;
  *result.mutable_error() = wire::Encode(error, progress);
  return result;
}

wire::Result Unknown(const wire::Id& id) {
  return Failure(
      id, absl::NotFoundError("the broker has neither the message nor its result; they may be too old"),
      wire::MAY_HAVE_RUN);
}

// What the store knows of a message's end.
struct Knowledge {
  std::optional<wire::Result> result;
  bool under_way = false;
  // Where the result was found.
  std::string key;
};

absl::StatusOr<Knowledge> ReadKnowledge(const store::Reader& reader, records::Locator& locator,
                                        const wire::Id& id) {
  Knowledge knowledge{.result = {}, .key = records::ResultKey(id)};
  auto kept = records::Get<storage::Kept>(reader, knowledge.key);
  if (!kept.ok()) return kept.status();
  if (kept->has_value()) {
    knowledge.under_way = !(*kept)->has_result();
    if (!knowledge.under_way) knowledge.result = std::move(*(*kept)->mutable_result());
    return knowledge;
  }
  const auto located = locator.Locate(id);
  if (!located.ok()) return located.status();
  if (located->empty()) return knowledge;
  const records::Record& record = *located->front();
  const records::Kind kind = records::KindOf(record.location);
  knowledge.under_way = kind != records::Kind::kDead && kind != records::Kind::kHistory;
  const storage::Stored& stored =
      *std::ranges::find_if(std::views::reverse(record.messages),
                            [&](const storage::Stored& one) { return wire::SameId(one.message().id(), id); });
  // The history has no replies, so it cannot stand in for a result that was kept and has lapsed.
  const bool reply_lapsed = stored.fate() == Report::HANDLED && stored.message().interest() != wire::ONE_WAY;
  if (!knowledge.under_way && !reply_lapsed) knowledge.result = ResultOf(stored);
  knowledge.key = record.location;
  return knowledge;
}

// Stops early once the results are large.
absl::StatusOr<std::vector<Knowledge>> ReadAll(const store::Reader& reader,
                                               const std::vector<wire::Id>& ids) {
  records::Locator locator(reader);
  std::vector<Knowledge> known;
  for (size_t bytes = 0; known.size() < ids.size() && bytes < kMaxBytesPerJob;) {
    absl::StatusOr<Knowledge> knowledge = ReadKnowledge(reader, locator, ids[known.size()]);
    if (!knowledge.ok()) return knowledge.status();
    if (knowledge->result) bytes += knowledge->result->payload().size();
    known.push_back(*std::move(knowledge));
  }
  return known;
}

wire::Result EndOf(const storage::Stored& stored) {
  const wire::Id& id = stored.message().id();
  // A crash may have hidden an attempt, and a dead letter may be retried: so none is sure not to run.
  switch (stored.fate()) {
    case Report::CANCELLED:
      return Failure(id, absl::CancelledError("the message was cancelled"), wire::MAY_HAVE_RUN);
    case Report::PURGED:
      return Failure(id, absl::CancelledError("the message's queue was purged"), wire::MAY_HAVE_RUN);
    case Report::FORWARDED:
      return Failure(id,
                     absl::FailedPreconditionError(
                         "the message has gone on, and being one-way sends nothing back; trace it"),
                     wire::MAY_HAVE_RUN);
    default:
      break;
  }
  if (stored.reason() == Report::EXPIRED) {
    return Failure(id, absl::DeadlineExceededError("the message expired, and is a dead letter"),
                   wire::MAY_HAVE_RUN);
  }
  wire::Result result;
  *result.mutable_id() = id;
  if (stored.fate() == Report::HANDLED) return result;
  wire::Status& error = *result.mutable_error() = stored.last_error();
  if (error.progress() == wire::DID_NOT_RUN) error.set_progress(wire::MAY_HAVE_RUN);
  return result;
}

}  // namespace

wire::Result ResultOf(const storage::Stored& stored) {
  wire::Result result = EndOf(stored);
  result.set_caller(stored.message().source());
  return result;
}

void Results::Restrict(ConnectionId connection, Callers callers) {
  if (!callers.patterns.empty()) restricted_[connection] = std::move(callers);
}

void Results::Expect(ConnectionId connection, const wire::Id& id) {
  size_t& count = waiting_[connection];
  if (count >= kMaxAwaitsPerConnection) {
    return Tell(connection,
                Failure(id, absl::ResourceExhaustedError("the client waits for too many results at once"),
                        wire::MAY_HAVE_RUN));
  }
  if (waiters_.emplace(FromWire(id), connection).second) ++count;
}

void Results::Await(ConnectionId connection, const wire::Id& id) {
  Expect(connection, id);
  if (IsTransientHere(id) || !waiters_.contains({FromWire(id), connection})) return;
  unread_.emplace_back(connection, FromWire(id));
  Stir();
}

bool Results::IsTransientHere(const wire::Id& id) const {
  const auto found = commons_.transients.lower_bound({id.stream(), id.number(), {}, 0});
  return found != commons_.transients.end() && std::get<0>(*found) == id.stream() &&
         std::get<1>(*found) == id.number();
}

// A client that reconnects may ask for very many at once, and commits must go on between them.
void Results::Step(Wake& /*wake*/) {
  if (reading_ || unread_.empty()) return;
  reading_ = true;
  std::vector<wire::Id> ids;
  for (size_t i = 0; i < std::min(unread_.size(), kMaxLookUpsPerJob); ++i)
    ids.push_back(ToWire(unread_[i].second));
  commons_.effects.ReadThen(
      lifetime(), [ids = std::move(ids)](const store::Reader& reader) { return ReadAll(reader, ids); },
      [this](const std::vector<Knowledge>& known) {
        for (const Knowledge& knowledge : known) {
          const auto [connection, id] = std::move(unread_.front());
          unread_.pop_front();
          if (knowledge.under_way) continue;
          if (commons_.effects.Changed(knowledge.key)) {
            unread_.emplace_back(connection, id);
          } else if (Remove(connection, id)) {
            Tell(connection, knowledge.result.value_or(Unknown(ToWire(id))));
          }
        }
        reading_ = false;
        Stir();
      });
}

bool Results::Remove(ConnectionId connection, const MessageId& id) {
  if (waiters_.erase({id, connection}) == 0) return false;
  if (--waiting_[connection] == 0) waiting_.erase(connection);
  return true;
}

void Results::Abandon(ConnectionId connection, const wire::Id& id) { Remove(connection, FromWire(id)); }

void Results::OnClosed(ConnectionId connection) {
  restricted_.erase(connection);
  if (waiting_.erase(connection) == 0) return;
  absl::erase_if(waiters_, [&](const auto& waiter) { return waiter.second == connection; });
}

bool Results::IsAwaited(const wire::Id& id) const {
  if (waiters_.empty()) return false;
  const MessageId wanted = FromWire(id);
  const auto found = waiters_.lower_bound({wanted, 0});
  return found != waiters_.end() && found->first == wanted;
}

void Results::Tell(ConnectionId connection, const wire::Result& result) {
  // One without a caller only says that the broker cannot tell.
  const auto callers = restricted_.find(connection);
  if (callers != restricted_.end() && !result.caller().empty() && !callers->second.Include(result.caller()))
    return Tell(connection, Failure(result.id(), AnothersMessage(), wire::MAY_HAVE_RUN));
  *commons_.effects.held.To(connection, result.ByteSizeLong()).add_results() = result;
}

void Results::Publish(wire::Result&& result, bool keep) {
  const MessageId id = FromWire(result.id());
  for (auto waiter = waiters_.lower_bound({id, 0}); waiter != waiters_.end() && waiter->first == id;
       waiter = waiters_.lower_bound({id, 0})) {
    const ConnectionId connection = waiter->second;
    Remove(connection, id);
    Tell(connection, result);
  }
  if (!keep) return;
  const std::string key = records::ResultKey(result.id());
  storage::Kept kept;
  *kept.mutable_result() = std::move(result);
  retention_.Keep(key, kept, commons_.settings.keep_results);
}

void Results::NoteUnderWay(const wire::Message& call) {
  if (call.id().node() != commons_.settings.node) return;
  storage::Kept nothing_yet;
  // A transient call may be lost on its way, and then no result ever replaces the note.
  if (call.rule() == wire::TRANSIENT)
    return retention_.Keep(records::ResultKey(call.id()), nothing_yet, commons_.settings.keep_results);
  commons_.effects.Put(records::ResultKey(call.id()), nothing_yet);
}

}  // namespace waybill::core
