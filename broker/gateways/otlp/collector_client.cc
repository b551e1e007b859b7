#include "broker/gateways/otlp/collector_client.h"

#include <curl/curl.h>

#include <array>
#include <utility>

namespace waybill::otlp {
namespace {

constexpr long kRequestTimeoutMs = 10'000;
constexpr size_t kMaxAnswerBytes = size_t{64} << 10;

CURL* NewCurlHandle() {
  [[maybe_unused]] static const CURLcode once = curl_global_init(CURL_GLOBAL_DEFAULT);
  return curl_easy_init();
}

size_t KeepAnswer(char* data, size_t /*one*/, size_t size, void* answer) {
  std::string& body = *static_cast<std::string*>(answer);
  if (body.size() < kMaxAnswerBytes) body.append(data, size);
  return size;
}

int AskWhetherToGiveUp(void* gives_up, curl_off_t /*download_total*/, curl_off_t /*downloaded*/,
                       curl_off_t /*upload_total*/, curl_off_t /*uploaded*/) {
  return (*static_cast<std::function<bool()>*>(gives_up))() ? 1 : 0;
}

std::unique_ptr<curl_slist, void (*)(curl_slist*)> HeadersFor(const config::Telemetry& collector) {
  curl_slist* lines = curl_slist_append(nullptr, "Content-Type: application/x-protobuf");
  curl_slist_append(lines, "Expect:");
  if (!collector.credential_header.empty()) curl_slist_append(lines, collector.credential_header.c_str());
  return {lines, curl_slist_free_all};
}

void SetConnectionOptions(CURL* curl, const config::Telemetry& collector) {
  curl_easy_setopt(curl, CURLOPT_URL, collector.url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROXY, "");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, kRequestTimeoutMs);
  // Otherwise giving up waits for a DNS lookup that hangs.
  curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "waybill/" WAYBILL_VERSION);
  if (collector.authority.empty()) return;
  curl_easy_setopt(curl, CURLOPT_CAPATH, nullptr);
  curl_easy_setopt(curl, CURLOPT_CAINFO, collector.authority.c_str());
}

}  // namespace

CollectorClient::CollectorClient(std::function<bool()> gives_up)
    : gives_up_(std::move(gives_up)), curl_(NewCurlHandle(), curl_easy_cleanup) {}

CollectorAnswer CollectorClient::Post(const config::Telemetry& collector, const std::string& body) {
  CURL* curl = curl_.get();
  if (curl == nullptr) return {.problem = "libcurl could not start"};
  CollectorAnswer answer;
  std::array<char, CURL_ERROR_SIZE> error{};
  const auto headers = HeadersFor(collector);
  SetConnectionOptions(curl, collector);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, error.data());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
  curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.data());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, KeepAnswer);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &answer.body);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, AskWhetherToGiveUp);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &gives_up_);

  if (const CURLcode done = curl_easy_perform(curl); done != CURLE_OK) {
    answer.problem = error[0] == '\0' ? curl_easy_strerror(done) : error.data();
  } else {
    curl_off_t retry_after = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &answer.status);
    curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &retry_after);
    answer.retry_after = std::chrono::seconds(retry_after);
    answer.problem = "it answered with HTTP status " + std::to_string(answer.status);
  }
  // This forgets the pointers to locals, and keeps the connection.
  curl_easy_reset(curl);
  return answer;
}

}  // namespace waybill::otlp
