#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace waybill::core {

// Someone who may connect, and what they may do.
struct Account {
  enum class Role : uint8_t {
    // Goes by its own name, and does what its lists allow.
    kApplication,
    // Sees all that an operator can, and changes and sends nothing.
    kReader,
    // Does anything, under any application's name.
    kAdmin,
  };

  bool operator==(const Account&) const = default;

  std::string name{};
  Role role = Role::kApplication;
  // Empty if only a certificate proves it.
  std::string token{};

  // In these, a final '*' stands for any ending.
  // The addresses that it may send to, as NAME for any node, or NAME@NODE.
  std::vector<std::string> call{};
  // The applications whose instance it may be, and whose names it may go by.
  std::vector<std::string> receive{};
  // Other applications whose calls it may trace and cancel, and whose results it may read.
  std::vector<std::string> results{};
  // Patterns of topics.
  std::vector<std::string> publish{};
  std::vector<std::string> subscribe{};
};

// The account of the broker's own parts, such as its endpoints. No account in a file can have this name.
inline constexpr const char* kOwnAccount = "(broker)";

// The account that a token proves or, without one, the account that a certificate has named. Where there are
// no accounts, everyone is an admin. The error is UNAUTHENTICATED.
absl::StatusOr<Account> Authenticate(const std::vector<Account>& accounts, std::string_view token,
                                     std::string_view certified);

}  // namespace waybill::core
