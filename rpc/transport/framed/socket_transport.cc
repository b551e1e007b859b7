#include "rpc/transport/framed/socket_transport.h"

#include <algorithm>
#include <system_error>
#include <thread>
#include <utility>

#include "rpc/wire/limits.h"

namespace waybill::transport {
namespace {

// Small enough that handling one read does not keep a broker's loop from a finished commit for long.
constexpr size_t kReadBufferBytes = size_t{64} << 10;
// Short enough for the shortest timeout that a peer may have, whatever this end's own is.
constexpr std::chrono::milliseconds kMaxCheckInterval{500};

}  // namespace

SocketTransport::SocketTransport(Listener& listener, const TransportOptions& options)
    : heartbeat_timeout_(options.heartbeat_timeout),
      check_interval_(std::clamp(heartbeat_timeout_ / 10, std::chrono::milliseconds(1), kMaxCheckInterval)),
      tasks_(std::make_shared<SharedQueue<Task>>(poller_.waker())),
      read_buffer_(kReadBufferBytes),
      context_{listener, poller_, read_buffer_, options.max_frame_bytes} {}

void SocketTransport::Adopt(FileDescriptor socket) {
  tasks_->Push([owned = std::make_shared<FileDescriptor>(std::move(socket))](SocketTransport& transport) {
    transport.AddAccepted(std::move(*owned));
  });
}

void SocketTransport::AddAccepted(FileDescriptor socket) {
  if (in_handshake_.size() == wire::kMaxStreamsInHandshake)
    Abort(in_handshake_.extract(in_handshake_.begin()).value());
  const StreamId id = NewStreamId();
  streams_[id].stream = std::make_unique<SocketStream>(id, context_, std::move(socket), heartbeat_timeout_);
  in_handshake_.insert(id);
  Touch(id);
}

void SocketTransport::Dial(StreamId id, const Target& target) {
  streams_[id].stream = std::make_unique<SocketStream>(id, context_, target);
  SocketStream& stream = *Touch(id);
  if (auto numeric = Resolve(target.address, Lookup::kNumericOnly); numeric.ok())
    return stream.Connect(std::move(numeric));
  // A lookup can neither be cancelled nor be waited for, so it has a thread that nobody joins.
  try {
    std::thread([tasks = tasks_, id, address = target.address] {
      tasks->Push([id, found = Resolve(address, Lookup::kMayBlock)](SocketTransport& transport) {
        if (SocketStream* waiting = transport.Touch(id)) waiting->Connect(found);
      });
    }).detach();
  } catch (const std::system_error& error) {
    stream.Abort(absl::UnavailableError(error.what()));
  }
}

SocketStream* SocketTransport::Touch(StreamId id) {
  const auto found = streams_.find(id);
  if (found == streams_.end()) return nullptr;
  if (!std::exchange(found->second.needs_flush, true)) to_flush_.push_back(id);
  return found->second.stream.get();
}

void SocketTransport::Send(StreamId id, wire::OutgoingFrame&& frame) {
  if (SocketStream* stream = Touch(id)) stream->Send(std::move(frame));
}

bool SocketTransport::IsIdle(StreamId id) const {
  const auto found = streams_.find(id);
  return found == streams_.end() || found->second.stream->idle();
}

void SocketTransport::Close(StreamId id) {
  if (SocketStream* stream = Touch(id)) stream->Close();
}

void SocketTransport::Abort(StreamId id) {
  if (SocketStream* stream = Touch(id)) stream->Abort(absl::UnavailableError("the connection was closed"));
}

void SocketTransport::PauseReading(bool paused) {
  if (!std::exchange(context_.reading_paused, paused) || paused) return;
  for (const auto& [id, slot] : streams_) {
    if (slot.stream->is_unwatched()) Touch(id);
  }
}

void SocketTransport::Flush() {
  for (const StreamId id : to_flush_) {
    const auto found = streams_.find(id);
    if (found == streams_.end()) continue;
    Slot& slot = found->second;
    SocketStream& stream = *slot.stream;
    slot.needs_flush = false;
    stream.Flush();
    const bool was_busy = std::exchange(slot.is_busy, !stream.idle() && !stream.accepted());
    if (stream.ending() || (was_busy && !slot.is_busy)) to_report_.push_back(id);
  }
  to_flush_.clear();
  if (is_waiting_ && !to_report_.empty()) poller_.waker()->Wake();
}

void SocketTransport::ReportChanges() {
  for (const StreamId id : std::exchange(to_report_, {})) {
    const auto found = streams_.find(id);
    if (found == streams_.end()) continue;
    const std::optional<absl::Status> ending = found->second.stream->ending();
    if (!ending) {
      context_.listener.OnIdle(id);
      continue;
    }
    const bool is_news = !std::exchange(found->second.close_reported, true);
    if (!found->second.stream->is_lingering()) streams_.erase(found);
    in_handshake_.erase(id);
    if (is_news) context_.listener.OnClosed(id, *ending);
  }
}

// Silence is counted in checks and not by the clock, so that a stall of this process, during which it sends
// no ping, is not held against its peers.
void SocketTransport::CheckHeartbeats() {
  const Clock::time_point now = Clock::now();
  if (now < next_check_) return;
  next_check_ = now + check_interval_;
  for (const auto& [id, slot] : streams_) Touch(id)->CheckHeartbeat(check_interval_);
}

void SocketTransport::Poll(std::chrono::milliseconds timeout, std::mutex* held) {
  Flush();
  if (!to_report_.empty()) timeout = {};
  if (!streams_.empty() && timeout.count() > 0)
    timeout = std::min(timeout, std::chrono::ceil<std::chrono::milliseconds>(next_check_ - Clock::now()));
  is_waiting_ = true;
  if (held != nullptr) held->unlock();
  const std::span<const epoll_event> events = poller_.Wait(timeout);
  if (held != nullptr) held->lock();
  is_waiting_ = false;

  for (const epoll_event& event : events) {
    SocketStream* stream = Touch(event.data.u64);
    if (stream == nullptr) continue;
    stream->OnEvents(event.events);
    if (!in_handshake_.empty() && stream->has_received_frame()) in_handshake_.erase(stream->id());
    if (stream->ending()) to_report_.push_back(stream->id());
  }
  for (const Task& task : tasks_->TakeAll()) task(*this);
  CheckHeartbeats();
  // Pings and pongs go now, so that the caller finds those streams idle.
  Flush();
  ReportChanges();
}

}  // namespace waybill::transport
