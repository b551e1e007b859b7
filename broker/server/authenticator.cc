#include "broker/server/authenticator.h"

#include "absl/strings/str_cat.h"
#include "rpc/wire/identity.h"
#include "rpc/wire/names.h"

namespace waybill::server {

Authenticator::Authenticator(const config::Config& config)
    : has_tls_(!config.tls.certificate.empty()),
      insecure_(config.insecure),
      has_accounts_(!config.settings.accounts.empty()) {}

absl::Status Authenticator::Authenticate(wire::Frame& frame, const std::string& certified) const {
  if (frame.has_hello()) frame.mutable_hello()->set_account(wire::AccountIn(certified));
  return frame.has_link_hello() ? CheckNeighbour(frame.link_hello().node(), certified) : absl::OkStatus();
}

absl::Status Authenticator::CheckNeighbour(const std::string& node, const std::string& certified) const {
  if (has_tls_ && certified != wire::NodeIdentity(node)) {
    return absl::UnauthenticatedError(absl::StrCat(
        "a peer that calls itself node ", wire::Quoted(node), " has shown ",
        certified.empty() ? "no certificate of a node" : "the certificate of " + wire::Quoted(certified)));
  }
  // Anyone could get past the accounts by posing as a neighbour.
  if (!has_tls_ && has_accounts_ && !insecure_)
    return absl::UnauthenticatedError(
        "a node with accounts takes links only with [tls], or with insecure = true");
  return absl::OkStatus();
}

}  // namespace waybill::server
