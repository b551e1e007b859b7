// gRPC's credentials from PEM files.
#pragma once

#include <memory>
#include <string>

#include "absl/status/status.h"
#include "waybill/client_options.h"

namespace grpc {
class AuthContext;
class ChannelCredentials;
class ServerCredentials;
}  // namespace grpc

namespace waybill::transport {

// Whether a client could use these: each file can be read, and a certificate comes with its key.
absl::Status CheckClientTls(const TlsOptions& tls);

// Plain text without an authority, and for a Unix socket, which its file's mode protects.
std::shared_ptr<grpc::ChannelCredentials> DialCredentials(const std::string& address, const TlsOptions& tls);
// Plain text without an authority. The files are read again when they change. A peer need not show a
// certificate, but one that it shows must be valid.
std::shared_ptr<grpc::ServerCredentials> TcpServerCredentials(const TlsOptions& tls);

// As Transport::CertifiedName().
std::string CertifiedNameIn(const std::shared_ptr<const grpc::AuthContext>& peer);

}  // namespace waybill::transport
