// The two ends of a streaming call. The caller has a ReplyStream, RequestStream or TwoWayStream; the handler
// has a StreamReader, a StreamWriter or both.
//
// Items arrive in order and at most once. A writer waits while its reader is 512 KiB behind.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "waybill/call.h"
#include "waybill/call_options.h"
#include "waybill/message_id.h"

namespace waybill {
namespace internal {

// One end of a streaming call, with its items encoded. Thread-safe.
class StreamEnd {
 public:
  virtual ~StreamEnd() = default;

  // Waits for the next item. Empty once no more will come.
  virtual std::optional<std::string> Read() = 0;
  // Waits for room. After an error the call has ended.
  virtual absl::Status Write(std::string item) = 0;
  // Ends the call with the error `why`, also if it has ended well, and drops the items that are unread.
  virtual void Fail(const absl::Status& why) = 0;

  // An item that cannot be encoded or decoded fails the call.
  bool ReadMessage(google::protobuf::MessageLite& item);
  absl::Status WriteMessage(const google::protobuf::MessageLite& item);

  template <typename Item>
  std::optional<Item> ReadAs() {
    std::optional<Item> item(std::in_place);
    if (!ReadMessage(*item)) item.reset();
    return item;
  }
};

// Destroying it cancels a call that has not ended.
class CallerStream : public StreamEnd {
 public:
  virtual MessageId id() const = 0;
  virtual uint64_t position() const = 0;
  virtual void CloseWrites() = 0;
  // Does nothing once the call has ended and every item is read.
  virtual void Cancel() = 0;
  // Waits for the end of a call whose items have all been read.
  virtual RawResult Result() = 0;
  virtual Headers AwaitHeaders() = 0;
  virtual Headers trailers() const = 0;

  // Closes the writes, skips the unread items, and waits for the end.
  RawResult Finish();
};

class HandlerStream : public StreamEnd {
 public:
  // Why the call has ended, or OK.
  virtual absl::Status status() const = 0;
  virtual absl::Status SendHeaders(const Headers& headers) = 0;
  virtual absl::Status SetTrailers(const Headers& trailers) = 0;
  virtual absl::StatusOr<uint64_t> Resume() { return 0; }
};

// What the caller of every kind of streaming method can do.
class StreamCall {
 public:
  explicit StreamCall(std::shared_ptr<CallerStream> stream) : stream_(std::move(stream)) {}

  // Empty if the call was refused before it left this process.
  MessageId id() const { return stream_->id(); }
  // Ends the call as CANCELLED, and tells its handler. A thread that waits in this stream returns.
  void Cancel() const { stream_->Cancel(); }

  // Waits until the handler has sent its headers or its first reply, or the call has ended.
  Headers AwaitHeaders() const { return stream_->AwaitHeaders(); }
  // Empty until the call has ended.
  Headers trailers() const { return stream_->trailers(); }

 protected:
  CallerStream& stream() const { return *stream_; }

 private:
  std::shared_ptr<CallerStream> stream_;
};

// What the handler of every kind of streaming method can do. It is valid until the handler returns.
class StreamAccess {
 public:
  explicit StreamAccess(HandlerStream& stream) : stream_(stream) {}
  StreamAccess(const StreamAccess&) = delete;
  StreamAccess& operator=(const StreamAccess&) = delete;

  // OK until the call is cancelled, passes its deadline or loses its connection.
  absl::Status status() const { return stream_.status(); }

  // gRPC's initial metadata. At most once, and before the first reply.
  absl::Status SendHeaders(const Headers& headers) { return stream_.SendHeaders(headers); }
  // gRPC's trailing metadata, which goes with the handler's status.
  absl::Status SetTrailers(const Headers& trailers) { return stream_.SetTrailers(trailers); }

 protected:
  HandlerStream& stream() const { return stream_; }

 private:
  HandlerStream& stream_;
};

}  // namespace internal

// The caller's end of a server-streaming call. Like the next two, it is thread-safe, and copies share it.
// Destroying the last copy cancels a call that has not ended.
//
//   ReplyStream<Feature> features = guide.ListFeatures(area);
//   while (std::optional<Feature> feature = features.Read()) Show(*feature);
//   absl::Status status = features.Finish();
template <typename Response>
class ReplyStream : public internal::StreamCall {
 public:
  using StreamCall::StreamCall;

  // Waits for the next reply. Empty once the call has ended, well or not: Finish() says which.
  std::optional<Response> Read() const { return stream().template ReadAs<Response>(); }
  // The number of the last reply that was read, counted from 1.
  uint64_t position() const { return stream().position(); }
  // Waits for the end, and skips replies that are unread. OK means that the handler succeeded, and that every
  // reply has arrived.
  absl::Status Finish() const { return stream().Finish().status(); }
};

// The caller's end of a client-streaming call.
template <typename Request, typename Response>
class RequestStream : public internal::StreamCall {
 public:
  using StreamCall::StreamCall;

  // Waits for room. OK does not mean that the handler has the request. After an error, Finish() says how the
  // call has ended.
  absl::Status Write(const Request& request) const { return stream().WriteMessage(request); }
  // Tells the handler that the requests are complete, and waits for its reply.
  ResultOf<Response> Finish() const { return internal::Decode<Response>(stream().Finish()); }
};

// The caller's end of a two-way streaming call. One thread may read while another writes.
template <typename Request, typename Response>
class TwoWayStream : public ReplyStream<Response> {
 public:
  using ReplyStream<Response>::ReplyStream;

  // As in RequestStream.
  absl::Status Write(const Request& request) const { return this->stream().WriteMessage(request); }
  // Tells the handler that the requests are complete. Finish() does that too.
  void CloseWrites() const { this->stream().CloseWrites(); }
};

// A handler's requests. Thread-safe.
template <typename Request>
class StreamReader : public internal::StreamAccess {
 public:
  using StreamAccess::StreamAccess;

  // Waits for the next request. Empty once no more will come. They are complete only if status() is OK then.
  std::optional<Request> Read() { return stream().template ReadAs<Request>(); }
};

// A handler's replies. Thread-safe.
template <typename Response>
class StreamWriter : public internal::StreamAccess {
 public:
  using StreamAccess::StreamAccess;

  // Waits for room. After an error the call has failed, whatever the handler returns.
  absl::Status Write(const Response& reply) { return stream().WriteMessage(reply); }
  // How many replies the earlier attempts of a persistent call have stored. The next Write() is then the one
  // after those. Zero for a direct call.
  absl::StatusOr<uint64_t> Resume() { return stream().Resume(); }
};

}  // namespace waybill
