#include "broker/config/security_tables.h"

#include <algorithm>
#include <set>
#include <string>

#include "absl/strings/ascii.h"
#include "broker/config/files.h"
#include "rpc/wire/names.h"
#include "rpc/wire/topics.h"

namespace waybill::config {
namespace {

using core::Account;

constexpr size_t kMinTokenLength = 16;

absl::Status CheckAccountName(std::string_view name) {
  if (name == wire::kBrokerName) return absl::InvalidArgumentError("this name is the broker's own");
  return wire::CheckName("account", name);
}

absl::Status CheckApplicationPattern(std::string_view pattern) {
  if (pattern.find('@') == std::string_view::npos) return wire::CheckAddressPattern(pattern);
  return absl::InvalidArgumentError(wire::Quoted(pattern) +
                                    " names a node, and this list takes applications");
}

void ReadTls(Section& table, Config& config) {
  for (const auto& [key, path] :
       {std::pair("certificate", &config.tls.certificate), std::pair("key", &config.tls.key),
        std::pair("authority", &config.tls.authority)}) {
    table.Require(key);
    *path = ReadPath(table, key, config.folder).value_or("");
  }
  config.settings.links_are_proved = true;
}

void ReadLists(Section& table, Account& account) {
  const auto list = [&](std::string_view key, Section::Checker check) {
    std::vector<std::string> patterns = table.List(key, check);
    if (!patterns.empty() && account.role != Account::Role::kApplication)
      table.Refuse(key, "it is only for an account whose role is \"application\"");
    return patterns;
  };
  account.call = list("call", wire::CheckAddressPattern);
  account.receive = list("receive", CheckApplicationPattern);
  account.results = list("results", CheckApplicationPattern);
  account.publish = list("publish", wire::CheckTopicPattern);
  account.subscribe = list("subscribe", wire::CheckTopicPattern);
  if (account.role == Account::Role::kApplication && !table.Has("receive")) account.receive = {account.name};
}

void ReadAccount(Section& table, const std::string& folder, std::set<std::string>& tokens, Account& account) {
  const std::optional<std::string> role = table.Word("role", {"application", "reader", "admin"});
  if (role == "reader") account.role = Account::Role::kReader;
  if (role == "admin") account.role = Account::Role::kAdmin;
  account.token = ReadSecret(table, "token", folder, kMinTokenLength).value_or("");
  if (!std::ranges::all_of(account.token, absl::ascii_isgraph))
    table.CheckWhole(
        absl::InvalidArgumentError("a token is printable ASCII without spaces, to fit in a header"));
  if (!account.token.empty() && !tokens.insert(account.token).second)
    table.CheckWhole(absl::InvalidArgumentError("an earlier account has the same token"));
  ReadLists(table, account);
}

}  // namespace

void ReadSecurity(Section& top, Config& config) {
  top.Table("tls", [&](Section& table) { ReadTls(table, config); });
  std::set<std::string> names;
  std::set<std::string> tokens;
  top.Tables("account", [&](Section& table) {
    Account& account = config.settings.accounts.emplace_back();
    account.name = table.UniqueName(CheckAccountName, names);
    ReadAccount(table, config.folder, tokens, account);
    if (account.token.empty() && !top.Has("tls")) {
      table.CheckWhole(absl::InvalidArgumentError(
          "an account needs token_file or token_env, unless there is [tls] for it to show a certificate"));
    }
  });
}

}  // namespace waybill::config
