#include "rpc/transport/tls.h"

#include <grpcpp/security/credentials.h>
#include <grpcpp/security/server_credentials.h>

#include <cerrno>
#include <fstream>
#include <sstream>

#include "absl/status/statusor.h"
#include "rpc/wire/identity.h"
#include "rpc/wire/names.h"

namespace waybill::transport {
namespace {

constexpr unsigned kRereadSeconds = 1;

absl::StatusOr<std::string> ReadPem(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file.is_open()) return absl::ErrnoToStatus(errno, "cannot read " + wire::Quoted(path));
  std::ostringstream text;
  text << file.rdbuf();
  if (text.view().find("-----BEGIN ") != std::string_view::npos) return text.str();
  return absl::InvalidArgumentError(wire::Quoted(path) + " is not a PEM file");
}

}  // namespace

absl::Status CheckClientTls(const TlsOptions& tls) {
  if (tls.certificate.empty() != tls.key.empty())
    return absl::InvalidArgumentError("a TLS certificate and its key go together");
  if (tls.authority.empty() && !tls.certificate.empty())
    return absl::InvalidArgumentError("a TLS certificate needs the authority that has signed the broker's");
  absl::Status status;
  for (const std::string* path : {&tls.authority, &tls.certificate, &tls.key}) {
    if (!path->empty()) status.Update(ReadPem(*path).status());
  }
  return status;
}

std::shared_ptr<grpc::ChannelCredentials> DialCredentials(const std::string& address, const TlsOptions& tls) {
  if (tls.authority.empty() || address.starts_with("unix:")) return grpc::InsecureChannelCredentials();
  // An unreadable file must fail the attempt. Given no text at all, gRPC would trust the system's
  // authorities.
  const auto read = [](const std::string& path) { return ReadPem(path).value_or("unreadable"); };
  grpc::SslCredentialsOptions options;
  options.pem_root_certs = read(tls.authority);
  if (!tls.certificate.empty()) {
    options.pem_cert_chain = read(tls.certificate);
    options.pem_private_key = read(tls.key);
  }
  return grpc::SslCredentials(options);
}

std::shared_ptr<grpc::ServerCredentials> TcpServerCredentials(const TlsOptions& tls) {
  if (tls.authority.empty()) return grpc::InsecureServerCredentials();
  grpc::experimental::TlsServerCredentialsOptions options(
      std::make_shared<grpc::experimental::FileWatcherCertificateProvider>(tls.key, tls.certificate,
                                                                           tls.authority, kRereadSeconds));
  options.watch_root_certs();
  options.watch_identity_key_cert_pairs();
  options.set_cert_request_type(GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY);
  return grpc::experimental::TlsServerCredentials(options);
}

std::string CertifiedNameIn(const std::shared_ptr<const grpc::AuthContext>& peer) {
  if (!peer) return "";
  for (const grpc::string_ref& uri : peer->FindPropertyValues(GRPC_PEER_URI_PROPERTY_NAME)) {
    if (std::string name(uri.begin(), uri.end()); name.starts_with(wire::kIdentityScheme)) return name;
  }
  return "";
}

}  // namespace waybill::transport
