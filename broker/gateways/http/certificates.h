#pragma once

#include <openssl/types.h>

#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "waybill/client_options.h"

namespace waybill::http {

// The listener's TLS certificates, which it reloads when their files change. Not thread-safe.
class Certificates {
 public:
  using Warn = std::function<void(const std::string&)>;

  // `warn` is called when changed files cannot be used. The earlier ones then stay in use.
  static absl::StatusOr<Certificates> Load(const TlsOptions& files, Warn warn);

  // Makes a session, which the caller owns. A client's certificate is optional, but must be valid if sent.
  SSL* NewSession();

 private:
  Certificates(TlsOptions files, Warn warn) : files_(std::move(files)), warn_(std::move(warn)) {}

  absl::Status Refresh();

  TlsOptions files_;
  Warn warn_;
  std::shared_ptr<SSL_CTX> context_;
  // A hash of the files' contents when they were last read.
  size_t digest_ = 0;
  std::chrono::steady_clock::time_point read_at_;
};

// The waybill:// name in the client's certificate. Empty if there is none.
std::string CertifiedNameIn(const SSL* session);

}  // namespace waybill::http
