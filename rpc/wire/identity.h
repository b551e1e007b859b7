// The names that certificates carry, each as a URI among the subject's alternative names.
#pragma once

#include <string>
#include <string_view>

#include "rpc/wire/names.h"

namespace waybill::wire {

inline constexpr std::string_view kIdentityScheme = "waybill://";

inline std::string NodeIdentity(std::string_view node) { return std::string("waybill://node/").append(node); }
inline std::string AccountIdentity(std::string_view account) {
  return std::string("waybill://account/").append(account);
}

// Empty if it is no account's.
inline std::string AccountIn(std::string_view identity) {
  const std::string prefix = AccountIdentity("");
  const std::string_view name = identity.starts_with(prefix) ? identity.substr(prefix.size()) : "";
  return std::string(CheckName("account", name).ok() ? name : "");
}

}  // namespace waybill::wire
