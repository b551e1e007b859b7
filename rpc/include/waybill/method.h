#pragma once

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

}  // namespace waybill
