#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "broker/gateways/http/certificates.h"
#include "broker/gateways/http/limits.h"
#include "broker/gateways/http/message.h"

namespace waybill::http {

// Serves HTTP/1.1 on one thread, within limits.h. Destroying it times out every request that waits, and gives
// requests under way a moment to be answered.
class Listener {
 public:
  // These run on the listener's thread, and must not block. An exception closes that one connection.
  class Handler {
   public:
    virtual uint64_t MaxBodyBytes() const = 0;
    // Sees a request before its body is read, so that an unauthorised body takes no memory. If it returns a
    // response, Handle() is not called.
    virtual std::optional<Response> HandleHead(const Request& head) const = 0;
    virtual void Handle(Request request, std::shared_ptr<ResponseWriter> writer) = 0;

   protected:
    ~Handler() = default;
  };

  // `address` is HOST:PORT. With certificates it serves only HTTPS.
  static absl::StatusOr<std::unique_ptr<Listener>> Open(const std::string& address,
                                                        std::optional<Certificates> certificates,
                                                        Handler& handler, Timeouts timeouts = {});
  virtual ~Listener() = default;

  virtual uint16_t port() const = 0;
};

}  // namespace waybill::http
