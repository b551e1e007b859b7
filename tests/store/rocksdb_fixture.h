#pragma once

#include <algorithm>
#include <chrono>
#include <fstream>
#include <functional>
#include <sstream>
#include <thread>
#include <vector>

#include "broker/storage/store/rocksdb_store.h"
#include "tests/store/power_cut.h"
#include "tests/store/store_fixture.h"

namespace waybill::store {

namespace fs = std::filesystem;
using absl::StatusCode;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Key;

inline constexpr uint64_t kKiB = 1024;
inline constexpr uint64_t kMiB = 1024 * kKiB;

MATCHER_P(IsAlarm, text, "") { return arg.is_alarm && arg.text.find(text) != std::string::npos; }
MATCHER_P(IsWarning, text, "") { return !arg.is_alarm && arg.text.find(text) != std::string::npos; }

inline void PrintTo(const Finding& finding, std::ostream* out) { *out << finding.text; }
inline void PrintTo(const DamagedRange& range, std::ostream* out) {
  *out << range.begin << " to " << range.end;
}

inline std::string Numbered(const char* kind, int number) {
  return kind + std::to_string(10'000'000 + number);
}

inline std::string ReadFile(const fs::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

inline void WriteFile(const fs::path& path, std::string_view bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

// In place, so that a store that has the file open sees it.
inline void FlipBit(const fs::path& path, size_t offset, int bit = 0) {
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
  const auto flipped = static_cast<char>(file.seekg(static_cast<int64_t>(offset)).get() ^ (1 << bit));
  file.seekp(static_cast<int64_t>(offset)).put(flipped);
}

class RocksDbTest : public StoreFixture {
 protected:
  absl::Status TryOpen() {
    store_.reset();
    power_.Restore();
    absl::StatusOr<std::unique_ptr<Store>> opened = OpenRocksDb(folder_, options_);
    if (!opened.ok()) return opened.status();
    store_ = *std::move(opened);
    return absl::OkStatus();
  }

  void Open() { ASSERT_EQ(TryOpen(), absl::OkStatus()); }

  // In order of their names.
  std::vector<fs::path> Files(std::string_view extension) const {
    std::vector<fs::path> files;
    for (const fs::path& file : fs::directory_iterator(folder_)) {
      if (file.extension() == extension) files.push_back(file);
    }
    std::ranges::sort(files);
    return files;
  }

  // Each file's bytes by its name, but for the large and empty SPARE.
  Contents CopyOfFolder() const {
    Contents files;
    for (const fs::path& file : fs::directory_iterator(folder_)) {
      if (file.filename() != "SPARE") files[file.filename()] = ReadFile(file);
    }
    return files;
  }

  void ReplaceFolder(const Contents& files) {
    store_.reset();
    fs::remove_all(folder_);
    fs::create_directory(folder_);
    for (const auto& [name, bytes] : files) WriteFile(folder_ / name, bytes);
  }

  // Leaves the folder as killing the broker would. No flush or compaction may be under way.
  void Kill() { ReplaceFolder(CopyOfFolder()); }

  // Reclaims at a faster pace than the broker's, but too few times to reach a thorough round.
  bool ReclaimUntil(const std::function<bool()>& condition, bool urgent = false) {
    for (int round = 0; round < 200; ++round) {
      if (condition()) return true;
      store_->Reclaim(urgent);
      std::this_thread::sleep_for(std::chrono::milliseconds(10 + 2 * round));
    }
    return false;
  }

  PowerCut power_;
  RocksDbOptions options_{.disk_bytes = 64 * kMiB};
};

}  // namespace waybill::store
