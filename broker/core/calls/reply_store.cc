#include "broker/core/calls/reply_store.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "broker/core/calls/result_waiters.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/records/reply_keys.h"
#include "waybill/wire_id.h"

namespace waybill::core {

using records::Kind;

ReplyStore::ReplyStore(const Deps& deps, const records::StartupState& saved)
    : Task(deps.retention.scheduler),
      deps_(deps),
      read_(deps.retention, Kind::kReadStreams, deps.settings.keep_results, saved, this),
      unread_(deps.retention, Kind::kUnreadStreams, deps.settings.keep_results, saved, this) {
  if (const auto found = saved.retained_bytes.find(Kind::kReplyChunk); found != saved.retained_bytes.end())
    chunk_bytes_ = found->second;
  for (Retention* retention : {&read_, &unread_}) {
    retention->SetAttachedReader(
        [this](records::Reader& reader, const std::string& key) { return ReadAttached(reader, key); });
  }
}

uint64_t ReplyStore::stream_limit() const {
  constexpr uint64_t kShareWhenShort = 16;
  const Settings& settings = deps_.settings;
  const uint64_t limit = std::min(settings.max_stream_bytes, settings.streams_bytes / 4);
  if (unended_bytes_ <= settings.streams_bytes / 2)
    return deps_.disk.is_short() ? limit / kShareWhenShort : limit;
  return std::min<uint64_t>(limit / kShareWhenShort, 1 + (settings.streams_bytes / 4 / unended_.size()));
}

void ReplyStore::CountAsUnended(const wire::Id& call, const storage::ReplyStream& stream) {
  const uint64_t kept = stream.bytes() - stream.dropped_bytes();
  unended_bytes_ += kept - std::exchange(unended_[FromWire(call)], kept);
}

ReplyStore::Found ReplyStore::Read(records::Reader& reader, const wire::Id& call) {
  return {reader.Get<storage::ReplyStream>(records::ReplyKey(Kind::kReplyStream, call)),
          reader.Get<storage::Retained>(records::ReplyKey(Kind::kReplyEnd, call))};
}

records::Page<ReplyStore::ChunkExtent> ReplyStore::ReadOldest(records::Reader& reader, const wire::Id& call,
                                                              const storage::ReplyStream& stream,
                                                              uint64_t until_bytes) {
  const records::Range range{.begin = records::ReplyChunkKey(call, stream.dropped_items() + 1),
                             .end = records::PrefixEnd(records::ReplyKey(Kind::kReplyChunk, call)),
                             .max_bytes = 4 * kMiB};
  records::Page<ChunkExtent> page;
  page.next = reader.Scan(range, [&](std::string_view key, std::string_view value) {
    storage::ReplyChunk chunk;
    // A damaged chunk is erased too. The next one accounts for its size.
    if (!records::ParseValue(value, chunk)) chunk.Clear();
    if (chunk.end_bytes() > until_bytes) return range.max_bytes;
    page.items.push_back({std::string(key), chunk.end_bytes()});
    return value.size();
  });
  return page;
}

void ReplyStore::Append(const wire::Id& call, storage::ReplyChunk&& chunk, storage::ReplyStream& stream) {
  stream.set_items(stream.items() + static_cast<uint64_t>(chunk.items_size()));
  std::string key = records::ReplyChunkKey(call, stream.items());
  uint64_t size = records::RetainedBytes(key, 0);
  for (const std::string& item : chunk.items()) size += SizeOf(item);
  chunk.set_begin_bytes(stream.bytes());
  chunk.set_end_bytes(stream.bytes() + size);
  stream.set_bytes(chunk.end_bytes());
  deps_.retention.effects.Put(std::move(key), chunk);
  chunk_bytes_ += size;
  CountAsUnended(call, stream);
  SchedulePrepareCommit();
  OnShrunk();
}

void ReplyStore::Drop(const std::vector<ChunkExtent>& oldest, storage::ReplyStream& stream) {
  for (const ChunkExtent& chunk : oldest) {
    deps_.retention.effects.Erase(chunk.key);
    stream.set_dropped_items(std::max(stream.dropped_items(), records::LastItemOf(chunk.key)));
    if (chunk.end_bytes <= stream.dropped_bytes()) continue;
    Release(chunk.end_bytes - stream.dropped_bytes());
    stream.set_dropped_bytes(chunk.end_bytes);
  }
}

void ReplyStore::Release(uint64_t bytes) {
  chunk_bytes_ -= std::min(chunk_bytes_, bytes);
  SchedulePrepareCommit();
}

void ReplyStore::Save(const wire::Id& call, const storage::ReplyStream& stream) {
  deps_.retention.effects.Put(records::ReplyKey(Kind::kReplyStream, call), stream);
  Notify(call);
}

void ReplyStore::MarkRead(const wire::Id& call, const storage::Retained& end) {
  constexpr size_t kMaxRecentReads = 100'000;
  if (!end.unseen() || recent_reads_.size() >= kMaxRecentReads) return;
  recent_reads_.push_back(
      {deps_.retention.now.steady, records::ReplyKey(Kind::kReplyEnd, call), end.version()});
  Schedule();
}

void ReplyStore::Step(Wakeup& wakeup) {
  const Millis grace =
      absl::ToInt64Milliseconds(std::min(absl::Minutes(1), deps_.settings.keep_results / 60));
  Effects& effects = deps_.retention.effects;
  for (; !recent_reads_.empty(); recent_reads_.pop_front()) {
    const RecentRead& read = recent_reads_.front();
    if (read.at + grace > deps_.retention.now.steady) return wakeup.AtSteady(read.at + grace);
    effects.ReadThen(
        lifetime(),
        [key = read.end_key](records::Reader& reader) { return reader.Get<storage::Retained>(key); },
        [this, version = read.end_version](records::StoreValue<storage::Retained>& found) {
          storage::Retained* end = found.Current(deps_.retention.effects.writes);
          if (end == nullptr || end->version() != version) return;
          end->clear_unseen();
          read_.Keep(found.key(), *end);
        });
  }
}

void ReplyStore::Reopen(const wire::Id& call) {
  deps_.retention.effects.Erase(records::ReplyKey(Kind::kReplyEnd, call));
}

ReplyStore::Whole ReplyStore::ReadWhole(records::Reader& reader, const wire::Id& call) {
  Whole whole{reader.Get<storage::ReplyStream>(records::ReplyKey(Kind::kReplyStream, call))};
  if (const storage::ReplyStream* stream = reader.Peek(whole.stream)) {
    whole.bytes = stream->bytes() - stream->dropped_bytes();
    whole.chunks =
        reader.GetPage<storage::ReplyChunk>(records::Range::Under(records::ReplyKey(Kind::kReplyChunk, call)))
            .items;
  }
  return whole;
}

void ReplyStore::HandOver(const wire::Message& call, Whole& replies, const std::string& node) {
  Effects& effects = deps_.retention.effects;
  if (const storage::ReplyStream* stream = replies.stream.Current(effects.writes))
    Release(stream->bytes() - stream->dropped_bytes());
  for (const records::StoreValue<storage::ReplyChunk>& chunk : replies.chunks) effects.Erase(chunk.key());
  effects.Erase(replies.stream.key());
  Reopen(call.id());
  storage::Retained gone;
  gone.set_sent_to(node);
  Keep(Kind::kReplyRoute, call, std::move(gone));
}

void ReplyStore::Adopt(const wire::Id& call, uint64_t last_item, const storage::ReplyChunk& chunk) {
  deps_.retention.effects.Put(records::ReplyChunkKey(call, last_item), chunk);
  chunk_bytes_ += chunk.end_bytes() - std::min(chunk.begin_bytes(), chunk.end_bytes());
  SchedulePrepareCommit();
  OnShrunk();
}

void ReplyStore::OnEnded(const Queue& queue, const Entry& entry) {
  // A dead letter's stream has had its end.
  if (entry.placement.IsIn(Kind::kDead)) return;
  if (entry.state.final_state() != admin::MessageReport::FORWARDED) return KeepEnd(entry);
  storage::Retained gone;
  gone.set_sent_to(entry.state.next_node());
  Keep(queue.id().leaves_node() ? Kind::kReplyRoute : Kind::kReplyEnd, entry.envelope(), std::move(gone));
}

void ReplyStore::OnDeadLetter(const Queue& queue, const Entry& letter) {
  // Such a letter stands for a failure on another node, where the stream is.
  if (queue.id().leaves_node() && letter.state.reason() == admin::MessageReport::UNSEEN) return;
  KeepEnd(letter);
}

void ReplyStore::KeepEnd(const Entry& entry) {
  storage::Retained end;
  *end.mutable_result() = ResultOf(entry);
  end.set_unseen(true);
  Keep(Kind::kReplyEnd, entry.envelope(), std::move(end));
}

void ReplyStore::Keep(Kind kind, const wire::Message& call, storage::Retained value) {
  if (const auto ended = unended_.extract(FromWire(call.id()))) unended_bytes_ -= ended.mapped();
  value.set_caller(call.source());
  unread_.Keep(records::ReplyKey(kind, call.id()), value);
  Notify(call.id());
  OnShrunk();
}

void ReplyStore::Notify(const wire::Id& call) {
  const MessageId id = FromWire(call);
  for (Observer* observer : observers_) observer->OnStreamChanged(id);
}

void ReplyStore::PrepareCommit() {
  deps_.retention.effects.Put(records::RetainedBytesKey(Kind::kReplyChunk),
                              records::EncodeNumber(chunk_bytes_));
}

// This runs on the store's thread, and must touch no member.
Retention::Attached ReplyStore::ReadAttached(records::Reader& reader, const std::string& key) {
  if (key.empty() || records::KindOf(key) != Kind::kReplyEnd) return {};
  const wire::Id call = records::CallOfReplyKey(key);
  auto found = reader.Get<storage::ReplyStream>(records::ReplyKey(Kind::kReplyStream, call));
  const storage::ReplyStream stream = reader.Peek(found) ? *reader.Peek(found) : storage::ReplyStream();
  records::Page<ChunkExtent> chunks = ReadOldest(reader, call, stream, UINT64_MAX);
  return {.bytes = stream.bytes() - stream.dropped_bytes(),
          .erase = [this, found = std::move(found), items = stream.items(),
                    chunks = std::move(chunks)]() mutable { return EraseReplies(found, items, chunks); }};
}

bool ReplyStore::EraseReplies(records::StoreValue<storage::ReplyStream>& found, uint64_t items_when_read,
                              const records::Page<ChunkExtent>& chunks) {
  Effects& effects = deps_.retention.effects;
  storage::ReplyStream* stream = found.Current(effects.writes);
  if (stream == nullptr) {
    for (const ChunkExtent& chunk : chunks.items) effects.Erase(chunk.key);
    if (found.IsDamaged(effects.writes)) effects.Erase(found.key());
    return !chunks.next;
  }
  Drop(chunks.items, *stream);
  if (chunks.next || stream->items() != items_when_read) {
    effects.Put(found.key(), *stream);
    return false;
  }
  Release(stream->bytes() - stream->dropped_bytes());
  effects.Erase(found.key());
  return true;
}

// A sweep goes a little further than it must, so that it runs seldom.
bool ReplyStore::MustShrink(const Retention& retention) const {
  const auto exceeds = [&](uint64_t limit) { return bytes() > limit - (evicting_ ? limit / 32 : 0); };
  if (&retention == &read_) return exceeds(deps_.settings.streams_bytes / 2) || deps_.disk.is_short();
  return read_.bytes() == 0 && exceeds(deps_.settings.streams_bytes);
}

void ReplyStore::OnEvicted(const Retention& /*retention*/, const std::string& /*key*/,
                           storage::Retained& value) {
  evicting_ = true;
  if (value.unseen()) deps_.drops.set_unread_reply_streams(deps_.drops.unread_reply_streams() + 1);
}

void ReplyStore::OnShrunk() {
  evicting_ = false;
  read_.Schedule();
  unread_.Schedule();
}

}  // namespace waybill::core
