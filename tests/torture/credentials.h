#pragma once

#include <string>

#include "tests/support/scratch_folder.h"
#include "tests/torture/require.h"
#include "waybill/client.h"

namespace torture {

// The cluster's certificates and tokens, as `waybill certs` makes them. The accounts are the admin Driver,
// Services for all instances, and Guest, which may only send to Ledger.
class Credentials {
 public:
  Credentials();

  // The [tls] and [[account]] tables of every node.
  std::string Config() const;

  std::string AuthorityPath() const { return folder_.PathOf("ca.pem"); }
  std::string AuthorityPem() const { return folder_.Read("ca.pem"); }
  std::string TokenOf(const std::string& account) const;

  // For a client in this process, and for a child process.
  waybill::ClientOptions ClientOptionsFor(const std::string& account, const std::string& broker) const;
  support::ProcessOptions ProcessOptionsFor(const std::string& account, const std::string& broker) const;

 private:
  support::ScratchFolder folder_;
};

}  // namespace torture
