#include "broker/core/queue/queue_storage.h"

#include <utility>

#include "broker/storage/records/keys.h"
#include "broker/storage/records/position_set.h"

namespace waybill::core {

using records::Kind;
using records::Place;

QueueStorage::QueueStorage(const Deps& deps, const std::string& queue, FifoTable& fifos,
                           const storage::Queue& saved)
    : deps_(deps),
      queue_(queue),
      fifos_(fifos),
      retrying_(records::Prefix(Kind::kRetrying, queue)),
      delayed_(records::Prefix(Kind::kDelayed, queue)),
      expiring_(records::Prefix(Kind::kExpiry, queue)) {
  if (saved.messages() > 0) return;
  for (ReadCursor* cursor : {&retrying_, &delayed_, &expiring_}) cursor->SkipTo(std::nullopt);
}

records::Range QueueStorage::BeginBacklogRead(Fifo& fifo, size_t max_bytes) {
  records::Range range{.begin = records::SegmentKey(queue_, fifo.backlog.BeginRead()),
                       .end = records::SegmentKey(queue_, records::FifoBase(fifo.number + 1)),
                       .max_bytes = max_bytes};
  fifos_.scheduler().Update(fifo);
  return range;
}

void QueueStorage::EndBacklogRead(Fifo& fifo, uint64_t next) {
  fifo.backlog.EndRead(next);
  if (!fifo.backlog.exhausted()) fifo.AdvanceFrontier(fifo.backlog.lowest());
  fifos_.scheduler().Update(fifo);
  fifos_.Touch(fifo);
}

QueueStorage::OpenSegment& QueueStorage::OpenSegmentFor(uint64_t position) {
  // With many FIFOs, each read takes only a few messages of a segment.
  constexpr size_t kMaxMessagesOutsideDefaultFifo = 128;
  const uint32_t fifo = records::FifoOf(position);
  OpenSegment& open = open_[fifo];
  if (open.writer.full() || (fifo != 0 && open.writer.count() >= kMaxMessagesOutsideDefaultFifo)) Close(open);
  if (open.segment != nullptr) return open;
  open.contents = std::make_shared<records::SegmentContents>();
  open.contents->location = records::SegmentKey(queue_, position);
  open.segment = &segments_[position];
  open.segment->contents = open.contents;
  Touch(*open.segment);
  return open;
}

void QueueStorage::Close(OpenSegment& open) {
  if (open.segment->live > 0) {
    open.contents->index_keys = Write(open.writer, open.contents->location);
  } else {
    open.writer = {};
  }
  open.segment = nullptr;
}

std::optional<Placement> QueueStorage::Append(const records::QueuedMessage& message, bool keep) {
  OpenSegment& open = OpenSegmentFor(message.position());
  Segment& segment = *open.segment;
  const size_t bytes = open.writer.Add(message);
  deps_.effects.pending_bytes += bytes;
  open.contents->items.push_back({message.position(), bytes});
  ++segment.live;
  segment.live_bytes += bytes;
  segment.total_bytes += bytes;

  Fifo& fifo = fifos_.Of(message.position());
  if (fifo.backlog.exhausted()) {
    if (keep) {
      Pin(segment, /*in_backlog=*/true);
      return Placement{.place = Place::kBacklog, .segment = &segment};
    }
    fifo.loaded_below = message.position();
  }
  fifo.backlog.MarkUnread(segment.first_position());
  fifos_.scheduler().Update(fifo);
  return std::nullopt;
}

std::vector<std::string> QueueStorage::Write(records::ListWriter& writer, const std::string& location) {
  std::vector<std::string> index_keys = writer.Write(location, deps_.effects.writes);
  for (const std::string& key : index_keys) {
    if (records::KindOf(key) == Kind::kExpiry) expiring_.MarkUnread(key);
  }
  return index_keys;
}

void QueueStorage::Touch(Segment& segment) {
  if (!std::exchange(segment.touched, true)) touched_.push_back(&segment);
}

void QueueStorage::Pin(Segment& segment, bool in_backlog) {
  ++segment.loaded;
  if (in_backlog && segment.loaded_from_backlog++ == 0)
    with_backlog_in_memory_.insert(segment.first_position());
}

void QueueStorage::Unpin(const Placement& placement) {
  Segment* segment = placement.segment;
  if (segment == nullptr) return;
  --segment->loaded;
  if (placement.place == Place::kBacklog && --segment->loaded_from_backlog == 0)
    with_backlog_in_memory_.erase(segment->first_position());
  Touch(*segment);
}

void QueueStorage::Vacate(const Placement& placement, uint64_t position) {
  if (placement.place == Place::kBacklog) {
    placement.segment->moved.Add(position);
    placement.segment->state_changed = true;
  } else if (placement.place == Place::kOwnRecord) {
    records::EraseList(placement.location, placement.index_keys, deps_.effects.writes);
    if (placement.IsIn(Kind::kRetrying)) deps_.effects.Erase(records::RetryTimeKey(queue_, position));
  }
}

void QueueStorage::MoveTo(const std::string& location, records::QueuedMessage& message,
                          const Placement& from) {
  Vacate(from, message.position());
  Unpin(from);
  records::ListWriter writer;
  if (from.segment != nullptr) {
    writer.AddReference(message.state, from.segment->first_position(),
                        records::KindOf(location) == Kind::kParked ? "" : message.key());
  } else {
    deps_.payloads.Separate(message);
    writer.Add(message);
  }
  deps_.effects.pending_bytes += location.size() + writer.bytes();
  Write(writer, location);

  if (records::KindOf(location) == Kind::kDelayed) delayed_.MarkUnread(location);
  if (records::KindOf(location) != Kind::kRetrying) return;
  retrying_.MarkUnread(location);
  // A search by id comes to the segment, and must find the reference from there.
  deps_.effects.Put(records::RetryTimeKey(queue_, message.position()),
                    records::EncodeNumber(records::TimeOf(location)));
}

std::vector<std::string> QueueStorage::WriteShipment(const std::string& location,
                                                     std::span<Entry* const> entries) {
  records::ListWriter writer;
  for (Entry* entry : entries) {
    if (!entry->is_stored()) continue;
    Segment* const segment = entry->placement.segment;
    Vacate(entry->placement, entry->position());
    if (segment != nullptr) {
      Pin(*segment, /*in_backlog=*/false);
      writer.AddReference(entry->state, segment->first_position());
    } else {
      writer.Add(*entry);
    }
    Unpin(std::exchange(entry->placement, {.place = Place::kShipment, .segment = segment}));
  }
  deps_.effects.pending_bytes += writer.bytes();
  return Write(writer, location);
}

void QueueStorage::Erase(const Entry& entry) {
  const Placement& placement = entry.placement;
  if (placement.place == Place::kOwnRecord) Vacate(placement, entry.position());
  Unpin(placement);
  Segment* segment = placement.segment;
  if (segment == nullptr) return;
  segment->ended.Add(entry.position());
  segment->state_changed = true;
  --segment->live;
  segment->live_bytes -= std::ranges::lower_bound(segment->contents->items, entry.position(), {},
                                                  &records::SegmentContents::Item::position)
                             ->bytes;
}

// The segment stays in memory until the next commit. Till then its state there is the only current one.
Segment& QueueStorage::Attach(records::FoundSegment& found) {
  const auto [entry, is_new] = segments_.try_emplace(records::PositionOf(found.contents->location));
  Segment& segment = entry->second;
  if (!is_new) return segment;
  segment.contents = found.contents;
  if (const storage::SegmentState* state = found.state.Current(deps_.effects.writes)) {
    segment.ended = records::PositionSet(state->ended());
    segment.moved = records::PositionSet(state->moved());
    segment.has_state_record = true;
  }
  for (const auto& [position, bytes] : segment.contents->items) {
    segment.total_bytes += bytes;
    if (segment.ended.Contains(position)) continue;
    ++segment.live;
    segment.live_bytes += bytes;
  }
  Touch(segment);
  return segment;
}

bool QueueStorage::IsCurrent(records::FoundMessage& found) {
  if (found.kind() != Kind::kSegment) return !deps_.effects.writes.contains(found.location);
  const auto segment = segments_.find(records::PositionOf(found.location));
  if (segment == segments_.end()) {
    const auto written = deps_.effects.writes.find(found.location);
    return written == deps_.effects.writes.end() || written->second.has_value();
  }
  const uint64_t position = found.message.position();
  return !segment->second.ended.Contains(position) &&
         (found.place != Place::kBacklog || !segment->second.moved.Contains(position));
}

Placement QueueStorage::Load(records::FoundMessage& found) {
  Placement placement{.place = found.place};
  if (found.segment) {
    placement.segment = &Attach(*found.segment);
    Pin(*placement.segment, found.place == Place::kBacklog);
  }
  if (found.place == Place::kOwnRecord) {
    placement.location = found.location;
    placement.index_keys = found.index_keys;
  }
  return placement;
}

void QueueStorage::Unload(const Entry& entry) {
  const Placement& placement = entry.placement;
  if (placement.place == Place::kBacklog) {
    Fifo& fifo = fifos_.Of(entry.position());
    fifo.loaded_below = std::min(fifo.frontier(), entry.position());
    fifo.backlog.MarkUnread(placement.segment->first_position());
    fifos_.scheduler().Update(fifo);
  } else if (placement.IsIn(Kind::kRetrying)) {
    retrying_.MarkUnread(placement.location);
  }
  Unpin(placement);
}

void QueueStorage::SaveOrErase(Segment& segment) {
  const std::string& location = segment.contents->location;
  if (segment.live == 0) {
    records::EraseList(location, segment.contents->index_keys, deps_.effects.writes);
    if (segment.has_state_record) deps_.effects.Erase(records::WithKind(Kind::kSegmentState, location));
    return deps_.compactor.Forget(location);
  }
  if (std::exchange(segment.state_changed, false)) {
    storage::SegmentState state;
    segment.ended.EncodeTo(*state.mutable_ended());
    segment.moved.EncodeTo(*state.mutable_moved());
    deps_.effects.Put(records::WithKind(Kind::kSegmentState, location), state);
    segment.has_state_record = true;
  }
  if (segment.loaded == 0) deps_.compactor.Consider(segment);
}

uint64_t QueueStorage::HeadOf(const Fifo& fifo, uint64_t last_position) const {
  const uint64_t head = std::min(last_position + 1, fifo.backlog.lowest());
  const auto in_memory = with_backlog_in_memory_.lower_bound(records::FifoBase(fifo.number));
  return in_memory == with_backlog_in_memory_.end() ? head : std::min(head, *in_memory);
}

void QueueStorage::PrepareCommit(storage::Queue& record) {
  for (auto& [fifo, open] : open_) Close(open);
  open_.clear();
  for (Segment* segment : std::exchange(touched_, {})) {
    segment->touched = false;
    SaveOrErase(*segment);
    if (segment->loaded == 0) segments_.erase(segment->first_position());
  }
  record.set_head(HeadOf(fifos_.default_fifo(), record.last_position()));
  fifos_.PrepareCommit(deps_.effects, [this](const Fifo& fifo) { return HeadOf(fifo, fifo.last_position); });
}

}  // namespace waybill::core
