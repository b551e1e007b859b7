#include "broker/gateways/http/certificates.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <fstream>
#include <sstream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "rpc/wire/identity.h"
#include "rpc/wire/names.h"

namespace waybill::http {
namespace {

constexpr std::chrono::seconds kRereadAfter{1};

size_t DigestOf(const TlsOptions& files) {
  std::string all;
  for (const std::string* path : {&files.certificate, &files.key, &files.authority}) {
    std::ostringstream text;
    text << std::ifstream(*path, std::ios::binary).rdbuf();
    all += text.view();
  }
  return std::hash<std::string>()(all);
}

absl::Status FileError(const std::string& path) {
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  return absl::InvalidArgumentError(absl::StrCat(
      "cannot use ", wire::Quoted(path), " for HTTPS: ", reason == nullptr ? "it cannot be read" : reason));
}

absl::Status Configure(SSL_CTX* context, const TlsOptions& files) {
  // OpenSSL would ask the terminal for an encrypted key's password.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });
  if (SSL_CTX_use_certificate_chain_file(context, files.certificate.c_str()) != 1)
    return FileError(files.certificate);
  if (SSL_CTX_use_PrivateKey_file(context, files.key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1)
    return FileError(files.key);
  if (SSL_CTX_load_verify_file(context, files.authority.c_str()) != 1) return FileError(files.authority);
  // With this list, a browser offers only certificates of this authority.
  SSL_CTX_set_client_CA_list(context, SSL_load_client_CA_file(files.authority.c_str()));
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  // A resumed session would skip the check of a certificate that has expired since.
  SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 0);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Certificates> Certificates::Load(const TlsOptions& files, Warn warn) {
  Certificates certificates(files, std::move(warn));
  if (absl::Status read = certificates.Refresh(); !read.ok()) return read;
  return certificates;
}

absl::Status Certificates::Refresh() {
  read_at_ = std::chrono::steady_clock::now();
  const size_t digest = DigestOf(files_);
  if (std::exchange(digest_, digest) == digest && context_) return absl::OkStatus();
  std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  absl::Status status = Configure(context.get(), files_);
  if (status.ok()) context_ = std::move(context);
  return status;
}

SSL* Certificates::NewSession() {
  if (std::chrono::steady_clock::now() - read_at_ >= kRereadAfter) {
    if (const absl::Status read = Refresh(); !read.ok())
      warn_(absl::StrCat(read.message(), "; the earlier certificate stays in use"));
  }
  return SSL_new(context_.get());
}

std::string CertifiedNameIn(const SSL* session) {
  const X509* certificate = SSL_get0_peer_certificate(session);
  if (certificate == nullptr) return "";
  const std::unique_ptr<GENERAL_NAMES, void (*)(GENERAL_NAMES*)> names(
      static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)),
      GENERAL_NAMES_free);
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    const GENERAL_NAME* name = sk_GENERAL_NAME_value(names.get(), i);
    if (name->type != GEN_URI) continue;
    const ASN1_IA5STRING* uri = name->d.uniformResourceIdentifier;
    std::string text(reinterpret_cast<const char*>(ASN1_STRING_get0_data(uri)), ASN1_STRING_length(uri));
    if (text.starts_with(wire::kIdentityScheme)) return text;
  }
  return "";
}

}  // namespace waybill::http
