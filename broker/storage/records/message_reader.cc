#include "broker/storage/records/message_reader.h"

#include <algorithm>
#include <set>
#include <utility>

#include "broker/storage/records/encoded_message.h"
#include "broker/storage/records/keys.h"
#include "rpc/wire/ids.h"

namespace waybill::records {
namespace {

constexpr size_t kMaxRecentLists = 64;
constexpr size_t kMaxRecentBytes = size_t{8} << 20;
// A page may parse this many times its own limit, to pick messages out of segments.
constexpr size_t kParsedBytesPerPageByte = 8;

Place PlaceOf(Kind kind) {
  if (kind == Kind::kSegment) return Place::kBacklog;
  if (kind == Kind::kShipped) return Place::kShipment;
  return kind == Kind::kHistory ? Place::kHistory : Place::kOwnRecord;
}

// Many wrong values parse, for instance as an empty list.
bool IsWellFormed(Kind kind, const storage::MessageList& list) {
  const auto& messages = list.messages();
  if (kind == Kind::kShipped || kind == Kind::kHistory) return true;
  if (kind != Kind::kSegment) return messages.size() == 1 && messages[0].position() != 0;
  return !messages.empty() && messages[0].position() != 0 &&
         std::ranges::adjacent_find(messages, std::greater_equal(), &storage::StoredMessage::position) ==
             messages.end();
}

const storage::StoredMessage* FindLive(const storage::MessageList& segment, const PositionSet& ended,
                                       uint64_t position) {
  const auto found =
      std::ranges::lower_bound(segment.messages(), position, {}, &storage::StoredMessage::position);
  return found == segment.messages().end() || found->position() != position || ended.Contains(position)
             ? nullptr
             : &*found;
}

size_t WeightFrom(const std::vector<FoundMessage>& found, size_t first) {
  size_t weight = 0;
  for (size_t i = first; i < found.size(); ++i) weight += found[i].message.content.weight();
  return weight;
}

// A redrive does not rewrite the message in its segment, so its changes are applied at each read.
void ApplyRedrive(const storage::StoredMessage& state, wire::Message& message) {
  if (state.redriven()) message.clear_expires_at_ms();
  auto& trail = *message.mutable_trail();
  if (state.trail_reset() && trail.size() > 2) trail.erase(trail.begin() + 1, trail.end() - 1);
}

}  // namespace

std::shared_ptr<const std::string> PayloadCache::Find(uint64_t id) const {
  const auto found = payloads_.find(id);
  return found == payloads_.end() ? nullptr : found->second.lock();
}

void PayloadCache::Add(uint64_t id, const std::shared_ptr<const std::string>& payload) {
  payloads_[id] = payload;
  if (payloads_.size() < next_sweep_at_size_) return;
  std::erase_if(payloads_, [](const auto& entry) { return entry.second.expired(); });
  next_sweep_at_size_ = 2 * payloads_.size();
}

std::shared_ptr<MessageReader::ParsedList> MessageReader::Parse(std::string_view location,
                                                                std::string_view bytes) {
  auto parsed = std::make_shared<ParsedList>();
  parsed->location = location;
  parsed_bytes_ += bytes.size();
  if (!IsLocation(location) || !ParseValue(bytes, parsed->list) || !ExpandRepeats(parsed->list) ||
      !IsWellFormed(KindOf(location), parsed->list)) {
    ReportDamage(location);
    return nullptr;
  }
  // A repeat is short on disk, but not in memory.
  parsed->stored_bytes = bytes.size();
  parsed->bytes = std::max(bytes.size(), parsed->list.ByteSizeLong());
  parsed_bytes_ += parsed->bytes - bytes.size();
  if (KindOf(location) != Kind::kSegment) return parsed;
  ListIndex index;
  for (const storage::StoredMessage& stored : parsed->list.messages()) index.Add(stored.message());
  return DescribeSegment(*parsed, index) ? parsed : nullptr;
}

bool MessageReader::DescribeSegment(ParsedList& parsed, const ListIndex& index) {
  auto contents = std::make_shared<SegmentContents>();
  contents->location = parsed.location;
  contents->index_keys = index.Keys(parsed.location);
  for (const storage::StoredMessage& stored : parsed.list.messages())
    contents->items.push_back({stored.position(), stored.ByteSizeLong()});
  parsed.segment = std::make_shared<FoundSegment>(FoundSegment{
      std::move(contents), Get<storage::SegmentState>(WithKind(Kind::kSegmentState, parsed.location))});
  if (const storage::SegmentState* state = Peek(parsed.segment->state)) {
    parsed.ended = PositionSet(state->ended());
    parsed.moved = PositionSet(state->moved());
  }
  // Without its state, messages that have ended would run again.
  return !parsed.segment->state.IsDamaged({});
}

std::shared_ptr<const MessageReader::ParsedList> MessageReader::GetList(const std::string& location) {
  const auto recent = std::ranges::find(recent_, location, &ParsedList::location);
  if (recent != recent_.end()) return *recent;
  bool damaged = false;
  const std::optional<std::string> bytes = GetBytes(location, damaged);
  std::shared_ptr<const ParsedList> parsed = bytes ? Parse(location, *bytes) : nullptr;
  if (!parsed) return nullptr;
  for (; recent_.size() >= kMaxRecentLists || recent_bytes_ > kMaxRecentBytes; recent_.pop_back())
    recent_bytes_ -= recent_.back()->bytes;
  recent_bytes_ += parsed->bytes;
  return recent_.emplace_front(std::move(parsed));
}

std::optional<absl::Cord> MessageReader::GetPayload(uint64_t id) {
  std::shared_ptr<const std::string> payload = payloads_.Find(id);
  if (!payload) {
    bool damaged = false;
    std::optional<std::string> bytes = GetBytes(PayloadKey(id), damaged);
    if (!bytes) {
      if (!damaged) ReportDamage(PayloadKey(id));
      return std::nullopt;
    }
    payload = std::make_shared<const std::string>(*std::move(bytes));
    payloads_.Add(id, payload);
  }
  return absl::MakeCordFromExternal(*payload, [payload] {});
}

FoundMessage& MessageReader::AddFound(storage::StoredMessage stored, Place place, const std::string& location,
                                      std::vector<FoundMessage>& found) {
  wire::Message message = std::move(*stored.mutable_message());
  stored.clear_message();
  const uint64_t size = stored.has_payload() ? stored.payload().size() : message.payload().size();
  std::optional<absl::Cord> payload = TakePayload(message);
  if (!with_payloads_) payload->Clear();
  if (with_payloads_ && with_separate_payloads_ && stored.has_payload())
    payload = GetPayload(stored.payload().id());
  ApplyRedrive(stored, message);
  QueuedMessage queued{EncodedMessage(std::move(message), payload.value_or(absl::Cord())), std::move(stored)};
  queued.unread_payload_bytes = size - std::min<uint64_t>(size, queued.content.payload().size());
  queued.lost = !payload;
  return found.emplace_back(FoundMessage{.message = std::move(queued), .place = place, .location = location});
}

void MessageReader::AddKeyRecord(FoundMessage& found) {
  if (found.place == Place::kHistory || found.message.key().empty() || found.key_record) return;
  found.key_record = Get<storage::BlockedKey>(BlockedKeyKey(found.queue(), found.message.key()));
}

void MessageReader::AddReferenced(const std::string& location, const storage::StoredMessage& reference,
                                  std::vector<FoundMessage>& found) {
  const std::shared_ptr<const ParsedList> segment =
      GetList(SegmentKey(QueueOf(location), reference.segment()));
  const storage::StoredMessage* original =
      segment ? FindLive(segment->list, segment->ended, reference.position()) : nullptr;
  storage::StoredMessage stored = reference;
  stored.clear_segment();
  stored.clear_key();
  if (original != nullptr) {
    *stored.mutable_message() = original->message();
    AddFound(std::move(stored), PlaceOf(KindOf(location)), location, found).segment = segment->segment;
    return;
  }
  ReportDamage(location);
  stored.mutable_message()->set_key(KindOf(location) == Kind::kParked ? UserKeyOf(location)
                                                                      : reference.key());
  AddFound(std::move(stored), PlaceOf(KindOf(location)), location, found).message.lost = true;
}

void MessageReader::AddListed(ParsedList& parsed, std::vector<FoundMessage>& found) {
  const Place place = PlaceOf(KindOf(parsed.location));
  for (storage::StoredMessage& stored : *parsed.list.mutable_messages()) {
    if (place == Place::kBacklog) {
      if (parsed.ended.Contains(stored.position()) || parsed.moved.Contains(stored.position())) continue;
      AddFound(std::move(stored), place, parsed.location, found).segment = parsed.segment;
    } else if (place != Place::kHistory && stored.segment() != 0) {
      AddReferenced(parsed.location, stored, found);
    } else {
      ListIndex index;
      if (place != Place::kHistory) index.Add(stored.message());
      AddFound(std::move(stored), place, parsed.location, found).index_keys = index.Keys(parsed.location);
    }
  }
}

Page<FoundMessage> MessageReader::ReadMessages(const Range& range) {
  Page<FoundMessage> page;
  page.next = Scan(range, [&](std::string_view location, std::string_view bytes) {
    const size_t first = page.items.size();
    const size_t parsed_before = parsed_bytes_;
    if (const std::shared_ptr<ParsedList> parsed = Parse(location, bytes)) AddListed(*parsed, page.items);
    return std::max(WeightFrom(page.items, first), (parsed_bytes_ - parsed_before) / kParsedBytesPerPageByte);
  });
  for (FoundMessage& found : page.items) {
    if (found.place == Place::kOwnRecord || found.message.state.first_of_key()) AddKeyRecord(found);
  }
  return page;
}

// Returns the record's key and sets `bytes`, or returns nothing.
std::string MessageReader::OwnRecordOf(std::string_view queue, const storage::StoredMessage& stored,
                                       std::string& bytes) {
  bool damaged = false;
  const uint64_t position = stored.position();
  std::vector<std::string> candidates = {DeadKey(queue, position)};
  if (const std::optional<std::string> time = GetBytes(RetryTimeKey(queue, position), damaged))
    candidates = {RetryingKey(queue, static_cast<int64_t>(NumberAt(*time)), position)};
  if (!stored.message().key().empty())
    candidates.push_back(ParkedKey(queue, stored.message().key(), position));
  for (std::string& candidate : candidates) {
    if (std::optional<std::string> value = GetBytes(candidate, damaged)) {
      bytes = *std::move(value);
      return std::move(candidate);
    }
  }
  return "";
}

void MessageReader::AddMoved(const ParsedList& segment, const storage::StoredMessage& stored,
                             std::vector<FoundMessage>& found) {
  std::string bytes;
  if (const std::string location = OwnRecordOf(QueueOf(segment.location), stored, bytes); !location.empty()) {
    if (const std::shared_ptr<ParsedList> parsed = Parse(location, bytes)) AddListed(*parsed, found);
  } else {
    AddFound(stored, Place::kShipment, segment.location, found).segment = segment.segment;
  }
}

void MessageReader::AddMatching(const std::string& location, Filter wanted,
                                std::vector<FoundMessage>& found) {
  const std::shared_ptr<const ParsedList> parsed = GetList(location);
  if (!parsed) return;
  const size_t first = found.size();
  for (const storage::StoredMessage& stored : parsed->list.messages()) {
    if (!stored.has_message() || !wanted(stored.message()) || parsed->ended.Contains(stored.position()))
      continue;
    if (parsed->moved.Contains(stored.position())) {
      AddMoved(*parsed, stored, found);
      continue;
    }
    ParsedList one;
    one.location = location;
    one.segment = parsed->segment;
    *one.list.add_messages() = stored;
    AddListed(one, found);
  }
  for (size_t i = first; i < found.size(); ++i) AddKeyRecord(found[i]);
}

std::optional<FoundMessage> MessageReader::ReadAt(const std::string& location, bool with_separate_payload) {
  std::vector<FoundMessage> found;
  with_separate_payloads_ = with_separate_payload;
  AddMatching(location, [](const wire::Message& /*message*/) { return true; }, found);
  with_separate_payloads_ = true;
  return found.empty() ? std::nullopt : std::optional(std::move(found.front()));
}

Page<ExpiryTimer> MessageReader::ReadExpiring(const Range& range) {
  Page<ExpiryTimer> page;
  page.next = Scan(range, [&](std::string_view key, std::string_view /*value*/) {
    KeyReader parts(key);
    parts.Name();
    const auto time = static_cast<int64_t>(parts.Number());
    const size_t parsed_before = parsed_bytes_;
    ExpiryTimer& timer = page.items.emplace_back();
    timer.key = key;
    AddMatching(
        std::string(parts.Rest()),
        [&](const wire::Message& message) { return message.expires_at_ms() == time; }, timer.messages);
    return std::max(WeightFrom(timer.messages, 0), (parsed_bytes_ - parsed_before) / kParsedBytesPerPageByte);
  });
  return page;
}

std::vector<FoundMessage> MessageReader::Locate(const wire::Id& id, bool with_payloads) {
  const std::string prefix = LocatorPrefix(id);
  std::vector<std::string> locations;
  Scan(Range::Under(prefix), [&](std::string_view key, std::string_view value) {
    if (value.size() != 16 || !IsLocation(key.substr(prefix.size()))) {
      ReportDamage(key);
    } else if (NumberAt(value) <= id.number() && id.number() <= NumberAt(value.substr(8))) {
      locations.emplace_back(key.substr(prefix.size()));
    }
    return 0;
  });
  std::ranges::reverse(locations);
  std::ranges::stable_partition(locations,
                                [](const std::string& key) { return KindOf(key) != Kind::kHistory; });
  std::vector<FoundMessage> found;
  with_payloads_ = with_payloads;
  for (const std::string& location : locations) {
    const auto first = std::ssize(found);
    AddMatching(
        location, [&](const wire::Message& message) { return wire::SameId(message.id(), id); }, found);
    if (KindOf(location) == Kind::kHistory) std::ranges::reverse(found.begin() + first, found.end());
  }
  with_payloads_ = true;
  return found;
}

size_t MessageReader::AddHit(std::string_view key, std::string_view location, Filter wanted,
                             Page<SearchHit>& page) {
  if (!IsLocation(location)) {
    ReportDamage(key);
    return 0;
  }
  const size_t parsed_before = parsed_bytes_;
  SearchHit& hit = page.items.emplace_back(SearchHit{.key = std::string(key), .messages = {}});
  with_payloads_ = false;
  AddMatching(std::string(location), wanted, hit.messages);
  with_payloads_ = true;
  return std::max(WeightFrom(hit.messages, 0), (parsed_bytes_ - parsed_before) / kParsedBytesPerPageByte);
}

Page<SearchHit> MessageReader::Search(const Range& range, const SearchTerm& term) {
  const std::string hash = SearchIndex::HashOf(term.field, term.value);
  const auto wanted = [&](const wire::Message& message) { return term.Matches(message); };
  Page<SearchHit> page;
  page.next = Scan(range, [&](std::string_view key, std::string_view index) {
    return (index.size() / kParsedBytesPerPageByte) +
           (SearchIndex::Contains(index, hash) ? AddHit(key, key.substr(1), wanted, page) : 0);
  });
  return page;
}

Page<SearchHit> MessageReader::Search(const Range& range, const wire::Id& id) {
  const size_t prefix_size = LocatorPrefix(id).size();
  const auto wanted = [&](const wire::Message& message) { return wire::SameId(message.id(), id); };
  Page<SearchHit> page;
  page.next = Scan(range, [&](std::string_view key, std::string_view value) {
    const bool covers =
        value.size() == 16 && NumberAt(value) <= id.number() && id.number() <= NumberAt(value.substr(8));
    return covers ? AddHit(key, key.substr(prefix_size), wanted, page) : 0;
  });
  return page;
}

std::optional<std::string> MessageReader::SourceOfStream(const std::string& node, uint64_t stream) {
  Range locators = Range::Under(Key(Kind::kLocator).Number(stream));
  locators.max_keys = 1;
  std::optional<std::string> source;
  Scan(locators, [&](std::string_view key, std::string_view /*value*/) {
    KeyReader parts(key);
    parts.Number();
    parts.Number();
    const std::shared_ptr<const ParsedList> parsed = GetList(std::string(parts.Rest()));
    if (!parsed) return 0;
    for (const storage::StoredMessage& stored : parsed->list.messages()) {
      const wire::Id& id = stored.message().id();
      if (id.stream() == stream && id.node() == node) source = stored.message().source();
    }
    return 0;
  });
  return source;
}

bool MessageReader::IsHolderLost(std::string_view queue, const storage::BlockedKey& key) {
  if (key.holder_segment() != 0) return GetList(SegmentKey(queue, key.holder_segment())) == nullptr;
  const uint64_t position = key.holder();
  bool damaged = false;
  const std::optional<std::string> time = GetBytes(RetryTimeKey(queue, position), damaged);
  // With only its time lost, a retrying message is still read when it is due.
  damaged = false;
  return !GetBytes(time ? RetryingKey(queue, static_cast<int64_t>(NumberAt(*time)), position)
                        : DeadKey(queue, position),
                   damaged) &&
         damaged;
}

std::optional<CompactedSegment> MessageReader::Compact(const std::string& location) {
  const std::shared_ptr<const ParsedList> parsed = GetList(location);
  if (!parsed) return std::nullopt;
  storage::MessageList live;
  ListIndex index;
  for (const storage::StoredMessage& stored : parsed->list.messages()) {
    if (parsed->ended.Contains(stored.position())) continue;
    *live.add_messages() = stored;
    index.Add(stored.message());
  }
  if (live.messages().empty() || live.ByteSizeLong() >= parsed->stored_bytes) return std::nullopt;
  CompactedSegment compacted{live.SerializeAsString(), parsed->segment->contents->index_keys};
  const std::vector<std::string> used = index.Keys(location);
  const std::set<std::string_view> kept(used.begin(), used.end());
  std::erase_if(compacted.unused_index_keys, [&](const std::string& key) { return kept.contains(key); });
  return compacted;
}

}  // namespace waybill::records
