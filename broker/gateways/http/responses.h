#pragma once

#include <string>

#include "absl/status/status.h"
#include "broker/gateways/http/message.h"
#include "view/json.h"

namespace waybill::http {

inline constexpr int kOk = 200;
inline constexpr int kAccepted = 202;
inline constexpr int kMethodNotAllowed = 405;
inline constexpr int kRequestTimeout = 408;
inline constexpr int kContentTooLarge = 413;
inline constexpr int kUriTooLong = 414;
inline constexpr int kUnsupportedMediaType = 415;
inline constexpr int kHeaderFieldsTooLarge = 431;

Response JsonResponse(std::string json, int status = kOk);

// Every error has this JSON body.
view::JsonObject ErrorBody(const absl::Status& error);
// The HTTP status follows from the error's code.
Response ErrorResponse(const absl::Status& error);
// An INVALID_ARGUMENT error for which HTTP has a more exact status than 400.
Response ClientErrorResponse(int status, const std::string& why);

// Adds the headers that every response has: the date, and those that restrict browsers.
void AddCommonHeaders(Response& response);

}  // namespace waybill::http
