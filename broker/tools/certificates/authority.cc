#include "broker/tools/certificates/authority.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "rpc/wire/identity.h"
#include "rpc/wire/names.h"

namespace waybill::certificates {
namespace {

namespace fs = std::filesystem;

constexpr absl::Duration kAuthorityValidity = absl::Hours(24 * 365 * 30);
// A certificate is valid from a day ago, in case a peer's clock is behind.
constexpr absl::Duration kBackdating = absl::Hours(24);
constexpr int kSerialBits = 127;

absl::Status OpenSslError() {
  return absl::InternalError(
      absl::StrCat("OpenSSL has failed: ", ERR_error_string(ERR_get_error(), nullptr)));
}

bool Exists(const fs::path& path) {
  std::error_code unreadable;
  return fs::exists(path, unreadable) || unreadable;
}

absl::StatusOr<Key> ReadOrCreateKey(const fs::path& path) {
  if (Exists(path)) return ReadKey(path);
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  if (error)
    return absl::ErrnoToStatus(error.value(), "cannot make " + wire::Quoted(path.parent_path().native()));
  Key key(EVP_EC_gen("P-256"), EVP_PKEY_free);
  if (!key) return OpenSslError();
  if (absl::Status written = WriteKey(path, key); !written.ok()) return written;
  return key;
}

bool SetBasicFields(X509* certificate, const std::string& name, const Key& key, absl::Duration validity) {
  const std::unique_ptr<BIGNUM, void (*)(BIGNUM*)> serial(BN_new(), BN_free);
  const auto* text = reinterpret_cast<const unsigned char*>(name.c_str());
  return X509_set_version(certificate, X509_VERSION_3) == 1 &&
         BN_rand(serial.get(), kSerialBits, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1 &&
         BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(certificate)) != nullptr &&
         X509_gmtime_adj(X509_getm_notBefore(certificate), -absl::ToInt64Seconds(kBackdating)) != nullptr &&
         X509_gmtime_adj(X509_getm_notAfter(certificate), absl::ToInt64Seconds(validity)) != nullptr &&
         X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC, text, -1, -1,
                                    0) == 1 &&
         X509_set_pubkey(certificate, key.get()) == 1;
}

bool AddExtension(X509* certificate, X509* issuer, const std::string& name, const std::string& value) {
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  const std::unique_ptr<X509_EXTENSION, void (*)(X509_EXTENSION*)> extension(
      X509V3_EXT_nconf(nullptr, &context, name.c_str(), value.c_str()), X509_EXTENSION_free);
  return extension && X509_add_ext(certificate, extension.get(), -1) == 1;
}

std::string AlternativeName(const std::string& host) {
  if (host.starts_with('[')) return "IP:" + host.substr(1, host.size() - 2);
  return (std::ranges::any_of(host, absl::ascii_isalpha) ? "DNS:" : "IP:") + host;
}

}  // namespace

absl::StatusOr<Authority> Authority::Open(const fs::path& folder) {
  Authority authority(folder);
  if (!Exists(authority.certificate_path())) {
    const Extensions extensions{{"basicConstraints", "critical,CA:TRUE,pathlen:0"},
                                {"keyUsage", "critical,keyCertSign,cRLSign"}};
    if (absl::Status made = authority.Issue(folder / "ca", extensions, kAuthorityValidity); !made.ok())
      return made;
  }
  absl::StatusOr<Key> key = ReadKey(folder / "ca.key");
  if (!key.ok()) return key.status();
  absl::StatusOr<Certificate> certificate = ReadCertificate(authority.certificate_path());
  if (!certificate.ok()) return certificate.status();
  if (X509_check_private_key(certificate->get(), key->get()) != 1)
    return absl::InvalidArgumentError("ca.key in " + wire::Quoted(folder.native()) +
                                      " is not the key of ca.pem");
  authority.key_ = *std::move(key);
  authority.certificate_ = *std::move(certificate);
  return authority;
}

absl::Status Authority::Issue(const fs::path& stem, const Extensions& extensions,
                              absl::Duration validity) const {
  const absl::StatusOr<Key> key = ReadOrCreateKey(stem.native() + ".key");
  if (!key.ok()) return key.status();
  const Certificate certificate(X509_new(), X509_free);
  X509* const issuer = certificate_ ? certificate_.get() : certificate.get();
  bool good = SetBasicFields(certificate.get(), certificate_ ? stem.filename().native() : "Waybill authority",
                             *key, validity) &&
              X509_set_issuer_name(certificate.get(), X509_get_subject_name(issuer)) == 1 &&
              AddExtension(certificate.get(), issuer, "subjectKeyIdentifier", "hash") &&
              AddExtension(certificate.get(), issuer, "authorityKeyIdentifier", "keyid:always");
  for (const auto& [name, value] : extensions)
    good = good && AddExtension(certificate.get(), issuer, name, value);
  if (!good || X509_sign(certificate.get(), (key_ ? key_ : *key).get(), EVP_sha256()) == 0)
    return OpenSslError();
  return WriteCertificate(stem.native() + ".pem", certificate);
}

absl::Status Authority::IssueNode(const std::string& name, std::vector<std::string> hosts,
                                  absl::Duration validity) const {
  hosts.insert(hosts.end(), {"localhost", "127.0.0.1", "[::1]"});
  std::set<std::string> names{"URI:" + wire::NodeIdentity(name)};
  for (const std::string& host : hosts) names.insert(AlternativeName(host));
  if (const auto earlier = ReadCertificate(NodeStem(name).native() + ".pem"); earlier.ok())
    names.merge(AlternativeNames(*earlier));
  return Issue(NodeStem(name),
               {{"basicConstraints", "critical,CA:FALSE"},
                {"keyUsage", "critical,digitalSignature"},
                {"extendedKeyUsage", "serverAuth,clientAuth"},
                {"subjectAltName", absl::StrJoin(names, ",")}},
               validity);
}

absl::Status Authority::IssueAccount(const std::string& name, absl::Duration validity) const {
  absl::Status issued = Issue(AccountStem(name),
                              {{"basicConstraints", "critical,CA:FALSE"},
                               {"keyUsage", "critical,digitalSignature"},
                               {"extendedKeyUsage", "clientAuth"},
                               {"subjectAltName", "URI:" + wire::AccountIdentity(name)}},
                              validity);
  return issued.ok() ? CreateSecret(AccountStem(name).native() + ".token") : issued;
}

}  // namespace waybill::certificates
