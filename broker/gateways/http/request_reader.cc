#include "broker/gateways/http/request_reader.h"

#include <boost/beast/http/basic_parser.hpp>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "broker/gateways/http/limits.h"
#include "broker/gateways/http/responses.h"
#include "rpc/wire/names.h"

namespace waybill::http {
namespace {

namespace beast = boost::beast;
using ParseError = beast::error_code;
using Text = beast::string_view;

Response Malformed(const std::string& why) {
  return ErrorResponse(absl::InvalidArgumentError("the request is not valid HTTP/1.1: " + why));
}

Response HeadTooLarge(const Request& so_far) {
  const bool has_request_line = !so_far.method.empty();
  return ClientErrorResponse(has_request_line ? kHeaderFieldsTooLarge : kUriTooLong,
                             absl::StrCat("the request's head is over the limit of ", kMaxHeadBytes,
                                          " bytes and ", kMaxHeaders, " headers"));
}

Response ResponseTo(const ParseError& error, const Request& so_far, uint64_t max_body_bytes) {
  if (error == beast::http::error::header_limit) return HeadTooLarge(so_far);
  if (error != beast::http::error::body_limit) return Malformed(error.message());
  return ClientErrorResponse(kContentTooLarge,
                             absl::StrCat("the body is over the limit of ", max_body_bytes, " bytes"));
}

// Beast would take a body in any other coding than chunked for the next request.
std::optional<Response> CheckTransferEncoding(const Request& head, bool is_http_1_0, bool ends_in_chunked) {
  if (!head.headers.contains("transfer-encoding")) return std::nullopt;
  if (is_http_1_0) return Malformed("an HTTP/1.0 request cannot have a Transfer-Encoding");
  if (absl::EqualsIgnoreCase(wire::Absl(head.Header("transfer-encoding")), "chunked")) return std::nullopt;
  constexpr const char* kWhy = "the only transfer encoding is chunked";
  return ends_in_chunked ? ErrorResponse(absl::UnimplementedError(kWhy)) : Malformed(kWhy);
}

std::optional<Response> CheckHeaders(const Request& head, bool is_http_1_0) {
  if (head.headers.size() > kMaxHeaders) return HeadTooLarge(head);
  for (const char* name : {"host", "origin", "authorization", "content-type", "transfer-encoding"}) {
    if (head.headers.count(name) > 1) return Malformed(absl::StrCat("it has the header ", name, " twice"));
  }
  if (!head.headers.contains("host")) {
    if (!is_http_1_0) return Malformed("it has no Host header");
  } else if (!IsValidHost(head.Header("host"))) {
    return Malformed("the Host " + wire::Quoted(head.Header("host")) + " is not HOST or HOST:PORT");
  }
  return std::nullopt;
}

}  // namespace

// Unlike Beast's request_parser, it keeps trailers apart from headers, and reserves no memory for a body that
// has only been announced.
class RequestReader::Parser final : public beast::http::basic_parser<true> {
 public:
  Request request;
  std::string target;
  bool is_known_method = false;
  bool is_http_1_0 = false;

 private:
  void on_request_impl(beast::http::verb verb, Text method, Text path, int version, ParseError&) override {
    request.method = std::string(method);
    target = std::string(path);
    is_known_method = verb != beast::http::verb::unknown;
    is_http_1_0 = version == 10;
  }
  void on_field_impl(beast::http::field, Text name, Text value, ParseError&) override {
    // A trailer arrives after the head has been checked, so it must not count as a header.
    if (!has_head_) request.headers.emplace(absl::AsciiStrToLower(std::string(name)), std::string(value));
  }
  void on_header_impl(ParseError&) override { has_head_ = true; }
  size_t on_body_impl(Text bytes, ParseError&) override {
    request.body.append(bytes.data(), bytes.size());
    return bytes.size();
  }
  size_t on_chunk_body_impl(uint64_t, Text bytes, ParseError& error) override {
    return on_body_impl(bytes, error);
  }

  void on_response_impl(int, Text, int, ParseError&) override {}
  void on_body_init_impl(const boost::optional<uint64_t>&, ParseError&) override {}
  void on_chunk_header_impl(uint64_t, Text, ParseError&) override {}
  void on_finish_impl(ParseError&) override {}

  bool has_head_ = false;
};

RequestReader::RequestReader(uint64_t max_body_bytes)
    : max_body_bytes_(max_body_bytes), parser_(std::make_unique<Parser>()) {
  parser_->header_limit(kMaxHeadBytes);
  parser_->body_limit(max_body_bytes);
}

RequestReader::~RequestReader() = default;

Request& RequestReader::request() { return parser_->request; }

bool RequestReader::keeps_alive() const { return parser_->keep_alive(); }

bool RequestReader::takes_chunks() const { return !parser_->is_http_1_0; }

bool RequestReader::expects_continue() const {
  const Request& head = parser_->request;
  return !parser_->is_http_1_0 && head.has_body &&
         absl::EqualsIgnoreCase(wire::Absl(head.Header("expect")), "100-continue");
}

RequestReader::Step RequestReader::Read(std::string& input) {
  const bool had_head = parser_->is_header_done();
  ParseError error;
  size_t used = 0;
  while (!error && used < input.size() && !parser_->is_done() && parser_->is_header_done() == had_head)
    used += parser_->put(boost::asio::const_buffer(input.data() + used, input.size() - used), error);
  input.erase(0, used);
  if (error && error != beast::http::error::need_more)
    return Fail(ResponseTo(error, request(), max_body_bytes_));

  // Beast's own limit is for one call of put(), and covers neither a chunk's head nor the trailers.
  if (!had_head) head_bytes_ += used;
  if (head_bytes_ > kMaxHeadBytes || (error && input.size() > kMaxHeadBytes))
    return Fail(HeadTooLarge(request()));
  if (!had_head && parser_->is_header_done()) return FinishHead();
  return parser_->is_done() ? Step::kComplete : Step::kNeedsMore;
}

RequestReader::Step RequestReader::FinishHead() {
  Request& head = request();
  if (auto error = CheckHeaders(head, parser_->is_http_1_0)) return Fail(*std::move(error));
  if (auto error = CheckTransferEncoding(head, parser_->is_http_1_0, parser_->chunked()))
    return Fail(*std::move(error));
  if (!parser_->is_known_method || head.method == "CONNECT")
    return Fail(ErrorResponse(absl::UnimplementedError("there is no method " + wire::Quoted(head.method))));
  absl::StatusOr<Target> target = Target::Parse(parser_->target);
  if (!target.ok()) return Fail(ErrorResponse(target.status()));
  if (target->path == "*" && head.method != "OPTIONS") return Fail(Malformed("only OPTIONS may ask for *"));
  head.target = *std::move(target);
  if (head.target.authority) {
    head.headers.erase("host");
    head.headers.emplace("host", *head.target.authority);
  }
  head.has_body = !parser_->is_done();
  return Step::kHead;
}

RequestReader::Step RequestReader::Fail(Response error) {
  error_ = std::move(error);
  return Step::kError;
}

}  // namespace waybill::http
