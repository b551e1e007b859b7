#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tests/support/broker_process.h"
#include "waybill/client.h"

namespace waybill::security_test {

// A folder that `waybill certs` has filled.
class Vault {
 public:
  // The nodes local, hub, edge and other; the admin ops, the reader look, and Shop, Mail and Guest.
  Vault();

  // Runs the command again. Throws if it fails.
  std::string Issue(std::vector<std::string> flags) const;

  std::string PathOf(const std::string& name) const { return folder_.PathOf(name); }
  std::string TokenOf(const std::string& account) const;
  // `stem` is such as "nodes/hub" or "accounts/Shop".
  TlsOptions FilesOf(const std::string& stem) const;

  // Parts of a configuration.
  std::string TlsTable() const;
  std::string AccountTable(const std::string& name, const std::string& more = "") const;

  // With the account's token.
  ClientOptions OptionsFor(const test_support::BrokerProcess& broker, const std::string& account) const;
  // Throws if it fails.
  Client Connect(const test_support::BrokerProcess& broker, const std::string& account,
                 const std::string& application = "") const;

 private:
  test_support::ScratchFolder folder_;
};

inline constexpr absl::Duration kWait = absl::Minutes(1);

}  // namespace waybill::security_test
