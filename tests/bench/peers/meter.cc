#include <algorithm>
#include <cstring>
#include <random>

#include "absl/strings/str_format.h"
#include "tests/bench/peers/peer.h"

namespace waybill::peers {
namespace {

constexpr size_t kNoiseBytes = size_t{16} << 20;

}  // namespace

Meter::Meter(const Workload& workload)
    : workload_(workload), noise_(kNoiseBytes, 0), starts_(workload.calls), latencies_(workload.calls) {
  std::ranges::generate(noise_, [random = std::mt19937()]() mutable { return static_cast<char>(random()); });
}

std::string_view Meter::Start() {
  payload_.assign(noise_, started_ * kPayloadBytes % kNoiseBytes, kPayloadBytes);
  std::memcpy(payload_.data(), &started_, sizeof started_);
  starts_[started_++] = Clock::now();
  return payload_;
}

void Meter::Finish(int64_t call) {
  Require(call >= 0 && call < started_ && latencies_[call] == Clock::duration(), "an OK fits no open call");
  latencies_[call] = Clock::now() - starts_[call];
  ++finished_;
}

int64_t Meter::NumberIn(std::string_view payload) {
  int64_t number = 0;
  Require(payload.size() >= sizeof number, "a payload is too short");
  std::memcpy(&number, payload.data(), sizeof number);
  return number;
}

std::string Meter::Json() {
  const std::chrono::duration<double> elapsed = Clock::now() - starts_.front();
  std::ranges::sort(latencies_);
  const auto percentile = [this](int64_t percent) {
    return std::chrono::round<std::chrono::microseconds>(latencies_[((finished_ * percent) + 99) / 100 - 1])
        .count();
  };
  return absl::StrFormat(R"({"calls_per_second":%.0f,"p50_us":%d,"p99_us":%d,"calls":%d})",
                         static_cast<double>(finished_) / elapsed.count(), percentile(50), percentile(99),
                         finished_);
}

}  // namespace waybill::peers
