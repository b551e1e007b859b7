// How the broker proves to an endpoint who calls: with secret headers and a client certificate.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "broker/gateways/endpoints/headers.h"
#include "waybill/wire.pb.h"

namespace waybill::endpoints {

// The values of `endpoint_options.headers`. They are read for each request, so that a new secret applies at
// once.
class SecretHeaders {
 public:
  static absl::StatusOr<SecretHeaders> Read(const admin::EndpointOptions& options);

  // They replace a sender's headers of the same names.
  void AddTo(HeaderList& headers) const;

  // A server may quote a header in its error, which is then logged and stored. These remove the secrets.
  std::string Redact(absl::string_view text) const;
  void Redact(wire::Outcome& outcome) const;
  void Redact(wire::StreamPart& part) const;

 private:
  void DropSecrets(google::protobuf::RepeatedPtrField<wire::Header>& entries) const;

  HeaderList headers_;
  // Without their prefixes.
  std::vector<std::string> secrets_;
};

// The PEM texts of `endpoint_options.certificate` and `key`. Both are empty if there is none.
struct ClientCertificate {
  // Fails unless both can be read and belong together. No error shows what the files hold.
  static absl::StatusOr<ClientCertificate> Read(const admin::EndpointOptions& options);

  std::string chain{};
  std::string key{};
};

// Whether the headers and the certificate can be read now.
absl::Status CheckCredentials(const admin::EndpointOptions& options);

}  // namespace waybill::endpoints
