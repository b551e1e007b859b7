#include "rpc/common/stream_table.h"

#include "rpc/wire/limits.h"

namespace waybill::internal {

void StreamTable::Add(uint64_t key, std::shared_ptr<StreamPipe> pipe, uint64_t max_item_bytes) {
  pipe->Attach(weak_from_this(), key, max_item_bytes);
  const std::scoped_lock lock(mutex_);
  pipes_[key] = std::move(pipe);
}

// After a reconnect the key may be another pipe's.
void StreamTable::Remove(uint64_t key, const StreamPipe& pipe) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = pipes_.find(key); found != pipes_.end() && found->second.get() == &pipe)
    pipes_.erase(found);
}

std::shared_ptr<StreamPipe> StreamTable::Find(uint64_t key) {
  const std::scoped_lock lock(mutex_);
  const auto found = pipes_.find(key);
  return found == pipes_.end() ? nullptr : found->second;
}

void StreamTable::OnParts(Parts& parts) {
  for (wire::StreamPart& part : parts) {
    if (const auto pipe = Find(id_stream_ ? part.call().number() : part.token())) pipe->OnPart(part);
  }
}

void StreamTable::OnReady(uint64_t key) {
  {
    const std::scoped_lock lock(mutex_);
    ready_.push_back(key);
    has_ready_ = true;
  }
  flusher_->Schedule();
}

std::optional<uint64_t> StreamTable::TakeReady() {
  const std::scoped_lock lock(mutex_);
  if (ready_.empty()) return std::nullopt;
  const uint64_t key = ready_.front();
  ready_.pop_front();
  has_ready_ = !ready_.empty();
  return key;
}

void StreamTable::Fill(Parts& parts, size_t& frame_bytes) {
  while (has_ready_ && frame_bytes < wire::kFrameBytes) {
    const std::optional<uint64_t> key = TakeReady();
    const std::shared_ptr<StreamPipe> pipe = key ? Find(*key) : nullptr;
    std::unique_ptr<wire::StreamPart> part = pipe ? pipe->TakePart(frame_bytes) : nullptr;
    if (!part) continue;
    if (id_stream_) {
      part->mutable_call()->set_stream(*id_stream_);
      part->mutable_call()->set_number(*key);
    } else {
      part->set_token(*key);
    }
    parts.AddAllocated(part.release());
  }
}

}  // namespace waybill::internal
