#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "broker/gateways/http/message.h"

namespace waybill::http {

// Parses one HTTP/1 request as its bytes arrive, and checks it against RFC 9112 and limits.h. It does no I/O.
class RequestReader {
 public:
  enum class Step : uint8_t {
    kNeedsMore,
    // The head is complete. Call Read() again for the body, even if there is none.
    kHead,
    kComplete,
    kError,
  };

  explicit RequestReader(uint64_t max_body_bytes);
  ~RequestReader();

  // Removes the bytes that it has parsed from the front of `input`.
  Step Read(std::string& input);

  Request& request();
  // These three are valid after kHead.
  bool keeps_alive() const;
  bool expects_continue() const;
  bool takes_chunks() const;
  // Valid after kError.
  const Response& error() const { return error_; }

 private:
  class Parser;

  Step Fail(Response error);
  Step FinishHead();

  const uint64_t max_body_bytes_;
  const std::unique_ptr<Parser> parser_;
  size_t head_bytes_ = 0;
  Response error_;
};

}  // namespace waybill::http
