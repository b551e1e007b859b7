#include "broker/gateways/endpoints/signature.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <algorithm>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace waybill::endpoints {
namespace {

constexpr const char* kSecretPrefix = "whsec_";

absl::StatusOr<std::string> HmacSha256(const std::string& key, const std::string& text) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  if (HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
           reinterpret_cast<const unsigned char*>(text.data()), text.size(),
           reinterpret_cast<unsigned char*>(digest.data()), nullptr) == nullptr) {
    return absl::InternalError("OpenSSL cannot compute HMAC-SHA256");
  }
  return digest;
}

}  // namespace

absl::StatusOr<SigningKeys> SigningKeysIn(const std::string& secret) {
  if (!secret.starts_with(kSecretPrefix)) return SigningKeys{.keys = {secret}, .is_raw = true};
  std::vector<std::string> keys;
  for (absl::string_view word : absl::StrSplit(secret, ' ', absl::SkipEmpty())) {
    std::string& key = keys.emplace_back();
    if (!absl::ConsumePrefix(&word, kSecretPrefix) || !absl::Base64Unescape(word, &key) || key.empty())
      return absl::InvalidArgumentError("in the signing secret, each word must be whsec_ and then base64");
  }
  return SigningKeys{.keys = std::move(keys)};
}

absl::StatusOr<HeaderList> Sign(const std::vector<std::string>& keys, std::string id, absl::Time now,
                                const std::string& body) {
  // Full stops separate the parts of the signed text.
  std::ranges::replace(id, '.', '_');
  std::string timestamp = absl::StrCat(absl::ToUnixSeconds(now));
  const std::string text = absl::StrCat(id, ".", timestamp, ".", body);
  std::string signatures;
  for (const std::string& key : keys) {
    const absl::StatusOr<std::string> digest = HmacSha256(key, text);
    if (!digest.ok()) return digest.status();
    absl::StrAppend(&signatures, signatures.empty() ? "" : " ", "v1,", absl::Base64Escape(*digest));
  }
  return HeaderList{{"webhook-id", std::move(id)},
                    {"webhook-timestamp", std::move(timestamp)},
                    {"webhook-signature", std::move(signatures)}};
}

}  // namespace waybill::endpoints
