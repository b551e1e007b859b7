#include "broker/gateways/endpoints/http_client.h"

#include <curl/curl.h>

#include <algorithm>
#include <mutex>
#include <new>
#include <utility>

#include "absl/strings/str_cat.h"

namespace waybill::endpoints {
namespace {

using HeaderLines = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;

// What libcurl's callbacks work on.
struct Transfer {
  HttpExchange exchange{};
  size_t max_body_bytes = 0;
  bool refused_repeat = false;
};

CURL* NewHandle() {
  static std::once_flag once;
  std::call_once(once, [] { curl_global_init(CURL_GLOBAL_DEFAULT); });
  CURL* curl = curl_easy_init();
  if (curl == nullptr) throw std::bad_alloc();
  return curl;
}

HeaderLines LinesOf(const HeaderList& headers) {
  HeaderLines lines(nullptr, curl_slist_free_all);
  const auto add = [&](const std::string& line) {
    curl_slist* first = curl_slist_append(lines.get(), line.c_str());
    if (first == nullptr) throw std::bad_alloc();
    if (!lines) lines.reset(first);
  };
  // To libcurl, "NAME:" means "leave it out", and "NAME;" an empty value.
  add("Expect:");
  for (const auto& [name, value] : headers) add(absl::StrCat(name, value.empty() ? ";" : ": ", value));
  return lines;
}

// To libcurl, zero means "for ever".
long Milliseconds(absl::Duration span) { return std::max<long>(1, absl::ToInt64Milliseconds(span)); }

int OnProgress(void* give_up, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  return (*static_cast<const GiveUp*>(give_up))() ? 1 : 0;
}

// When a kept connection ends without an answer, libcurl sends the request again on a new one. But the server
// may have acted on the first.
int OnConnected(void* user, char*, char*, int, int) {
  Transfer& transfer = *static_cast<Transfer*>(user);
  transfer.refused_repeat = std::exchange(transfer.exchange.sent, true);
  return transfer.refused_repeat ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

size_t OnBody(char* data, size_t /*one*/, size_t size, void* user) {
  Transfer& transfer = *static_cast<Transfer*>(user);
  HttpExchange& exchange = transfer.exchange;
  const size_t taken = std::min(size, transfer.max_body_bytes - exchange.body.size());
  exchange.body.append(data, taken);
  exchange.body_too_long = taken < size;
  return taken;
}

}  // namespace

HttpClient::HttpClient(std::string url, std::string authority)
    : url_(std::move(url)), authority_(std::move(authority)), curl_(NewHandle(), curl_easy_cleanup) {
  static_assert(sizeof error_ >= CURL_ERROR_SIZE);
}

absl::Status HttpClient::Connect(const GiveUp& give_up) {
  Prepare(kConnectTimeout, give_up);
  curl_easy_setopt(curl_.get(), CURLOPT_CONNECT_ONLY, 1L);
  return Perform();
}

HttpExchange HttpClient::Post(const Errand& errand, const HeaderList& headers) {
  Transfer transfer{.max_body_bytes = errand.max_reply_bytes};
  const HeaderLines lines = LinesOf(headers);
  const std::string& body = errand.message.payload();
  CURL* curl = curl_.get();
  Prepare(errand.timeout, errand.give_up);
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, lines.get());
  curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
  curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.data());
  curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, OnConnected);
  curl_easy_setopt(curl, CURLOPT_PREREQDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, OnBody);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);

  HttpExchange& exchange = transfer.exchange;
  exchange.broken = Perform();
  if (transfer.refused_repeat) exchange.broken = absl::UnavailableError("it closed the connection");
  long status = 0;
  curl_off_t retry_after = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &retry_after);
  exchange.status = static_cast<int>(status);
  exchange.retry_after = absl::Seconds(retry_after);
  return std::move(exchange);
}

void HttpClient::Prepare(absl::Duration timeout, const GiveUp& give_up) {
  CURL* curl = curl_.get();
  curl_easy_setopt(curl, CURLOPT_URL, url_.c_str());
  curl_easy_setopt(curl, CURLOPT_PROXY, "");
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "waybill/" WAYBILL_VERSION);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, error_.data());
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, Milliseconds(timeout));
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, Milliseconds(std::min(timeout, kConnectTimeout)));
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, OnProgress);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &give_up);
  if (authority_.empty()) return;
  curl_easy_setopt(curl, CURLOPT_CAINFO, authority_.c_str());
  curl_easy_setopt(curl, CURLOPT_CAPATH, nullptr);
}

absl::Status HttpClient::Perform() {
  const CURLcode code = curl_easy_perform(curl_.get());
  // The handle outlives what these point to.
  curl_easy_setopt(curl_.get(), CURLOPT_NOPROGRESS, 1L);
  curl_easy_setopt(curl_.get(), CURLOPT_HTTPHEADER, nullptr);
  if (code == CURLE_OK) return absl::OkStatus();
  const char* why = error_[0] == '\0' ? curl_easy_strerror(code) : error_.data();
  return code == CURLE_OPERATION_TIMEDOUT ? absl::DeadlineExceededError(why) : absl::UnavailableError(why);
}

}  // namespace waybill::endpoints
