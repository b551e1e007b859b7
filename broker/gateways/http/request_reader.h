#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "broker/gateways/http/exchange.h"

namespace waybill::http {

// Reads one HTTP/1 request from bytes as they come.
class RequestReader {
 public:
  enum class Step : uint8_t {
    kNeedsMore,
    // The request has all but its body. Read on for that.
    kHead,
    kWhole,
    kRefused,
  };

  explicit RequestReader(uint64_t max_body_bytes);
  ~RequestReader();

  // Takes what it uses off the front of `input`.
  Step Read(std::string& input);

  Request& request();
  // After kHead.
  bool keeps_alive() const;
  // After kRefused.
  const Response& refusal() const { return refusal_; }

 private:
  class Parser;

  Step Refuse(Response refusal);
  Step CheckHead();

  const uint64_t max_body_bytes_;
  const std::unique_ptr<Parser> parser_;
  size_t head_bytes_ = 0;
  Response refusal_;
};

}  // namespace waybill::http
