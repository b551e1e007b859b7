// The keys of durable reply streams.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "broker/storage/records/keys.h"
#include "waybill/message.pb.h"

namespace waybill::records {

// For kReplyChunk, the prefix of the call's chunks.
inline std::string ReplyKey(Kind kind, const wire::Id& call) { return WithKind(kind, ResultKey(call)); }

inline std::string ReplyChunkKey(const wire::Id& call, uint64_t last_item) {
  return ReplyKey(Kind::kReplyChunk, call) + EncodeNumber(last_item);
}

inline uint64_t LastItemOf(std::string_view chunk_key) { return PositionOf(chunk_key); }

inline wire::Id CallOfReplyKey(std::string_view key) {
  KeyReader parts(key);
  wire::Id call;
  call.set_node(std::string(parts.Name()));
  call.set_stream(parts.Number());
  call.set_number(parts.Number());
  return call;
}

}  // namespace waybill::records
