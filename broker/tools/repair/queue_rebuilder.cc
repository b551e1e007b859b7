#include "broker/tools/repair/queue_rebuilder.h"

#include <algorithm>
#include <array>
#include <functional>

#include "absl/time/clock.h"
#include "broker/storage/records/fifo_position.h"
#include "broker/storage/records/position_set.h"
#include "broker/storage/records/run_keys.h"
#include "rpc/wire/status.h"

namespace waybill::repair {
namespace {

using records::Kind;
using storage::MessageList;
using storage::StoredMessage;

// If two records list one message, the one whose kind comes first here is kept.
constexpr std::array kKindsOutsideBacklog = {Kind::kDead, Kind::kShipped, Kind::kRetrying, Kind::kParked,
                                             Kind::kDelayed};

// The inverse of core::QueueId.
void SetKindAndNode(std::string_view name, storage::Queue& queue) {
  const size_t at = name.find('@');
  const size_t slash = name.find('/');
  if (at != std::string_view::npos) {
    queue.set_kind(slash == std::string_view::npos ? storage::Queue::REMOTE : storage::Queue::REMOTE_KEYED);
    queue.set_node(std::string(name.substr(at + 1, slash - at - 1)));
  } else if (name.starts_with("overflow/")) {
    queue.set_kind(storage::Queue::OVERFLOW);
  } else if (name.starts_with("partition/")) {
    queue.set_kind(storage::Queue::PARTITION);
  } else if (slash != std::string_view::npos) {
    queue.set_kind(name.starts_with("results/")   ? storage::Queue::RESULTS
                   : name.starts_with("replies/") ? storage::Queue::REPLIES
                                                  : storage::Queue::EVENTS);
    queue.set_node(std::string(name.substr(slash + 1, name.find('/', slash + 1) - slash - 1)));
  }
}

bool IsWellFormed(std::string_view location, const MessageList& list) {
  const auto& messages = list.messages();
  const auto is_complete = [](const StoredMessage& stored) {
    return records::SequenceOf(stored.position()) != 0 &&
           records::FifoOf(stored.position()) <= records::kMaxFifoNumber &&
           stored.has_message() == (stored.segment() == 0);
  };
  if (!records::IsLocation(location) || !std::ranges::all_of(messages, is_complete)) return false;
  if (records::KindOf(location) == Kind::kShipped) return true;
  if (records::KindOf(location) != Kind::kSegment)
    return messages.size() == 1 && messages[0].position() == records::PositionOf(location);
  return !messages.empty() && messages[0].position() >= records::PositionOf(location) &&
         std::ranges::all_of(messages, &StoredMessage::has_message) &&
         std::ranges::adjacent_find(messages, std::greater_equal(), &StoredMessage::position) ==
             messages.end();
}

// A shipment's key without its sequence.
std::string LaneOf(std::string_view location) {
  return std::string(location.substr(0, location.size() - sizeof(uint64_t)));
}

// The time in the key of an expiry timer or of a retrying message.
int64_t TimeOf(std::string_view key) {
  records::KeyReader parts(key);
  parts.Name();
  return static_cast<int64_t>(parts.Number());
}

}  // namespace

std::set<std::string> QueueNames(DamagedStore& source) {
  std::set<std::string> names = source.Names(Kind::kQueue);
  names.merge(source.Names(Kind::kSegment));
  for (const Kind kind : kKindsOutsideBacklog) names.merge(source.Names(kind));
  return names;
}

bool PayloadCopier::Use(const StoredMessage& message) {
  if (!message.has_payload()) return true;
  const uint64_t id = message.payload().id();
  const uint32_t copy = message.payload().copy();
  if (const auto other = uses_.lower_bound({id, 0}); other == uses_.end() || other->first != id) {
    const std::optional<std::string> payload = source_.GetBytes(records::PayloadKey(id));
    if (!payload) return false;
    target_.Put(records::PayloadKey(id), *payload);
  }
  if (copy != 0) target_.Put(std::string(records::Key(Kind::kPayloadUse).Number(id).Number(copy)), "");
  return uses_.emplace(id, copy).second;
}

QueueRebuilder::QueueRebuilder(DamagedStore& source, StoreWriter& target, PayloadCopier& payloads,
                               std::string queue)
    : source_(source), target_(target), payloads_(payloads), queue_(std::move(queue)) {
  SetKindAndNode(queue_, record_);
}

std::string QueueRebuilder::application() const {
  if (record_.kind() == storage::Queue::OVERFLOW) return queue_.substr(queue_.find('/') + 1);
  return record_.kind() == storage::Queue::APPLICATION ? queue_ : "";
}

QueueReport QueueRebuilder::Run() {
  runs_ = CopyOpenRuns(source_, target_, queue_);
  for (const Kind kind : kKindsOutsideBacklog)
    ForEachList(kind, std::bind_front(&QueueRebuilder::CollectClaims, this));
  FindBrokenLanes();
  ForEachList(Kind::kSegment, std::bind_front(&QueueRebuilder::CopySegment, this));
  for (const Kind kind : kKindsOutsideBacklog)
    ForEachList(kind, std::bind_front(&QueueRebuilder::CopyOutsideBacklog, this));
  const auto old = source_.Get<storage::Queue>(records::Prefix(Kind::kQueue, queue_));
  WriteQueueRecords(old);
  CountLosses(old);
  return report_;
}

QueueRebuilder::Summary QueueRebuilder::Summarize(const StoredMessage& stored) {
  const wire::Message& message = stored.message();
  return {.bytes = stored.has_payload() ? stored.payload().size() : message.payload().size(),
          .due_since = std::max(message.accepted_at_ms(), message.due_at_ms()),
          .key = message.key(),
          .fifo = {message.priority(), message.tenant(), message.tenant_weight()}};
}

void QueueRebuilder::ForEachList(Kind kind, ListVisitor visit) {
  source_.Scan(records::Prefix(kind, queue_), [&](std::string_view location, std::string_view bytes) {
    std::optional<MessageList> list = source_.Parse<MessageList>(location, bytes);
    if (!list || !records::ExpandRepeats(*list) || !IsWellFormed(location, *list))
      return source_.MarkDamaged(location);
    for (const StoredMessage& stored : list->messages()) {
      const uint64_t sequence = records::SequenceOf(stored.position());
      records::FifoOf(stored.position()) == 0
          ? record_.set_last_position(std::max(record_.last_position(), sequence))
          : record_.set_last_fifo_sequence(std::max(record_.last_fifo_sequence(), sequence));
    }
    if (target_.ok()) visit(std::string(location), *list, bytes);
  });
}

void QueueRebuilder::CollectClaims(const std::string& location, const MessageList& list,
                                   std::string_view /*bytes*/) {
  for (const StoredMessage& stored : list.messages()) {
    const bool expires = records::HoldsWaitingMessages(records::KindOf(location)) && !stored.redriven();
    const auto [claim, is_first] =
        claims_.try_emplace(stored.position(), Claim{.segment = stored.segment(), .expires = expires});
    if (is_first && stored.has_message() && payloads_.Use(stored)) claim->second.summary = Summarize(stored);
  }
}

// A neighbour takes a lane's shipments only in sequence, so it would wait for a lost one for ever.
void QueueRebuilder::FindBrokenLanes() {
  std::string previous;
  ForEachList(Kind::kShipped,
              [&](const std::string& location, const MessageList& /*list*/, std::string_view /*bytes*/) {
                const std::string lane = LaneOf(location);
                const bool follows_gap = previous.starts_with(lane) &&
                                         records::PositionOf(previous) + 1 != records::PositionOf(location);
                if (follows_gap || source_.HasDamageUnder(lane)) broken_lanes_.insert(lane);
                previous = location;
              });
}

std::optional<storage::SegmentState> QueueRebuilder::ReadState(const std::string& key) {
  const auto is_valid = [](const auto& ranges) {
    return ranges.size() % 2 == 0 && std::ranges::is_sorted(ranges);
  };
  std::optional<storage::SegmentState> state = source_.Get<storage::SegmentState>(key);
  if (!state || (is_valid(state->ended()) && is_valid(state->moved()))) return state;
  source_.MarkDamaged(key);
  return std::nullopt;
}

void QueueRebuilder::CopySegment(const std::string& location, const MessageList& list,
                                 std::string_view bytes) {
  const uint64_t segment = records::PositionOf(location);
  const std::string state_key = records::WithKind(Kind::kSegmentState, location);
  const storage::SegmentState old = ReadState(state_key).value_or(storage::SegmentState());
  const bool state_is_lost = source_.IsLost(state_key) || source_.MayBeOlder(location);
  const records::PositionSet was_moved(old.moved());
  records::PositionSet ended(old.ended());
  records::PositionSet moved;
  std::set<int64_t> timers;
  bool has_live_message = false;

  for (const StoredMessage& stored : list.messages()) {
    const uint64_t position = stored.position();
    const auto claim = claims_.find(position);
    const bool is_claimed = claim != claims_.end() && claim->second.segment == segment;
    const bool is_whole_elsewhere = claim != claims_.end() && claim->second.summary;
    if (ended.Contains(position) || is_whole_elsewhere) {
      if (is_claimed) claims_.erase(claim);
      if (was_moved.Contains(position)) moved.Add(position);
      ended.Add(position);
    } else if (!payloads_.Use(stored)) {
      if (!is_claimed && !state_is_lost) ++report_.lost;
      ended.Add(position);
    } else if (is_claimed) {
      claim->second.summary = Summarize(stored);
      if (claim->second.expires) timers.insert(stored.message().expires_at_ms());
      moved.Add(position);
    } else {
      Count(Kind::kSegment, stored, Summarize(stored));
      first_backlog_segment_ = std::min(first_backlog_segment_, segment);
      fifos_.AddBacklog(segment);
      timers.insert(stored.message().expires_at_ms());
      if (state_is_lost || was_moved.Contains(position)) ++report_.may_run_again;
      may_include_ended_ |= state_is_lost;
    }
    has_live_message |= !ended.Contains(position);
  }
  if (!has_live_message) return;

  target_.Put(location, bytes);
  WriteIndex(location, list, timers);
  storage::SegmentState state;
  ended.EncodeTo(*state.mutable_ended());
  moved.EncodeTo(*state.mutable_moved());
  if (!ended.empty() || !moved.empty()) target_.Put(state_key, state);
  const std::string sparse_key = records::WithKind(Kind::kSparseSegment, location);
  if (source_.GetBytes(sparse_key)) target_.Put(sparse_key, "");
}

// A timer that no waiting message needs may have fired already, so it is written only if the old store has
// it.
void QueueRebuilder::WriteIndex(const std::string& location, const MessageList& list,
                                const std::set<int64_t>& needed_timers) {
  records::ListIndex index;
  for (const StoredMessage& stored : list.messages()) {
    if (stored.has_message()) index.Add(stored.message());
  }
  index.ForEach(location, [&](const std::string& key, const std::string& value) {
    if (records::KindOf(key) != Kind::kExpiry || needed_timers.contains(TimeOf(key)) || source_.GetBytes(key))
      target_.Put(key, value);
  });
}

void QueueRebuilder::CopyOutsideBacklog(const std::string& location, MessageList& list,
                                        std::string_view bytes) {
  const Kind kind = records::KindOf(location);
  const bool is_on_broken_lane = kind == Kind::kShipped && broken_lanes_.contains(LaneOf(location));
  MessageList kept;
  for (StoredMessage& stored : *list.mutable_messages()) {
    const auto claim = claims_.extract(stored.position());
    if (!claim) continue;
    if (const std::optional<Summary>& summary = claim.mapped().summary; !summary) {
      ++report_.lost;
    } else if (is_on_broken_lane) {
      WriteAsDeadLetter(
          std::move(stored), *summary,
          "the store was damaged while the message was on its way to the next node; it may have arrived");
    } else if (stored.suspension() != StoredMessage::NOT_SUSPENDED &&
               !runs_.suspended.contains(stored.position())) {
      stored.clear_suspension();
      WriteAsDeadLetter(std::move(stored), *summary,
                        "the store has lost the workflow's run for which the message waited");
    } else {
      if (source_.MayBeOlder(location)) ++report_.may_run_again;
      Count(kind, stored, *summary);
      if (records::IsUnplaced(location)) record_.set_unplaced(record_.unplaced() + 1);
      *kept.add_messages() = std::move(stored);
    }
  }
  // An empty shipment keeps its lane free of gaps.
  if (kind == Kind::kShipped ? !is_on_broken_lane : !kept.messages().empty())
    WriteList(location, kept,
              kept.messages_size() == list.messages_size() ? bytes : kept.SerializeAsString());
}

void QueueRebuilder::WriteAsDeadLetter(StoredMessage stored, const Summary& summary, const char* why) {
  *stored.mutable_last_error() = wire::Encode(absl::DataLossError(why), wire::MAY_HAVE_RUN);
  stored.set_reason(admin::MessageReport::UNROUTABLE);
  stored.set_ended_at_ms(absl::ToUnixMillis(absl::Now()));
  stored.clear_departed_at_ms();
  Count(Kind::kDead, stored, summary);
  ++report_.new_dead_letters;
  const std::string location = records::DeadKey(queue_, stored.position());
  MessageList letter;
  *letter.add_messages() = std::move(stored);
  WriteList(location, letter, letter.SerializeAsString());
}

void QueueRebuilder::WriteList(const std::string& location, const MessageList& list, std::string_view bytes) {
  target_.Put(location, bytes);
  std::set<int64_t> timers;
  for (const StoredMessage& stored : list.messages()) timers.insert(stored.message().expires_at_ms());
  WriteIndex(location, list, timers);
  if (records::KindOf(location) == Kind::kRetrying && list.messages(0).segment() != 0)
    target_.Put(records::RetryTimeKey(queue_, records::PositionOf(location)),
                records::EncodeNumber(TimeOf(location)));
}

void QueueRebuilder::Count(Kind place, const StoredMessage& stored, const Summary& summary) {
  const bool has_turns = !summary.key.empty() && record_.kind() == storage::Queue::APPLICATION;
  fifos_.Add(stored.position(), summary.fifo, place == Kind::kDead);
  if (place == Kind::kDead) {
    const bool is_unseen = stored.reason() == admin::MessageReport::UNSEEN;
    record_.set_dead(record_.dead() + 1);
    record_.set_unseen(record_.unseen() + (is_unseen ? 1 : 0));
    if (has_turns && !is_unseen) keys_.AddDead(summary.key, stored.position());
    return;
  }
  has_keys_ |= !summary.key.empty();
  record_.set_messages(record_.messages() + 1);
  record_.set_bytes(record_.bytes() + summary.bytes);
  if (place == Kind::kDelayed && records::IsKeptByRun(stored, stored.message())) {
    record_.set_run_messages(record_.run_messages() + 1);
    record_.set_run_bytes(record_.run_bytes() + summary.bytes);
  }
  if (place == Kind::kDelayed) return record_.set_delayed(record_.delayed() + 1);
  ages_.Add(summary.due_since);
  if (place == Kind::kParked) keys_.AddParked(summary.key, stored.position());
  const bool holds_key = place == Kind::kRetrying || (place == Kind::kSegment && stored.first_of_key());
  if (holds_key && has_turns) keys_.AddHolder(summary.key, stored.position());
}

void QueueRebuilder::WriteQueueRecords(const std::optional<storage::Queue>& old) {
  if (old) {
    record_.set_last_position(std::max(record_.last_position(), old->last_position()));
    record_.set_last_fifo_sequence(std::max(record_.last_fifo_sequence(), old->last_fifo_sequence()));
    record_.set_keyless(old->keyless() && !has_keys_);
    record_.set_handled(old->handled());
    record_.set_paused(old->paused());
  }
  record_.set_head(
      std::min({first_backlog_segment_, record_.last_position() + 1, old ? old->head() : UINT64_MAX}));
  record_.set_open_runs(runs_.open);
  record_.set_held_runs(runs_.held);
  fifos_.Write();
  record_.set_blocked_keys(keys_.Write(report_));
  target_.Put(records::Prefix(Kind::kQueue, queue_), record_);
  if (!ages_.empty()) target_.Put(records::Prefix(Kind::kAges, queue_), ages_.Encode());
}

// Until here, report_.lost counts only the messages of which a part was found.
void QueueRebuilder::CountLosses(const std::optional<storage::Queue>& old) {
  report_.kept = record_.messages() + record_.dead();
  report_.record_lost = !old || source_.IsLost(records::Prefix(Kind::kQueue, queue_));
  if (!report_.record_lost) {
    const uint64_t counted = old->messages() + old->dead();
    report_.lost = std::max(report_.lost, counted - std::min(counted, report_.kept));
    report_.may_run_again = std::max(report_.may_run_again, report_.kept - std::min(counted, report_.kept));
  }
  const auto is_damaged = [&](Kind kind) { return source_.HasDamageUnder(records::Prefix(kind, queue_)); };
  const bool may_have_lost_records =
      is_damaged(Kind::kSegment) || std::ranges::any_of(kKindsOutsideBacklog, is_damaged);
  report_.lost_is_exact = !may_have_lost_records || (!report_.record_lost && !may_include_ended_);
}

}  // namespace waybill::repair
