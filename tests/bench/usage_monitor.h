#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <string>
#include <thread>

namespace waybill::bench {

struct Usage {
  uint64_t peak_resident_bytes = 0;
  uint64_t peak_threads = 0;
  uint64_t peak_store_bytes = 0;
  // The larger of what the process has passed to write calls, and what that has sent to the disk.
  uint64_t written_bytes = 0;
};

// The room that a folder's files take on the disk.
uint64_t FolderBytes(const std::string& folder);

// Measures one broker process. The kernel records memory and writes. Threads and the size of the data folder
// are sampled every 10 ms.
class UsageMonitor {
 public:
  UsageMonitor(pid_t broker, std::string data_folder);

  // Throws if the process has ended.
  Usage Read() const;
  void ResetPeakStoreBytes() { peak_store_bytes_ = FolderBytes(data_folder_); }

 private:
  void Sample();

  const std::string proc_folder_;
  const std::string data_folder_;
  std::atomic<uint64_t> peak_threads_ = 0;
  std::atomic<uint64_t> peak_store_bytes_ = 0;
  std::jthread sampler_;
};

}  // namespace waybill::bench
