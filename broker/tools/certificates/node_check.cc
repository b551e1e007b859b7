#include "broker/tools/certificates/node_check.h"

#include <openssl/x509.h>

#include "absl/strings/str_cat.h"
#include "broker/tools/certificates/pem.h"
#include "rpc/wire/identity.h"
#include "rpc/wire/names.h"

namespace waybill::certificates {
namespace {

absl::Status CheckChain(const TlsOptions& tls, const Certificate& certificate) {
  const std::unique_ptr<X509_STORE, void (*)(X509_STORE*)> trusted(X509_STORE_new(), X509_STORE_free);
  const std::unique_ptr<X509_STORE, void (*)(X509_STORE*)> own(X509_STORE_new(), X509_STORE_free);
  X509_STORE_load_file(trusted.get(), tls.authority.c_str());
  // The certificate's file may go on with intermediate authorities.
  X509_STORE_load_file(own.get(), tls.certificate.c_str());
  const std::shared_ptr<STACK_OF(X509)> chain(X509_STORE_get1_all_certs(own.get()),
                                              [](STACK_OF(X509) * all) { sk_X509_pop_free(all, X509_free); });
  const std::unique_ptr<X509_STORE_CTX, void (*)(X509_STORE_CTX*)> check(X509_STORE_CTX_new(),
                                                                         X509_STORE_CTX_free);
  if (X509_STORE_CTX_init(check.get(), trusted.get(), certificate.get(), chain.get()) == 1 &&
      X509_verify_cert(check.get()) == 1) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat(
      wire::Quoted(tls.certificate), " is not valid under the authority ", wire::Quoted(tls.authority), ": ",
      X509_verify_cert_error_string(X509_STORE_CTX_get_error(check.get()))));
}

}  // namespace

absl::Status CheckNodeFiles(const TlsOptions& tls, const std::string& node) {
  const absl::StatusOr<Certificate> certificate = ReadCertificate(tls.certificate);
  const absl::StatusOr<Key> key = ReadKey(tls.key);
  absl::Status read = certificate.status();
  read.Update(key.status());
  read.Update(ReadCertificate(tls.authority).status());
  if (!read.ok()) return read;
  if (X509_check_private_key(certificate->get(), key->get()) != 1)
    return absl::InvalidArgumentError(wire::Quoted(tls.key) + " is not the key of " +
                                      wire::Quoted(tls.certificate));
  if (!AlternativeNames(*certificate).contains("URI:" + wire::NodeIdentity(node))) {
    return absl::InvalidArgumentError(absl::StrCat(wire::Quoted(tls.certificate), " is not for node \"", node,
                                                   "\": its alternative names lack ",
                                                   wire::NodeIdentity(node)));
  }
  return CheckChain(tls, *certificate);
}

}  // namespace waybill::certificates
