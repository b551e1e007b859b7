#include "broker/tools/repair/reply_streams.h"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

#include "broker/storage/records/message_reader.h"
#include "broker/storage/records/reply_keys.h"
#include "rpc/wire/status.h"
#include "waybill/storage.pb.h"

namespace waybill::repair {
namespace {

using records::Kind;

void SetRepliesLost(storage::Retained& end) {
  *end.mutable_result()->mutable_error() = wire::Encode(
      absl::DataLossError("the broker's store has lost the call, or some of its replies, to damage"),
      wire::MAY_HAVE_RUN);
}

bool IsQueued(records::MessageReader& reader, const wire::Id& call) {
  return std::ranges::any_of(reader.Locate(call, /*with_payloads=*/false),
                             [](const records::FoundMessage& copy) {
                               return copy.place != records::Place::kHistory && copy.kind() != Kind::kDead;
                             });
}

// Without an end, its readers would wait for ever and its replies would never lapse. Returns the size that
// it adds to the index.
uint64_t WriteLostEnd(StoreWriter& target, const std::string& key, const std::string& caller, int64_t now) {
  storage::Retained end;
  SetRepliesLost(end);
  end.set_caller(caller);
  end.set_unseen(true);
  end.set_written_steady_ms(std::max<int64_t>(now, 1));
  end.set_version(1);
  const uint64_t bytes = records::RetainedBytes(key, end.ByteSizeLong());
  target.Put(key, end);
  target.Put(records::RetentionKey(Kind::kUnreadStreams, end.written_steady_ms(), end.version(), key),
             records::EncodeNumber(bytes));
  return bytes;
}

}  // namespace

void CopyReplyStreams(DamagedStore& source, StoreWriter& target, const store::Reader& written, int64_t now) {
  if (!target.Commit().ok()) return;
  records::PayloadCache payloads;
  const std::string index_total = records::RetainedBytesKey(Kind::kUnreadStreams);
  const uint64_t index_bytes = records::NumberAt(written.Get(index_total).value_or("").value_or(""));
  uint64_t added_bytes = 0;
  uint64_t chunk_bytes = 0;
  source.Scan(records::Prefix(Kind::kReplyStream), [&](std::string_view key, std::string_view bytes) {
    const std::optional<storage::ReplyStream> stream = source.Parse<storage::ReplyStream>(key, bytes);
    if (!stream) return;
    target.Put(key, bytes);
    chunk_bytes += stream->bytes() - stream->dropped_bytes();
    source.Scan(records::WithKind(Kind::kReplyChunk, key),
                [&](std::string_view chunk, std::string_view items) {
                  const uint64_t last = records::LastItemOf(chunk);
                  if (last > stream->dropped_items() && last <= stream->items()) target.Put(chunk, items);
                });
    const std::string end = records::WithKind(Kind::kReplyEnd, key);
    records::MessageReader reader(written, payloads);
    if (!source.Get<storage::Retained>(end) && !IsQueued(reader, records::CallOfReplyKey(key)))
      added_bytes += WriteLostEnd(target, end, stream->caller(), now);
  });
  // Such a stream would look complete, and empty.
  source.Scan(records::Prefix(Kind::kReplyEnd), [&](std::string_view key, std::string_view bytes) {
    std::optional<storage::Retained> end = source.Parse<storage::Retained>(key, bytes);
    if (!end || !source.IsLost(records::WithKind(Kind::kReplyStream, key))) return;
    SetRepliesLost(*end);
    target.Put(key, *end);
  });
  if (added_bytes > 0) target.Put(index_total, records::EncodeNumber(index_bytes + added_bytes));
  if (chunk_bytes > 0 || source.GetBytes(records::RetainedBytesKey(Kind::kReplyChunk)))
    target.Put(records::RetainedBytesKey(Kind::kReplyChunk), records::EncodeNumber(chunk_bytes));
}

}  // namespace waybill::repair
