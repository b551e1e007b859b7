#include "broker/gateways/endpoints/credentials.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "broker/config/endpoint_headers.h"
#include "broker/config/read_file.h"
#include "rpc/wire/names.h"

namespace waybill::endpoints {
namespace {

constexpr size_t kMaxPemBytes = size_t{1} << 20;

absl::StatusOr<std::string> ReadPemFile(const std::string& path) {
  absl::StatusOr<std::string> text = config::ReadFileUpTo(path, kMaxPemBytes);
  if (text.ok()) return text;
  return absl::FailedPreconditionError(
      absl::StrCat("cannot read ", wire::Quoted(path), ": ", text.status().message()));
}

// Null if the text has no such object, or only an encrypted one.
template <typename Object>
auto ParsePem(const std::string& text, Object* (*read)(BIO*, Object**, pem_password_cb*, void*),
              void (*release)(Object*)) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> input(
      BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free);
  // Without this, OpenSSL would ask at the terminal.
  pem_password_cb* const no_password = [](char*, int, int, void*) { return -1; };
  return std::unique_ptr<Object, void (*)(Object*)>(read(input.get(), nullptr, no_password, nullptr),
                                                    release);
}

absl::Status CheckKeyPair(const ClientCertificate& texts, const admin::EndpointOptions& options) {
  const auto certificate = ParsePem(texts.chain, PEM_read_bio_X509, X509_free);
  const auto key = ParsePem(texts.key, PEM_read_bio_PrivateKey, EVP_PKEY_free);
  const bool match = certificate && key && X509_check_private_key(certificate.get(), key.get()) == 1;
  // libcurl uses OpenSSL on this thread too, and would take these errors for its own.
  ERR_clear_error();
  if (match) return absl::OkStatus();
  if (!certificate)
    return absl::FailedPreconditionError(wire::Quoted(options.certificate()) + " holds no PEM certificate");
  return absl::FailedPreconditionError(wire::Quoted(options.key()) +
                                       (key ? " is not the key of " + wire::Quoted(options.certificate())
                                            : std::string(" holds no PEM private key without a password")));
}

}  // namespace

absl::StatusOr<SecretHeaders> SecretHeaders::Read(const admin::EndpointOptions& options) {
  SecretHeaders all;
  for (const admin::EndpointOptions::Header& header : options.headers()) {
    absl::StatusOr<std::string> secret = config::SecretOf(header);
    if (!secret.ok()) return secret.status();
    all.headers_.emplace_back(header.name(), header.prefix() + *secret);
    all.secrets_.push_back(*std::move(secret));
  }
  return all;
}

void SecretHeaders::AddTo(HeaderList& headers) const {
  for (const auto& [name, value] : headers_) SetHeader(headers, name, value);
}

std::string SecretHeaders::Redact(absl::string_view text) const {
  std::vector<std::pair<absl::string_view, absl::string_view>> replacements;
  replacements.reserve(secrets_.size());
  for (const std::string& secret : secrets_) replacements.emplace_back(secret, "***");
  return absl::StrReplaceAll(text, replacements);
}

void SecretHeaders::DropSecrets(google::protobuf::RepeatedPtrField<wire::Header>& entries) const {
  const auto has_secret = [this](const wire::Header& entry) {
    return std::ranges::any_of(
        secrets_, [&](const std::string& secret) { return absl::StrContains(entry.value(), secret); });
  };
  entries.erase(std::remove_if(entries.begin(), entries.end(), has_secret), entries.end());
}

void SecretHeaders::Redact(wire::Outcome& outcome) const {
  if (secrets_.empty()) return;
  if (outcome.has_error()) {
    outcome.mutable_error()->set_message(Redact(outcome.error().message()));
    DropSecrets(*outcome.mutable_error()->mutable_details());
  }
  if (outcome.has_metadata()) {
    DropSecrets(*outcome.mutable_metadata()->mutable_headers());
    DropSecrets(*outcome.mutable_metadata()->mutable_trailers());
  }
}

void SecretHeaders::Redact(wire::StreamPart& part) const {
  if (part.has_metadata()) DropSecrets(*part.mutable_metadata()->mutable_headers());
}

absl::StatusOr<ClientCertificate> ClientCertificate::Read(const admin::EndpointOptions& options) {
  if (options.certificate().empty()) return ClientCertificate();
  absl::StatusOr<std::string> chain_text = ReadPemFile(options.certificate());
  if (!chain_text.ok()) return chain_text.status();
  absl::StatusOr<std::string> key_text = ReadPemFile(options.key());
  if (!key_text.ok()) return key_text.status();
  ClientCertificate texts{.chain = *std::move(chain_text), .key = *std::move(key_text)};
  if (absl::Status usable = CheckKeyPair(texts, options); !usable.ok()) return usable;
  return texts;
}

absl::Status CheckCredentials(const admin::EndpointOptions& options) {
  absl::Status status = SecretHeaders::Read(options).status();
  status.Update(ClientCertificate::Read(options).status());
  return status;
}

}  // namespace waybill::endpoints
