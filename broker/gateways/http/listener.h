#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "broker/gateways/http/certificates.h"
#include "broker/gateways/http/exchange.h"

namespace waybill::http {

// Speaks HTTP/1.1 on one thread, within bounds.h. Destroying it gives up every wait, and leaves requests
// under way a moment to be answered.
class Listener {
 public:
  // These run on the listener's thread, and must not block.
  class Handler {
   public:
    virtual uint64_t MaxBodyBytes() const = 0;
    // Judges a request by its head, so that a stranger's body is never held. A response ends the request.
    virtual std::optional<Response> Screen(const Request& head) const = 0;
    virtual void Handle(Request request, std::shared_ptr<Exchange> exchange) = 0;

   protected:
    ~Handler() = default;
  };

  // `address` is HOST:PORT. With certificates it speaks only TLS.
  static absl::StatusOr<std::unique_ptr<Listener>> Open(const std::string& address,
                                                        std::optional<Certificates> certificates,
                                                        Handler& handler);
  virtual ~Listener() = default;

  virtual uint16_t port() const = 0;
};

}  // namespace waybill::http
