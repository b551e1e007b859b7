#include "tests/bench/trial.h"

#include <sys/stat.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "rpc/wire/names.h"
#include "tests/support/eventually.h"

namespace waybill::bench {
namespace {

using test_support::Eventually;

constexpr size_t kTrialInFlight = 4096;
// The store counts as having shrunk once it has got no smaller for this long.
constexpr std::chrono::seconds kQuietTime{10};

}  // namespace

void AwaitCount(const std::function<uint64_t()>& count, uint64_t goal) {
  for (uint64_t seen = count(); seen < goal; seen = count()) {
    Require(Eventually([&] { return count() > seen; }), absl::StrCat("stalled at ", seen, " of ", goal));
  }
}

Trial::Trial(std::string_view scenario)
    : client_(Connect("Sender")), json_(absl::StrCat("{\"scenario\": ", wire::Quoted(scenario))) {}

Client Trial::Connect(std::string_view application) const {
  return Must(Client::Connect(application, {.broker = broker_.address()}));
}

admin::ApplicationStatus Trial::QueueStatus() const {
  admin::Request request;
  request.mutable_status();
  return Must(Admin(client_).Ask(request)).status().applications().at(0);
}

void Trial::Send(const CallOptions& options) {
  std::string payload(kPayloadBytes, '\0');
  for (size_t at = 0; at < payload.size(); at += sizeof(uint64_t)) {
    const uint64_t word = random_();
    std::memcpy(&payload[at], &word, sizeof word);
  }
  unconfirmed_.push_back(client_.Start(kQueue, {.payload = std::move(payload)}, options));
  if (unconfirmed_.size() < kTrialInFlight) return;
  Must(unconfirmed_.front().Accepted(absl::FromChrono(test_support::kPatience)));
  unconfirmed_.pop_front();
}

void Trial::AwaitSent() {
  for (const auto& call : std::exchange(unconfirmed_, {})) {
    Must(call.Accepted(absl::FromChrono(test_support::kPatience)));
  }
}

void Trial::CrashAndRestart() {
  Note("store_bytes_before_draining", absl::StrCat(StoreBytes()));
  peak_before_restart_ = PeakResidentBytes();
  broker_.Kill();
  const auto start = std::chrono::steady_clock::now();
  broker_.Start();
  // A new client, since the old one's back-off is not the broker's time.
  client_ = Connect("Sender");
  QueueStatus();
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  Note("restart_seconds", absl::StrCat(took.count()));
}

void Trial::Note(std::string_view name, const std::string& json_value) {
  absl::StrAppend(&json_, ", ", wire::Quoted(name), ": ", json_value);
}

std::string Trial::Finish() {
  AwaitCount([this] { return QueueStatus().messages() == 0 ? 1 : 0; }, 1);
  uint64_t smallest = StoreBytes();
  while (Eventually([&] { return StoreBytes() < smallest; }, kQuietTime)) smallest = StoreBytes();
  Note("store_bytes_after_draining", absl::StrCat(StoreBytes()));
  Note("peak_resident_bytes", absl::StrCat(std::max(peak_before_restart_, PeakResidentBytes())));
  return json_ + "}";
}

uint64_t Trial::PeakResidentBytes() const {
  std::ifstream status(absl::StrCat("/proc/", broker_.process().pid(), "/status"));
  uint64_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:" && status >> kibibytes) return kibibytes * 1024;
  }
  throw std::runtime_error("the broker has gone: " + broker_.process().err());
}

// Counts blocks, since a log is allocated ahead of its size. A file may go while it is being counted.
uint64_t Trial::StoreBytes() const {
  uint64_t bytes = 0;
  for (const auto& file :
       std::filesystem::recursive_directory_iterator(broker_.folder().PathOf("waybill-data"))) {
    if (struct stat facts{}; stat(file.path().c_str(), &facts) == 0) bytes += facts.st_blocks * S_BLKSIZE;
  }
  return bytes;
}

}  // namespace waybill::bench
