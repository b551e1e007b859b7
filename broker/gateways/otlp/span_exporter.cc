#include "broker/gateways/otlp/span_exporter.h"

#include <pthread.h>

#include <algorithm>
#include <iterator>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/gateways/otlp/encoding.h"

namespace waybill::otlp {
namespace {

using std::chrono::seconds;

constexpr size_t kMaxBufferedSpans = 16'384;
constexpr size_t kSpansInRequest = 1024;
// How long a span waits for others to share its request.
constexpr std::chrono::milliseconds kGatherTime{200};
// The pause doubles, so the tries of one request cover about half a minute.
constexpr int kMaxTries = 7;
constexpr std::chrono::milliseconds kFirstPause{500};
constexpr seconds kMaxRetryAfter{60};
constexpr seconds kWarningInterval{60};
constexpr seconds kTimeToStop{1};

}  // namespace

SpanExporter::SpanExporter(std::string node, metrics::SpanCounts& counts, Log log)
    : node_(std::move(node)), counts_(counts), log_(std::move(log)) {}

SpanExporter::~SpanExporter() {
  {
    const std::scoped_lock lock(mutex_);
    stop_by_ = Clock::now() + kTimeToStop;
  }
  changed_.notify_one();
  if (thread_.joinable()) thread_.join();
}

absl::Status SpanExporter::Configure(const config::Telemetry& collector) {
  const std::scoped_lock lock(mutex_);
  collector_ = collector;
  changed_.notify_one();
  if (collector.url.empty() || thread_.joinable()) return absl::OkStatus();
  try {
    thread_ = std::thread([this] { Run(); });
    return absl::OkStatus();
  } catch (const std::system_error& error) {
    return absl::ResourceExhaustedError(absl::StrCat("cannot start the thread for spans: ", error.what()));
  }
}

void SpanExporter::Add(std::vector<core::Span>&& spans) {
  const std::scoped_lock lock(mutex_);
  const size_t before = buffer_.size();
  const size_t taken = std::min(spans.size(), kMaxBufferedSpans - before);
  std::move(spans.begin(), spans.begin() + taken, std::back_inserter(buffer_));
  counts_.buffered += taken;
  counts_.overflowed += spans.size() - taken;
  if (before == 0 || (before < kSpansInRequest && buffer_.size() >= kSpansInRequest)) changed_.notify_one();
}

void SpanExporter::Run() {
  pthread_setname_np(pthread_self(), "wb-spans");
  CollectorClient client([this] { return IsOutOfTime(); });
  for (std::vector<core::Span> batch = NextBatch(); !batch.empty(); batch = NextBatch()) {
    Export(client, batch);
    counts_.buffered -= batch.size();
    if (const uint64_t overflowed = counts_.overflowed;
        std::exchange(overflow_seen_, overflowed) != overflowed)
      Warn("spans are dropped, because they come faster than the collector takes them");
  }
}

std::vector<core::Span> SpanExporter::NextBatch() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return stop_by_ || !buffer_.empty(); });
  changed_.wait_for(lock, kGatherTime, [this] { return stop_by_ || buffer_.size() >= kSpansInRequest; });
  if (stop_by_ && Clock::now() >= *stop_by_) return {};
  const auto end = buffer_.begin() + std::min(buffer_.size(), kSpansInRequest);
  std::vector<core::Span> batch(std::make_move_iterator(buffer_.begin()), std::make_move_iterator(end));
  buffer_.erase(buffer_.begin(), end);
  return batch;
}

void SpanExporter::Export(CollectorClient& client, const std::vector<core::Span>& batch) {
  for (int tries = 1;; ++tries) {
    const config::Telemetry collector = CurrentCollector();
    if (collector.url.empty()) break;
    const CollectorAnswer answer =
        client.Post(collector, EncodeRequest(collector.service_name, node_, batch));
    if (!answer.ok()) Warn(absl::StrCat("cannot export spans to ", collector.url, ": ", answer.problem));
    if (!answer.is_retryable()) return CountAnswered(answer, batch.size());
    const Clock::duration pause = std::max<Clock::duration>(kFirstPause * (1 << (tries - 1)),
                                                            std::min(answer.retry_after, kMaxRetryAfter));
    if (tries == kMaxTries || !Pause(pause, collector)) break;
  }
  counts_.undelivered += batch.size();
}

void SpanExporter::CountAnswered(const CollectorAnswer& answer, size_t spans) {
  const uint64_t refused = answer.ok() ? std::min<uint64_t>(RejectedIn(answer.body), spans) : spans;
  counts_.refused += refused;
  counts_.exported += spans - refused;
  if (!answer.ok()) return;
  if (refused > 0) return Warn(absl::StrCat("the collector has rejected ", refused, " of ", spans, " spans"));
  if (counts_.overflowed == overflow_seen_ && std::exchange(has_warned_, false))
    log_(core::Severity::kInfo, "the collector takes all spans again");
}

bool SpanExporter::Pause(Clock::duration pause, const config::Telemetry& failed) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, pause, [&] { return stop_by_ || collector_ != failed; });
  return !stop_by_;
}

config::Telemetry SpanExporter::CurrentCollector() {
  const std::scoped_lock lock(mutex_);
  return collector_;
}

bool SpanExporter::IsOutOfTime() {
  const std::scoped_lock lock(mutex_);
  return stop_by_ && Clock::now() >= *stop_by_;
}

void SpanExporter::Warn(const std::string& text) {
  if (Clock::now() < next_warning_) return;
  next_warning_ = Clock::now() + kWarningInterval;
  has_warned_ = true;
  log_(core::Severity::kWarning, text);
}

}  // namespace waybill::otlp
