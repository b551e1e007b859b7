#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace waybill::http {

// The body of a response that is sent as it comes: a buffer between its producer and the connection.
// Thread-safe. Nothing in it blocks, and no callback runs under its lock.
class ResponseStream {
 public:
  // The producer is asked to pause once this much waits. As much again may be on its way to the socket.
  static constexpr size_t kBufferBytes = size_t{64} << 10;

  enum class Ending : uint8_t {
    kComplete,
    // The connection closes without the last chunk, so that the client's HTTP library reports an error.
    kBroken,
  };
  struct Options {
    // Sent whenever nothing else was for Timeouts::heartbeat. It must not be empty.
    std::string heartbeat{};
    // Sent if the listener stops before the producer has ended the stream. The stream is then broken.
    std::string on_listener_stop{};
  };
  // They must not block. They are dropped when the stream ends or closes, so they may own the producer.
  struct Callbacks {
    // The buffer was full, and has room again.
    std::function<void()> on_room{};
    // The client has left, or the listener has stopped, before End().
    std::function<void()> on_closed{};
  };
  struct Chunk {
    std::string bytes{};
    // Set if nothing follows these bytes.
    std::optional<Ending> ending{};
  };

  explicit ResponseStream(Options options) : options_(std::move(options)) {}

  // The pointer for Response::stream. Dropping its last copy closes the stream.
  static std::shared_ptr<ResponseStream> ForConnection(const std::shared_ptr<ResponseStream>& stream);

  // For the producer. If the stream has already closed, `on_closed` runs at once.
  void SetCallbacks(Callbacks callbacks);
  // Takes all the bytes, even if the buffer is full. They are dropped after the end.
  void Write(std::string_view bytes);
  // False while the buffer is full, and after the end.
  bool has_room() const;
  // Only the first call counts.
  void End(std::string_view last_bytes, Ending ending);

  // For the connection. `wake` is called, on any thread, when Take() has something new.
  void SetWaker(std::function<void()> wake);
  Chunk Take();
  const Options& options() const { return options_; }

 private:
  void Append(std::string_view bytes, std::optional<Ending> ending);
  void Close();

  const Options options_;
  mutable std::mutex mutex_;
  Chunk waiting_;
  bool is_closed_ = false;
  Callbacks callbacks_;
  std::function<void()> wake_;
};

}  // namespace waybill::http
