#pragma once

#include <string>

#include "absl/status/status.h"
#include "broker/config/config.h"
#include "waybill/wire.pb.h"

namespace waybill::server {

// Ties a handshake to what its connection has proved, before the core sees it.
class Authenticator {
 public:
  explicit Authenticator(const config::Config& config);

  void OnSettingsChanged(const core::Settings& settings) { has_accounts_ = !settings.accounts.empty(); }

  // What an insider writes into its Hello for this account. Thread-safe.
  std::string PassFor(const std::string& account) const { return pass_ + account; }

  // `certified` is the name in the peer's certificate. An error means that the connection is to be dismissed.
  absl::Status Admit(wire::Frame& frame, const std::string& certified) const;

 private:
  absl::Status CheckNeighbour(const std::string& node, const std::string& certified) const;

  // Random, and known to this process alone.
  const std::string pass_;
  const bool has_tls_;
  const bool insecure_;
  bool has_accounts_;
};

}  // namespace waybill::server
