#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "waybill/call_options.h"

namespace waybill {

// A method's name and types. Generated code declares one constant for each: MailMethods::kSendSms.
template <typename RequestType, typename ResponseType>
struct Method {
  using Request = RequestType;
  using Response = ResponseType;

  // "pkg.Service/Method".
  std::string_view name{};
  Delivery delivery = Delivery::kDirect;
  // Reads the request's key field. Null if it has none.
  std::string (*key_of)(const Request&) = nullptr;
  // The same for its tenant field.
  std::string (*tenant_of)(const Request&) = nullptr;
};

// Which sides of a call send a stream of items.
enum class Streaming : uint8_t { kNone, kServer, kClient, kTwoWay };

// The same as Method, for one that streams. Only a server-streaming method has a key or tenant field, or a
// rule other than direct. Its key field does not count for a direct call, which would hold the key for as
// long as it is open.
template <typename RequestType, typename ResponseType, Streaming kStreaming>
struct StreamMethod {
  using Request = RequestType;
  using Response = ResponseType;

  std::string_view name{};
  Delivery delivery = Delivery::kDirect;
  std::string (*key_of)(const Request&) = nullptr;
  std::string (*tenant_of)(const Request&) = nullptr;
};

}  // namespace waybill
