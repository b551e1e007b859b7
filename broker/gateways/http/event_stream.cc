#include "broker/gateways/http/event_stream.h"

#include <algorithm>
#include <chrono>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "broker/gateways/http/responses.h"

namespace waybill::http {
namespace {

using Format = EventStream::Format;

constexpr const char* kEventStreamType = "text/event-stream";
constexpr const char* kJsonLinesType = "application/x-ndjson";
// After this the status goes out without a first event, so that heartbeats can follow.
constexpr std::chrono::seconds kMaxWaitForFirstEvent{10};

absl::Status StreamDroppedError() { return absl::InternalError("the broker has dropped the stream"); }

// A line break would end a field or a line early. In JSON it can only be white space.
void AppendLine(std::string& text, std::string_view prefix, std::string_view value) {
  text.append(prefix);
  const auto start = static_cast<std::ptrdiff_t>(text.size());
  text.append(value);
  std::replace_if(text.begin() + start, text.end(), [](char c) { return c == '\n' || c == '\r'; }, ' ');
  text += '\n';
}

std::string EncodeStreamEvent(Format format, const view::JsonObject& data, std::string_view type,
                              std::string_view id = {}) {
  std::string text;
  if (format == Format::kJsonLines) {
    AppendLine(text, "", data.ToString());
    return text;
  }
  if (!type.empty()) AppendLine(text, "event: ", type);
  if (!id.empty()) AppendLine(text, "id: ", id);
  AppendLine(text, "data: ", data.ToString());
  return text += '\n';
}

ResponseStream::Options StreamOptionsFor(Format format) {
  const absl::Status stopping = absl::UnavailableError("the broker is stopping");
  // An empty line is no JSON, but a space before the next object does no harm.
  return {.heartbeat = format == Format::kJsonLines ? " " : ":\n\n",
          .on_listener_stop = EncodeStreamEvent(format, ErrorBody(stopping), "error")};
}

}  // namespace

Format EventStream::FormatFor(const Request& request, Format otherwise) {
  const std::string accepted = absl::AsciiStrToLower(std::string(request.Header("accept")));
  if (absl::StrContains(accepted, kEventStreamType)) return Format::kServerSentEvents;
  const bool takes_lines =
      absl::StrContains(accepted, kJsonLinesType) || absl::StrContains(accepted, "application/jsonl");
  return takes_lines ? Format::kJsonLines : otherwise;
}

absl::StatusOr<std::shared_ptr<EventStream>> EventStream::Open(const RequestContext& context, Format format) {
  auto stream = std::make_shared<EventStream>(context, format);
  if (absl::Status room = context.server->AddWaitingRequest(); !room.ok()) {
    stream->has_responded_ = true;
    return room;
  }
  // This also runs when the client leaves, and only a response that has started can report that.
  context.writer->SetTimeout(kMaxWaitForFirstEvent, [weak = std::weak_ptr(stream), writer = context.writer] {
    const std::shared_ptr<EventStream> open = weak.lock();
    open ? open->Start() : writer->Write(ErrorResponse(StreamDroppedError()));
  });
  return stream;
}

EventStream::EventStream(const RequestContext& context, Format format)
    : format_(format),
      server_(context.server),
      writer_(context.writer),
      body_(std::make_shared<ResponseStream>(StreamOptionsFor(format))) {}

EventStream::~EventStream() {
  --server_->waiting_requests;
  // Before the start, the route's own error may be about to follow.
  if (has_responded_) Fail(StreamDroppedError());
}

void EventStream::SetHeaders(HeaderList headers) {
  const std::scoped_lock lock(headers_mutex_);
  headers_ = std::move(headers);
}

void EventStream::Start(HeaderList headers) {
  if (has_responded_.exchange(true)) return;
  {
    const std::scoped_lock lock(headers_mutex_);
    headers.insert(headers.end(), headers_.begin(), headers_.end());
  }
  // Asks nginx and its like to pass each event on at once.
  headers.emplace_back("X-Accel-Buffering", "no");
  writer_->Write({.content_type = format_ == Format::kJsonLines ? kJsonLinesType : kEventStreamType,
                  .headers = std::move(headers),
                  .stream = ResponseStream::ForConnection(body_)});
}

void EventStream::Send(const view::JsonObject& data, std::string_view type, std::string_view id) {
  body_->Write(EncodeStreamEvent(format_, data, type, id));
  Start();
}

void EventStream::End(view::JsonObject summary) {
  // Ending drops the callbacks, which may own this object.
  const std::shared_ptr<ResponseStream> body = body_;
  const std::string last =
      EncodeStreamEvent(format_, view::JsonObject().Object("end", std::move(summary)), "end");
  Start();
  body->End(last, ResponseStream::Ending::kComplete);
}

void EventStream::Fail(const absl::Status& error) {
  if (!has_responded_.exchange(true)) writer_->Write(ErrorResponse(error));
  // A browser may drop the events that it has not yet shown when its connection breaks.
  const auto ending =
      format_ == Format::kJsonLines ? ResponseStream::Ending::kBroken : ResponseStream::Ending::kComplete;
  const std::shared_ptr<ResponseStream> body = body_;
  body->End(EncodeStreamEvent(format_, ErrorBody(error), "error"), ending);
}

}  // namespace waybill::http
