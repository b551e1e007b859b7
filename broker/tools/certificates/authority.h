#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "broker/tools/certificates/pem.h"

namespace waybill::certificates {

// A private certificate authority in a folder. It keeps every key and token that it finds there, so issuing
// again renews a certificate and changes nothing else. Names and hosts must have been checked.
class Authority {
 public:
  // Makes ca.pem and ca.key unless they are there.
  static absl::StatusOr<Authority> Open(const std::filesystem::path& folder);

  // nodes/NAME.pem and .key. The certificate is also valid for the hosts of the one it replaces, and
  // loopback.
  absl::Status IssueNode(const std::string& name, std::vector<std::string> hosts,
                         absl::Duration validity) const;
  // accounts/NAME.pem, .key and .token.
  absl::Status IssueAccount(const std::string& name, absl::Duration validity) const;

  // The files' paths without their endings.
  std::filesystem::path NodeStem(const std::string& name) const { return folder_ / "nodes" / name; }
  std::filesystem::path AccountStem(const std::string& name) const { return folder_ / "accounts" / name; }
  std::filesystem::path certificate_path() const { return folder_ / "ca.pem"; }

 private:
  // In the syntax of OpenSSL's configuration, by name.
  using Extensions = std::vector<std::pair<std::string, std::string>>;

  explicit Authority(std::filesystem::path folder) : folder_(std::move(folder)) {}

  absl::Status Issue(const std::filesystem::path& stem, const Extensions& extensions,
                     absl::Duration validity) const;

  std::filesystem::path folder_;
  // Both are null while the authority issues its own certificate.
  Key key_;
  Certificate certificate_;
};

}  // namespace waybill::certificates
