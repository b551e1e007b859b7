#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include "broker/config/telemetry.h"

namespace waybill::otlp {

struct CollectorAnswer {
  bool ok() const { return status >= 200 && status < 300; }
  // By the rules of OTLP/HTTP.
  bool is_retryable() const { return status == 0 || status == 429 || (status >= 502 && status <= 504); }

  // The HTTP status, or zero if there was no whole answer.
  long status = 0;
  // Why it is not ok().
  std::string problem{};
  std::string body{};
  std::chrono::seconds retry_after{};
};

// Posts to a collector, and keeps the connection open. For one thread.
class CollectorClient {
 public:
  // `gives_up` is asked at least once a second while a request is open.
  explicit CollectorClient(std::function<bool()> gives_up);

  // Blocks for at most ten seconds.
  CollectorAnswer Post(const config::Telemetry& collector, const std::string& body);

 private:
  std::function<bool()> gives_up_;
  const std::unique_ptr<void, void (*)(void*)> curl_;
};

}  // namespace waybill::otlp
