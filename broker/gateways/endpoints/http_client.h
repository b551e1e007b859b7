#pragma once

#include <array>
#include <memory>
#include <string>

#include "broker/gateways/endpoints/courier.h"
#include "broker/gateways/endpoints/headers.h"

namespace waybill::endpoints {

// How far one request got.
struct HttpExchange {
  // Some of the request may have left.
  bool sent = false;
  // Why it ended before the response did.
  absl::Status broken{};
  // Zero if no response began.
  int status = 0;
  absl::Duration retry_after{};
  std::string body{};
  bool body_too_long = false;
};

// Posts to one URL, and keeps its connection between requests. It follows no redirect, uses no proxy,
// verifies TLS and never sends a request twice. For one thread at a time.
class HttpClient {
 public:
  // `authority` is the file of certificates to trust, or empty for the system's.
  HttpClient(std::string url, std::string authority);

  // Only connects, with the TLS handshake if there is one.
  absl::Status Connect(const GiveUp& give_up);
  HttpExchange Post(const Errand& errand, const HeaderList& headers);

 private:
  void Prepare(absl::Duration timeout, const GiveUp& give_up);
  absl::Status Perform();

  const std::string url_;
  const std::string authority_;
  // libcurl's CURL_ERROR_SIZE.
  std::array<char, 256> error_{};
  std::unique_ptr<void, void (*)(void*)> curl_;
};

}  // namespace waybill::endpoints
