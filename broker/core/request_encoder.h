#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "waybill/message.pb.h"

namespace waybill::core {

// Encodes requests that are given as JSON. It does no I/O, and is used only on the core's thread.
class RequestEncoder {
 public:
  struct Request {
    std::string payload;
    // The values of its key field and its tenant field, if it has them.
    std::string key{};
    std::string tenant{};
  };

  virtual ~RequestEncoder() = default;
  // `method` is "pkg.Service/Method". The error is INVALID_ARGUMENT, and holds no value of a field.
  virtual absl::StatusOr<Request> Encode(const std::shared_ptr<const wire::Schema>& schema,
                                         const std::string& method, const std::string& json) = 0;
  // Checks only the syntax.
  virtual absl::Status CheckJson(const std::string& json) const = 0;
};

}  // namespace waybill::core
