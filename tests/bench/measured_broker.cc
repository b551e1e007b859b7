#include "tests/bench/measured_broker.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <utility>

#include "tests/support/eventually.h"

namespace waybill::bench {
namespace {

constexpr size_t kMaxUnconfirmed = 4096;
// The store counts as idle once its size has stayed the same for this long.
constexpr std::chrono::seconds kQuietTime{10};

}  // namespace

MeasuredBroker::MeasuredBroker(std::string_view config) : process_(config), client_(Connect("Sender")) {}

Client MeasuredBroker::Connect(std::string_view application) const {
  return Must(Client::Connect(application, {.broker = process_.address()}));
}

admin::NodeStatus MeasuredBroker::Status() const {
  admin::Request request;
  request.mutable_status();
  return Must(Admin(client_).Ask(request)).status();
}

std::string MeasuredBroker::RandomBytes(size_t size) {
  std::string bytes(size, '\0');
  for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
    const uint64_t word = random_();
    std::memcpy(&bytes[at], &word, std::min(sizeof word, size - at));
  }
  return bytes;
}

void MeasuredBroker::Send(const CallOptions& options, size_t size) {
  unconfirmed_.push_back(client_.Start(kQueue, {.payload = RandomBytes(size)}, options));
  if (unconfirmed_.size() < kMaxUnconfirmed) return;
  Must(unconfirmed_.front().Accepted(absl::FromChrono(test_support::kPatience)));
  unconfirmed_.pop_front();
}

void MeasuredBroker::AwaitSent() {
  for (const auto& call : std::exchange(unconfirmed_, {})) {
    Must(call.Accepted(absl::FromChrono(test_support::kPatience)));
  }
}

void MeasuredBroker::AwaitEmpty() const {
  AwaitCount([this] { return QueueStatus().messages() == 0 ? 1 : 0; }, 1);
}

void MeasuredBroker::AwaitStoreIdle() const {
  uint64_t size = StoreBytes();
  while (test_support::Eventually([&] { return StoreBytes() != size; }, kQuietTime)) size = StoreBytes();
}

void MeasuredBroker::CrashAndRestart() {
  report_.Add("store_bytes_before_draining", StoreBytes());
  before_restart_ = usage();
  process_.Kill();
  const auto start = std::chrono::steady_clock::now();
  process_.Start();
  monitor_.emplace(process_.process().pid(), data_folder_);
  // A new client, since the old one's back-off is not the broker's time.
  client_ = Connect("Sender");
  QueueStatus();
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  report_.Add("restart_seconds", took.count());
}

Usage MeasuredBroker::usage() const {
  Require(process_.process().running(), "the broker has ended: " + process_.process().err());
  Usage usage = monitor_->Read();
  usage.peak_resident_bytes = std::max(usage.peak_resident_bytes, before_restart_.peak_resident_bytes);
  usage.peak_threads = std::max(usage.peak_threads, before_restart_.peak_threads);
  return usage;
}

Report MeasuredBroker::Finish() {
  AwaitEmpty();
  AwaitStoreIdle();
  report_.Add("store_bytes_after_draining", StoreBytes());
  report_.Add("peak_resident_bytes", usage().peak_resident_bytes);
  return report_;
}

}  // namespace waybill::bench
