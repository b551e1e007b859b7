#include "tests/security/vault.h"

#include <stdexcept>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "tests/support/eventually.h"

namespace waybill::security_test {

Vault::Vault() {
  Issue({"--node", "local", "--node", "hub", "--node", "edge", "--node", "other", "--admin", "ops",
         "--reader", "look", "--application", "Shop", "--application", "Mail", "--application", "Guest"});
}

std::string Vault::Issue(std::vector<std::string> flags) const {
  flags.insert(flags.begin(), {"certs", folder_.path()});
  const test_support::Finished run = test_support::RunCli(std::move(flags));
  if (run.exit_code != 0) throw std::runtime_error(run.err);
  return run.out;
}

std::string Vault::TokenOf(const std::string& account) const {
  return std::string(absl::StripAsciiWhitespace(folder_.Read("accounts/" + account + ".token")));
}

TlsOptions Vault::FilesOf(const std::string& stem) const {
  return {.authority = PathOf("ca.pem"), .certificate = PathOf(stem + ".pem"), .key = PathOf(stem + ".key")};
}

std::string Vault::TlsTable() const {
  const TlsOptions files = FilesOf("nodes/{node}");
  return absl::StrCat("[tls]\nauthority = '", files.authority, "'\ncertificate = '", files.certificate,
                      "'\nkey = '", files.key, "'\n");
}

std::string Vault::AccountTable(const std::string& name, const std::string& more) const {
  return absl::StrCat("[[account]]\nname = '", name, "'\ntoken_file = '",
                      PathOf("accounts/" + name + ".token"), "'\n", more, "\n");
}

ClientOptions Vault::OptionsFor(const test_support::BrokerProcess& broker, const std::string& account) const {
  return {.broker = broker.address(),
          .token = TokenOf(account),
          .tls = {.authority = PathOf("ca.pem")},
          .connect_timeout = absl::FromChrono(test_support::kPatience)};
}

Client Vault::Connect(const test_support::BrokerProcess& broker, const std::string& account,
                      const std::string& application) const {
  absl::StatusOr<Client> client =
      Client::Connect(application.empty() ? account : application, OptionsFor(broker, account));
  if (!client.ok()) throw std::runtime_error(client.status().ToString());
  return *std::move(client);
}

}  // namespace waybill::security_test
