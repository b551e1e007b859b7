// OpenSSL's objects, and their files.
#pragma once

#include <openssl/types.h>

#include <filesystem>
#include <memory>
#include <set>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace waybill::certificates {

using Key = std::shared_ptr<EVP_PKEY>;
using Certificate = std::shared_ptr<X509>;

absl::StatusOr<Key> ReadKey(const std::filesystem::path& path);
// Returns the file's first certificate.
absl::StatusOr<Certificate> ReadCertificate(const std::filesystem::path& path);

// Such as "DNS:localhost", "IP:127.0.0.1" and "URI:waybill://node/hub".
std::set<std::string> AlternativeNames(const Certificate& certificate);

// Each replaces the file in one step, since a broker may be reading it. Only the owner can read a secret.
absl::Status WriteKey(const std::filesystem::path& path, const Key& key);
absl::Status WriteCertificate(const std::filesystem::path& path, const Certificate& certificate);
absl::Status WriteSecret(const std::filesystem::path& path, std::string_view text);

// Writes a random secret of 64 hexadecimal digits and a newline, unless the file exists.
absl::Status CreateSecret(const std::filesystem::path& path);

}  // namespace waybill::certificates
