#include "broker/gateways/endpoints/http_transfer.h"

#include <arpa/inet.h>
#include <curl/curl.h>

#include <algorithm>
#include <new>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "broker/gateways/endpoints/endpoint_client.h"

namespace waybill::endpoints {
namespace {

constexpr long kSystemCertificatesMaxAgeSeconds = 60;
constexpr absl::Duration kMinRefusalWait = absl::Milliseconds(200);

// To libcurl, zero means "for ever".
long CurlMilliseconds(absl::Duration span) { return std::max<long>(1, absl::ToInt64Milliseconds(span)); }

std::string PartOf(CURLU* url, CURLUPart part) {
  char* text = nullptr;
  if (curl_url_get(url, part, &text, CURLU_DEFAULT_PORT) != CURLUE_OK) return "";
  const std::unique_ptr<char, decltype(&curl_free)> owner(text, curl_free);
  return text;
}

// libcurl itself knows addresses, and that localhost and the names under it mean loopback.
bool NeedsLookup(const std::string& host) {
  in_addr address{};
  return !host.starts_with('[') && inet_pton(AF_INET, host.c_str(), &address) != 1 &&
         !absl::EndsWithIgnoreCase("." + host, ".localhost");
}

// In TLS 1.3 this arrives after the request has left, though the server has not read it.
bool SaysCertificateRefused(absl::string_view error) {
  return absl::StrContains(error, " alert ") &&
         (absl::StrContains(error, "certificate") || absl::StrContains(error, "unknown ca"));
}

}  // namespace

HttpTransfer::HttpTransfer(HttpRequest request)
    : request_(std::move(request)), handle_(curl_easy_init(), curl_easy_cleanup) {
  static_assert(sizeof error_text_ >= CURL_ERROR_SIZE);
  if (!handle_) throw std::bad_alloc();
  ParseUrl();
}

// A URL that does not parse fails later, with libcurl's message.
void HttpTransfer::ParseUrl() {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> url(curl_url(), curl_url_cleanup);
  if (curl_url_set(url.get(), CURLUPART_URL, request_.url.c_str(), 0) != CURLUE_OK) return;
  if (std::string host = PartOf(url.get(), CURLUPART_HOST); NeedsLookup(host)) host_name_ = std::move(host);
  port_ = PartOf(url.get(), CURLUPART_PORT);
}

absl::Duration HttpTransfer::ConnectTimeLeft() const {
  return std::min(request_.timeout, kConnectTimeout) - TimeSince(started_);
}

void* HttpTransfer::Prepare(const std::vector<std::string>& addresses) {
  CURL* curl = handle();
  curl_easy_setopt(curl, CURLOPT_URL, request_.url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROXY, "");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, error_text_.data());
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, CurlMilliseconds(request_.timeout - TimeSince(started_)));
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, CurlMilliseconds(ConnectTimeLeft()));
  if (!host_name_.empty()) {
    address_lines_ = ToStringList({absl::StrCat(host_name_, ":", port_, ":", absl::StrJoin(addresses, ","))});
    curl_easy_setopt(curl, CURLOPT_RESOLVE, address_lines_.get());
  }
  SetTlsOptions();
  if (request_.connect_only) {
    curl_easy_setopt(curl, CURLOPT_CONNECT_ONLY, 1L);
  } else {
    SetPostOptions();
  }
  return curl;
}

// Parsing the system's certificates takes long and a megabyte, so connections must share them. libcurl caches
// one file of certificates, and only if no folder of them is set.
void HttpTransfer::SetTlsOptions() {
  const bool trusts_system = request_.authority.empty();
  curl_easy_setopt(handle(), CURLOPT_CAPATH, nullptr);
  curl_easy_setopt(handle(), CURLOPT_CA_CACHE_TIMEOUT, trusts_system ? kSystemCertificatesMaxAgeSeconds : 0L);
  if (!trusts_system) curl_easy_setopt(handle(), CURLOPT_CAINFO, request_.authority.c_str());
  if (request_.certificate.empty()) return;
  curl_easy_setopt(handle(), CURLOPT_SSLCERT, request_.certificate.c_str());
  curl_easy_setopt(handle(), CURLOPT_SSLKEY, request_.key.c_str());
  // Without this, OpenSSL would ask for the password of an encrypted key at the terminal.
  curl_easy_setopt(handle(), CURLOPT_KEYPASSWD, "");
}

