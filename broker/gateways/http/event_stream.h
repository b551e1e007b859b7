#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "broker/gateways/http/request_context.h"
#include "broker/gateways/http/response_stream.h"

namespace waybill::http {

// A response that is a sequence of JSON objects, as server-sent events or as JSON lines. Its last object is
// {"end": {...}} or {"error": {...}}, so that a client can tell a complete stream from a broken one.
//
// Thread-safe. Nothing in it blocks, and no thread waits for it. Any call may run or drop the callbacks, so
// hold no lock that they take.
class EventStream {
 public:
  enum class Format : uint8_t { kServerSentEvents, kJsonLines };
  using HeaderList = std::vector<std::pair<std::string, std::string>>;

  // The format that the request's Accept header names, or else `otherwise`.
  static Format FormatFor(const Request& request, Format otherwise);
  // Counts among the requests that wait, and is RESOURCE_EXHAUSTED if they are too many. It sends nothing
  // yet, so the route may still fail with an ordinary error.
  static absl::StatusOr<std::shared_ptr<EventStream>> Open(const RequestContext& context, Format format);

  // Use Open().
  EventStream(const RequestContext& context, Format format);
  EventStream(const EventStream&) = delete;
  EventStream& operator=(const EventStream&) = delete;
  // Ends the stream with an error, unless it has ended.
  ~EventStream();

  // They run on the listener's thread, and must not block. The connection keeps them, and all that they own,
  // until the stream ends or the client leaves.
  void SetCallbacks(ResponseStream::Callbacks callbacks) { body_->SetCallbacks(std::move(callbacks)); }

  // For whichever call starts the response.
  void SetHeaders(HeaderList headers);
  // Sends the status 200 and the headers, unless they have gone. Send() and End() do so too, and so do ten
  // seconds without either. The headers must not hold a client's text.
  void Start(HeaderList headers = {});
  // `type` and `id` are the fields "event" and "id" of a server-sent event, and are left out if empty. JSON
  // lines have only the data. It takes the event even without room.
  void Send(const view::JsonObject& data, std::string_view type = {}, std::string_view id = {});
  // While this is false, stop sending and wait for `on_room`.
  bool has_room() const { return body_->has_room(); }
  // Sends {"end": summary}, as an event of the type "end".
  void End(view::JsonObject summary = {});
  // Sends {"error": ...}, as an event of the type "error". Before Start() it is an ordinary error response.
  void Fail(const absl::Status& error);

 private:
  const Format format_;
  const std::shared_ptr<ServerState> server_;
  const std::shared_ptr<ResponseWriter> writer_;
  const std::shared_ptr<ResponseStream> body_;
  std::atomic<bool> has_responded_ = false;
  std::mutex headers_mutex_;
  HeaderList headers_;
};

}  // namespace waybill::http
