#include "broker/gateways/http/request_reader.h"

#include <boost/beast/http/basic_parser.hpp>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "broker/gateways/http/bounds.h"
#include "broker/gateways/http/responses.h"

namespace waybill::http {
namespace {

namespace beast = boost::beast;
using ParseError = beast::error_code;
using Text = beast::string_view;

Response Malformed(const std::string& why) {
  return ErrorResponse(absl::InvalidArgumentError("the request is not valid HTTP/1.1: " + why));
}

Response HeadTooLarge() {
  return Refusal(kHeadTooLarge, absl::StrCat("the request's head is over the limit of ", kMaxHeadBytes,
                                             " bytes and ", kMaxHeaders, " headers"));
}

Response Explain(const ParseError& error, uint64_t max_body_bytes) {
  if (error == beast::http::error::header_limit) return HeadTooLarge();
  if (error != beast::http::error::body_limit) return Malformed(error.message());
  return Refusal(kBodyTooLarge, absl::StrCat("the body is over the limit of ", max_body_bytes, " bytes"));
}

}  // namespace

class RequestReader::Parser final : public beast::http::basic_parser<true> {
 public:
  Request request;

 private:
  void on_request_impl(beast::http::verb, Text method, Text target, int, ParseError&) override {
    request.method = std::string(method);
    request.target = std::string(target);
  }
  void on_field_impl(beast::http::field, Text name, Text value, ParseError&) override {
    // A trailer comes after the head has been judged, so it must not count as a header.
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

RequestReader::Step RequestReader::Read(std::string& input) {
  const bool had_head = parser_->is_header_done();
  ParseError error;
  size_t used = 0;
  while (!error && used < input.size() && !parser_->is_done() && parser_->is_header_done() == had_head)
    used += parser_->put(boost::asio::const_buffer(input.data() + used, input.size() - used), error);
  input.erase(0, used);
  if (error && error != beast::http::error::need_more) return Refuse(Explain(error, max_body_bytes_));

  // Beast's own limit is for one call, and covers neither a chunk's head nor the trailers.
  if (!had_head) head_bytes_ += used;
  if (head_bytes_ > kMaxHeadBytes || (error && input.size() > kMaxHeadBytes)) return Refuse(HeadTooLarge());
  if (!had_head && parser_->is_header_done()) return CheckHead();
  return parser_->is_done() ? Step::kWhole : Step::kNeedsMore;
}

RequestReader::Step RequestReader::CheckHead() {
  const auto& headers = request().headers;
  if (headers.size() > kMaxHeaders) return Refuse(HeadTooLarge());
  for (const char* name : {"host", "origin", "authorization", "content-type", "transfer-encoding"}) {
    if (headers.count(name) > 1) return Refuse(Malformed(absl::StrCat("it has the header ", name, " twice")));
  }
  // Beast would take the body of any other coding for the next request.
  if (headers.contains("transfer-encoding") &&
      absl::AsciiStrToLower(std::string(request().Header("transfer-encoding"))) != "chunked")
    return Refuse(Malformed("the only transfer encoding is chunked"));
  request().has_body = !parser_->is_done();
  return Step::kHead;
}

RequestReader::Step RequestReader::Refuse(Response refusal) {
  refusal_ = std::move(refusal);
  return Step::kRefused;
}

}  // namespace waybill::http
