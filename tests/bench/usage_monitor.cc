#include "tests/bench/usage_monitor.h"

#include <sys/stat.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <utility>

namespace waybill::bench {
namespace {

constexpr std::chrono::milliseconds kSampleInterval{10};

// The number after `label` in a file of /proc, or zero if there is none.
uint64_t ReadField(const std::string& path, const std::string& label) {
  std::ifstream file(path);
  uint64_t value = 0;
  for (std::string word; file >> word;) {
    if (word == label && file >> value) break;
  }
  return value;
}

void RaiseTo(std::atomic<uint64_t>& peak, uint64_t value) {
  for (uint64_t seen = peak; seen < value && !peak.compare_exchange_weak(seen, value);) {
  }
}

}  // namespace

// Counts blocks, since a log is allocated ahead of its size. A file may go while it is being counted.
uint64_t FolderBytes(const std::string& folder) {
  uint64_t bytes = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator(folder)) {
    if (struct stat facts{}; stat(file.path().c_str(), &facts) == 0) bytes += facts.st_blocks * S_BLKSIZE;
  }
  return bytes;
}

UsageMonitor::UsageMonitor(pid_t broker, std::string data_folder)
    : proc_folder_("/proc/" + std::to_string(broker)), data_folder_(std::move(data_folder)) {
  Sample();
  sampler_ = std::jthread([this](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(kSampleInterval)) Sample();
  });
}

void UsageMonitor::Sample() {
  RaiseTo(peak_threads_, ReadField(proc_folder_ + "/status", "Threads:"));
  RaiseTo(peak_store_bytes_, FolderBytes(data_folder_));
}

Usage UsageMonitor::Read() const {
  const std::string io = proc_folder_ + "/io";
  const Usage usage{.peak_resident_bytes = ReadField(proc_folder_ + "/status", "VmHWM:") * 1024,
                    .peak_threads = peak_threads_,
                    .peak_store_bytes = peak_store_bytes_,
                    .written_bytes = std::max(ReadField(io, "wchar:"), ReadField(io, "write_bytes:"))};
  if (usage.peak_resident_bytes == 0 || usage.written_bytes == 0)
    throw std::runtime_error("cannot read the broker's usage from " + proc_folder_);
  return usage;
}

}  // namespace waybill::bench
