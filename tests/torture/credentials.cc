#include "tests/torture/credentials.h"

#include "absl/strings/ascii.h"
#include "absl/strings/substitute.h"
#include "tests/support/broker_process.h"

namespace torture {
namespace {

constexpr const char* kSecuritySettings = R"(
[tls]
certificate = "$0/nodes/{node}.pem"
key = "$0/nodes/{node}.key"
authority = "$0/ca.pem"

[[account]]
name = "Driver"
role = "admin"
token_file = "$0/accounts/Driver.token"

[[account]]
name = "Services"
token_file = "$0/accounts/Services.token"
receive = ["Archive", "Audit", "Flows", "Ledger", "Limited", "Router", "Sagas", "Spread"]
call = ["Audit", "Ledger"]
publish = ["entries"]

[[account]]
name = "Guest"
token_file = "$0/accounts/Guest.token"
call = ["Ledger"]
)";

}  // namespace

Credentials::Credentials() {
  const support::Finished certs =
      support::RunCli({"certs", folder_.path(), "--node", "a", "--node", "b", "--node", "c", "--node", "d",
                       "--admin", "Driver", "--application", "Services", "--application", "Guest"});
  Require(certs.exit_code == 0, "cannot make certificates: " + certs.err);
}

std::string Credentials::Config() const { return absl::Substitute(kSecuritySettings, folder_.path()); }

std::string Credentials::TokenOf(const std::string& account) const {
  return std::string(absl::StripAsciiWhitespace(folder_.Read("accounts/" + account + ".token")));
}

waybill::ClientOptions Credentials::ClientOptionsFor(const std::string& account,
                                                     const std::string& broker) const {
  return {.broker = broker,
          .token = TokenOf(account),
          .tls = {.authority = AuthorityPath()},
          .connect_timeout = kStuckAfter,
          .timeout = kStuckAfter};
}

support::ProcessOptions Credentials::ProcessOptionsFor(const std::string& account,
                                                       const std::string& broker) const {
  return {.environment = {{"WAYBILL_BROKER", broker},
                          {"WAYBILL_TOKEN", TokenOf(account)},
                          {"WAYBILL_CA", AuthorityPath()}}};
}

}  // namespace torture
