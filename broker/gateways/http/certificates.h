#pragma once

#include <openssl/types.h>

#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "waybill/client_options.h"

namespace waybill::http {

// The listener's side of TLS, which follows changes of its files. For one thread.
class Certificates {
 public:
  using Warn = std::function<void(const std::string&)>;

  // `warn` hears of changed files that cannot be used; the earlier ones then stay in force.
  static absl::StatusOr<Certificates> Load(const TlsOptions& files, Warn warn);

  // For one connection, which owns it. The client need not show a certificate, but one that it shows must be
  // valid.
  SSL* NewSession();

 private:
  Certificates(TlsOptions files, Warn warn) : files_(std::move(files)), warn_(std::move(warn)) {}

  absl::Status Refresh();

  TlsOptions files_;
  Warn warn_;
  std::shared_ptr<SSL_CTX> context_;
  // Of what the files held when they were last read.
  size_t digest_ = 0;
  std::chrono::steady_clock::time_point read_at_;
};

// The waybill:// name in the client's certificate, or nothing.
std::string CertifiedNameIn(const SSL* session);

}  // namespace waybill::http
