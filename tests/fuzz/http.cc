// HTTP requests, with their targets and JSON bodies. How the bytes are cut up must not change a request.
#include <optional>

#include "broker/gateways/common/trace_context.h"
#include "broker/gateways/http/enqueue_request.h"
#include "broker/gateways/http/idempotency_key.h"
#include "broker/gateways/http/request_reader.h"
#include "broker/gateways/http/site_checks.h"
#include "tests/fuzz/target.h"
#include "view/json_value.h"

namespace waybill::fuzz {
namespace {

constexpr size_t kMaxBodyBytes = 2000;

std::optional<http::Request> ReadInPieces(std::string_view bytes, size_t piece) {
  using Step = http::RequestReader::Step;
  http::RequestReader reader(kMaxBodyBytes);
  std::string input;
  for (size_t at = 0; at < bytes.size(); at += piece) {
    input += bytes.substr(at, piece);
    Step step = reader.Read(input);
    if (step == Step::kHead) step = reader.Read(input);
    if (step == Step::kComplete) return reader.request();
    if (step != Step::kError) continue;
    Require(reader.error().status >= 400, "a refusal has no error status");
    break;
  }
  return std::nullopt;
}

void Read(std::string_view bytes) {
  const std::optional<http::Request> whole = ReadInPieces(bytes, bytes.size());
  const std::optional<http::Request> pieced = ReadInPieces(bytes, 7);
  if (!whole || !pieced) return;
  Require(whole->target == pieced->target && whole->headers == pieced->headers && whole->body == pieced->body,
          "a request depends on how it arrives");
  Require(whole->body.size() <= kMaxBodyBytes, "a body is over the limit");
  http::CheckHost(*whole, "broker", {"alias"}).IgnoreError();
  http::CheckOrigin(*whole, {"alias"}).IgnoreError();
  http::CheckContent(*whole, /*must_be_json=*/true);
  gateway::TraceContextIn(whole->headers);
  http::IdempotencyKeyOf(*whole).IgnoreError();
  http::EnqueueRequest::Parse(whole->body).IgnoreError();
  if (const auto json = view::JsonValue::Parse(whole->body); json.ok()) {
    const auto again = view::JsonValue::Parse(json->ToString());
    Require(again.ok() && again->ToString() == json->ToString(), "JSON does not read back");
  }
}

}  // namespace
}  // namespace waybill::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  waybill::fuzz::Read(waybill::fuzz::TextOf(data, size));
  return 0;
}
