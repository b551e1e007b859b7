// The part of DirectCalls that passes on the parts of streaming calls.
#include <string>
#include <utility>

#include "broker/core/calls/direct_calls.h"

namespace waybill::core {
namespace {

// Such parts are not passed on, since no credit bounds their number.
bool IsEmptyPart(const wire::StreamPart& part) {
  return part.items().empty() && part.credit() == 0 && !part.last() && !part.has_metadata();
}

}  // namespace

size_t WeightOf(const wire::StreamPart& part) {
  size_t weight = wire::ItemCost(part.has_metadata() ? part.metadata().ByteSizeLong() : 0);
  for (const std::string& item : part.items()) weight += wire::ItemCost(item.size());
  return weight;
}

void SetCall(const CallKey& key, wire::StreamPart& part) {
  part.clear_token();
  part.mutable_call()->Clear();
  part.mutable_call()->set_stream(key.stream);
  part.mutable_call()->set_number(key.number);
}

void DirectCalls::OpenStream(const CallKey& key, wire::Streaming streaming, uint64_t max_item_bytes) {
  streams_.emplace(key, StreamChecker(streaming, max_item_bytes));
}

void DirectCalls::LimitItems(const CallKey& key, uint64_t max_bytes) {
  if (const auto stream = streams_.find(key); stream != streams_.end()) stream->second.LimitItems(max_bytes);
}

bool DirectCalls::HasStreamed(const CallKey& key) const {
  const auto stream = streams_.find(key);
  return stream != streams_.end() && stream->second.has_started();
}

void DirectCalls::OnRequestPart(ConnectionId caller, wire::StreamPart&& part) {
  const CallKey key{caller, part.call().stream(), part.call().number()};
  const auto stream = streams_.find(key);
  if (stream == streams_.end() || IsEmptyPart(part)) return;
  if (const absl::Status valid = stream->second.OnRequestPart(part); !valid.ok()) return Abort(key, valid);
  const Call& call = calls_.find(key)->second;
  call.target->PassOn(call.token, std::move(part));
}

void DirectCalls::OnReplyPart(CallKey key, wire::StreamPart&& part) {
  const auto stream = streams_.find(key);
  if (stream == streams_.end() || IsEmptyPart(part)) return;
  if (const absl::Status valid = stream->second.OnReplyPart(part); !valid.ok()) return Abort(key, valid);
  SetCall(key, part);
  wire::Frame& frame = effects_.immediate.To(key.caller, WeightOf(part));
  *frame.add_reply_parts() = std::move(part);
}

}  // namespace waybill::core
