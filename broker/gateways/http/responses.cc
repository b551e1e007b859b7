#include "broker/gateways/http/responses.h"

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/time/clock.h"
#include "rpc/wire/status.h"
#include "view/json.h"

namespace waybill::http {
namespace {

using Code = absl::StatusCode;

// The console's graphs set styles on their elements, and its icons are data: URLs.
constexpr const char* kContentSecurityPolicy =
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'";

int StatusOf(Code code) {
  static const std::map<Code, int> statuses{{Code::kInvalidArgument, 400},  {Code::kFailedPrecondition, 400},
                                            {Code::kOutOfRange, 400},       {Code::kUnauthenticated, 401},
                                            {Code::kPermissionDenied, 403}, {Code::kNotFound, 404},
                                            {Code::kAlreadyExists, 409},    {Code::kAborted, 409},
                                            {Code::kCancelled, 409},        {Code::kResourceExhausted, 429},
                                            {Code::kUnimplemented, 501},    {Code::kUnavailable, 503},
                                            {Code::kDeadlineExceeded, 504}};
  const auto found = statuses.find(code);
  return found == statuses.end() ? 500 : found->second;
}

const char* ProgressName(Progress progress) {
  if (progress == Progress::kRan) return "ran";
  return progress == Progress::kDidNotRun ? "did_not_run" : "may_have_run";
}

view::JsonObject DetailJson(const wire::Header& detail) {
  return view::JsonObject()
      .Text("type", detail.name())
      .Text("value_base64", absl::Base64Escape(detail.value()));
}

}  // namespace

Response JsonResponse(std::string json, int status) {
  json += '\n';
  return {.status = status, .content_type = "application/json", .body = std::move(json)};
}

view::JsonObject ErrorBody(const absl::Status& error) {
  const wire::Status encoded = wire::Encode(error, wire::MAY_HAVE_RUN);
  const std::optional<MessageId> id = MessageIdOf(error);
  view::JsonObject json;
  json.Text("code", absl::StatusCodeToString(error.code())).Text("message", encoded.message());
  if (id) json.Text("id", id->ToString()).Text("progress", ProgressName(ProgressOf(error)));
  if (!encoded.details().empty()) json.Objects("details", view::EachAsJson(encoded.details(), DetailJson));
  return view::JsonObject().Object("error", json);
}

Response ErrorResponse(const absl::Status& error) {
  Response response = JsonResponse(ErrorBody(error).ToString(), StatusOf(error.code()));
  if (const std::optional<MessageId> id = MessageIdOf(error))
    response.headers.emplace_back("waybill-id", id->ToString());
  if (absl::IsUnauthenticated(error)) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  return response;
}

Response ClientErrorResponse(int status, const std::string& why) {
  Response response = ErrorResponse(absl::InvalidArgumentError(why));
  response.status = status;
  return response;
}

void AddCommonHeaders(Response& response) {
  response.headers.insert(
      response.headers.end(),
      {{"Date", absl::FormatTime("%a, %d %b %Y %H:%M:%S GMT", absl::Now(), absl::UTCTimeZone())},
       {"Cache-Control", "no-store"},
       {"Content-Security-Policy", kContentSecurityPolicy},
       {"Cross-Origin-Resource-Policy", "same-origin"},
       {"Referrer-Policy", "same-origin"},
       {"X-Content-Type-Options", "nosniff"}});
}

}  // namespace waybill::http
