#include "broker/core/account.h"

#include <algorithm>

#include "rpc/wire/names.h"

namespace waybill::core {
namespace {

// Compares in constant time, so that timing does not reveal where the two differ.
bool IsSameSecret(std::string_view secret, std::string_view guess) {
  size_t difference = secret.size() ^ guess.size();
  for (size_t i = 0; i < secret.size(); ++i)
    difference |= static_cast<unsigned char>(secret[i] ^ guess[i % guess.size()]);
  return difference == 0;
}

}  // namespace

absl::StatusOr<Account> Authenticate(const std::vector<Account>& accounts, std::string_view token,
                                     std::string_view certified) {
  if (accounts.empty() || certified == kOwnAccount)
    return Account{.name = kOwnAccount, .role = Account::Role::kAdmin};
  if (token.empty() && certified.empty())
    return absl::UnauthenticatedError("the broker wants a token or an account's certificate");
  const auto found = std::ranges::find_if(accounts, [&](const Account& account) {
    return token.empty() ? account.name == certified : IsSameSecret(account.token, token);
  });
  if (found != accounts.end()) return *found;
  return absl::UnauthenticatedError(token.empty() ? "the broker has no account " + wire::Quoted(certified)
                                                  : "the token is not that of any account");
}

}  // namespace waybill::core
