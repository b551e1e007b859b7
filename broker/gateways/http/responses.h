#pragma once

#include <string>

#include "absl/status/status.h"
#include "broker/gateways/http/exchange.h"

namespace waybill::http {

inline constexpr int kOk = 200;
inline constexpr int kAccepted = 202;
inline constexpr int kWrongMethod = 405;
inline constexpr int kTooSlow = 408;
inline constexpr int kBodyTooLarge = 413;
inline constexpr int kWrongContentType = 415;
inline constexpr int kHeadTooLarge = 431;

Response JsonResponse(std::string json, int status = kOk);

// The one shape of every error. Its HTTP status follows from the code.
Response ErrorResponse(const absl::Status& error);
// The same for a fault of the request that HTTP has a status of its own for.
Response Refusal(int status, const std::string& why);

// The status line and the headers, with those that every response has.
std::string HeadOf(const Response& response, bool keep_alive);

}  // namespace waybill::http
