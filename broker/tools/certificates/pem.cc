#include "broker/tools/certificates/pem.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>

#include "absl/functional/function_ref.h"
#include "absl/strings/escaping.h"
#include "rpc/wire/names.h"

namespace waybill::certificates {
namespace {

using File = std::unique_ptr<FILE, int (*)(FILE*)>;

constexpr off_t kMaxPemBytes = off_t{4} << 20;
constexpr mode_t kPrivate = 0600;
constexpr mode_t kPublic = 0644;

// Without this, OpenSSL would ask the terminal for the password of an encrypted key.
int NoPassword(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

// Refuses a pipe or a device, which could block for ever, and which TLS could not read a second time.
absl::Status CheckPemFile(const std::filesystem::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0)
    return absl::ErrnoToStatus(errno, "cannot read " + wire::Quoted(path.native()));
  if (S_ISREG(status.st_mode) && status.st_size <= kMaxPemBytes) return absl::OkStatus();
  return absl::InvalidArgumentError(wire::Quoted(path.native()) + " must be a regular file of at most 4 MiB");
}

template <typename T>
absl::StatusOr<std::shared_ptr<T>> ReadPem(const std::filesystem::path& path, const char* what,
                                           T* (*read)(FILE*, T**, pem_password_cb*, void*),
                                           void (*free)(T*)) {
  if (absl::Status readable = CheckPemFile(path); !readable.ok()) return readable;
  const File file(std::fopen(path.c_str(), "re"), std::fclose);
  if (!file) return absl::ErrnoToStatus(errno, "cannot read " + wire::Quoted(path.native()));
  if (T* value = read(file.get(), nullptr, NoPassword, nullptr)) return std::shared_ptr<T>(value, free);
  return absl::InvalidArgumentError(wire::Quoted(path.native()) + " holds no " + what + " in PEM form");
}

absl::Status WriteAtomically(const std::filesystem::path& path, mode_t mode,
                             absl::FunctionRef<bool(FILE*)> write) {
  const std::string temporary = path.native() + ".new";
  unlink(temporary.c_str());
  const int descriptor = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  const File file(descriptor < 0 ? nullptr : fdopen(descriptor, "w"), std::fclose);
  if (file && write(file.get()) && std::fflush(file.get()) == 0 && fsync(descriptor) == 0 &&
      std::rename(temporary.c_str(), path.c_str()) == 0) {
    return absl::OkStatus();
  }
  return absl::ErrnoToStatus(errno, "cannot write " + wire::Quoted(path.native()));
}

}  // namespace

absl::StatusOr<Key> ReadKey(const std::filesystem::path& path) {
  return ReadPem(path, "unencrypted private key", PEM_read_PrivateKey, EVP_PKEY_free);
}

absl::StatusOr<Certificate> ReadCertificate(const std::filesystem::path& path) {
  return ReadPem(path, "certificate", PEM_read_X509, X509_free);
}

std::set<std::string> AlternativeNames(const Certificate& certificate) {
  const std::unique_ptr<GENERAL_NAMES, void (*)(GENERAL_NAMES*)> all(
      static_cast<GENERAL_NAMES*>(
          X509_get_ext_d2i(certificate.get(), NID_subject_alt_name, nullptr, nullptr)),
      GENERAL_NAMES_free);
  std::set<std::string> names;
  for (int i = 0; i < sk_GENERAL_NAME_num(all.get()); ++i) {
    const GENERAL_NAME& name = *sk_GENERAL_NAME_value(all.get(), i);
    if (name.type == GEN_DNS || name.type == GEN_URI) {
      const std::string text(name.d.ia5->data, name.d.ia5->data + name.d.ia5->length);
      names.insert((name.type == GEN_DNS ? "DNS:" : "URI:") + text);
    } else if (name.type == GEN_IPADD &&
               (name.d.ip->length == sizeof(in_addr) || name.d.ip->length == sizeof(in6_addr))) {
      std::array<char, INET6_ADDRSTRLEN> text{};
      inet_ntop(name.d.ip->length == sizeof(in_addr) ? AF_INET : AF_INET6, name.d.ip->data, text.data(),
                text.size());
      names.insert(std::string("IP:") + text.data());
    }
  }
  return names;
}

absl::Status WriteKey(const std::filesystem::path& path, const Key& key) {
  return WriteAtomically(path, kPrivate, [&](FILE* file) {
    return PEM_write_PrivateKey(file, key.get(), nullptr, nullptr, 0, nullptr, nullptr) == 1;
  });
}

absl::Status WriteCertificate(const std::filesystem::path& path, const Certificate& certificate) {
  return WriteAtomically(path, kPublic,
                         [&](FILE* file) { return PEM_write_X509(file, certificate.get()) == 1; });
}

absl::Status WriteSecret(const std::filesystem::path& path, std::string_view text) {
  return WriteAtomically(path, kPrivate, [&](FILE* file) {
    return std::fwrite(text.data(), 1, text.size(), file) == text.size();
  });
}

absl::Status CreateSecret(const std::filesystem::path& path) {
  constexpr int kSecretBytes = 32;
  std::error_code unreadable;
  if (std::filesystem::exists(path, unreadable) || unreadable) return absl::OkStatus();
  std::string random(kSecretBytes, '\0');
  if (RAND_bytes(reinterpret_cast<unsigned char*>(random.data()), kSecretBytes) != 1)
    return absl::InternalError("OpenSSL has no random numbers");
  return WriteSecret(path, absl::BytesToHexString(random) + "\n");
}

}  // namespace waybill::certificates