void HttpTransfer::SetPostOptions() {
  // To libcurl, "NAME:" means "leave it out", and "NAME;" an empty value.
  std::vector<std::string> lines{"Expect:"};
  for (const auto& [name, value] : request_.headers)
    lines.push_back(absl::StrCat(name, value.empty() ? ";" : ": ", value));
  header_lines_ = ToStringList(lines);

  CURL* curl = handle();
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "waybill/" WAYBILL_VERSION);
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, header_lines_.get());
  curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request_.body.size()));
  curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request_.body.data());
  curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, OnConnected);
  curl_easy_setopt(curl, CURLOPT_PREREQDATA, this);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, OnBody);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, this);
}

absl::Status HttpTransfer::StatusOf(int code) const {
  if (code == CURLE_OK) return absl::OkStatus();
  if (refused_repeat_) return absl::UnavailableError("it closed the connection");
  const char* why =
      error_text_[0] == '\0' ? curl_easy_strerror(static_cast<CURLcode>(code)) : error_text_.data();
  return code == CURLE_OPERATION_TIMEDOUT ? absl::DeadlineExceededError(why) : absl::UnavailableError(why);
}

// The refusal takes one round trip, and the handshake has taken at least two.
absl::Duration HttpTransfer::TimeToAwaitRefusal() const {
  if (!request_.connect_only || request_.certificate.empty()) return absl::ZeroDuration();
  return kMinRefusalWait + TimeSince(started_);
}

absl::Status HttpTransfer::CheckNotRefused() const {
  char byte = 0;
  size_t count = 0;
  const CURLcode code = curl_easy_recv(handle(), &byte, 1, &count);
  if (code == CURLE_AGAIN || count > 0) return absl::OkStatus();
  return absl::UnavailableError(
      absl::StrCat("it closes the connection after it has seen the client certificate",
                   code == CURLE_OK ? "" : ": ", StatusOf(code).message()));
}

HttpResult HttpTransfer::TakeResult(absl::Status error) {
  long status = 0;
  curl_off_t retry_after = 0;
  curl_easy_getinfo(handle(), CURLINFO_RESPONSE_CODE, &status);
  curl_easy_getinfo(handle(), CURLINFO_RETRY_AFTER, &retry_after);
  if (status == 0 && SaysCertificateRefused(error.message())) result_.sent = false;
  result_.error = std::move(error);
  result_.status = static_cast<int>(status);
  result_.retry_after = absl::Seconds(retry_after);
  return std::move(result_);
}

HttpTransfer::StringList HttpTransfer::ToStringList(const std::vector<std::string>& lines) {
  StringList list(nullptr, curl_slist_free_all);
  for (const std::string& line : lines) {
    curl_slist* first = curl_slist_append(list.get(), line.c_str());
    if (first == nullptr) throw std::bad_alloc();
    if (!list) list.reset(first);
  }
  return list;
}

// When a kept connection ends without an answer, libcurl sends the request again on a new one. This refuses
// that, since the server may have acted on the first.
int HttpTransfer::OnConnected(void* self, char*, char*, int, int) {
  HttpTransfer& transfer = *static_cast<HttpTransfer*>(self);
  transfer.refused_repeat_ = std::exchange(transfer.result_.sent, true);
  return transfer.refused_repeat_ ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

size_t HttpTransfer::OnBody(char* data, size_t, size_t size, void* self) {
  HttpTransfer& transfer = *static_cast<HttpTransfer*>(self);
  HttpResult& result = transfer.result_;
  const size_t taken = std::min(size, transfer.request_.max_response_bytes - result.body.size());
  result.body.append(data, taken);
  result.body_too_long = taken < size;
  return taken;
}

}  // namespace waybill::endpoints
