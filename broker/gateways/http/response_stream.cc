#include "broker/gateways/http/response_stream.h"

namespace waybill::http {

std::shared_ptr<ResponseStream> ResponseStream::ForConnection(const std::shared_ptr<ResponseStream>& stream) {
  // A weak pointer to the result would keep the deleter, so that lets go of the stream itself.
  return {stream.get(),
          [owner = stream](ResponseStream* /*same*/) mutable { std::exchange(owner, nullptr)->Close(); }};
}

void ResponseStream::SetCallbacks(Callbacks callbacks) {
  std::unique_lock lock(mutex_);
  if (waiting_.ending) return;
  if (!is_closed_) return std::swap(callbacks_, callbacks);
  lock.unlock();
  if (callbacks.on_closed) callbacks.on_closed();
}

void ResponseStream::Write(std::string_view bytes) { Append(bytes, std::nullopt); }

bool ResponseStream::has_room() const {
  const std::scoped_lock lock(mutex_);
  return !is_closed_ && !waiting_.ending && waiting_.bytes.size() < kBufferBytes;
}

void ResponseStream::End(std::string_view last_bytes, Ending ending) { Append(last_bytes, ending); }

void ResponseStream::Append(std::string_view bytes, std::optional<Ending> ending) {
  Callbacks dropped;
  std::unique_lock lock(mutex_);
  if (is_closed_ || waiting_.ending) return;
  const std::function<void()> wake = waiting_.bytes.empty() ? wake_ : nullptr;
  waiting_.bytes.append(bytes);
  waiting_.ending = ending;
  if (ending) std::swap(dropped, callbacks_);
  lock.unlock();
  if (wake) wake();
}

void ResponseStream::SetWaker(std::function<void()> wake) {
  const std::scoped_lock lock(mutex_);
  wake_ = std::move(wake);
}

ResponseStream::Chunk ResponseStream::Take() {
  std::unique_lock lock(mutex_);
  Chunk taken{.bytes = std::exchange(waiting_.bytes, {}), .ending = waiting_.ending};
  const std::function<void()> on_room = taken.bytes.size() >= kBufferBytes ? callbacks_.on_room : nullptr;
  lock.unlock();
  if (on_room) on_room();
  return taken;
}

void ResponseStream::Close() {
  std::unique_lock lock(mutex_);
  is_closed_ = true;
  waiting_.bytes = {};
  wake_ = nullptr;
  const Callbacks callbacks = std::exchange(callbacks_, {});
  lock.unlock();
  if (callbacks.on_closed) callbacks.on_closed();
}

}  // namespace waybill::http
