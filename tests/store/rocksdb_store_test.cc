#include "broker/storage/store/rocksdb_store.h"

#include <atomic>
#include <chrono>
#include <fstream>
#include <iterator>
#include <thread>

#include "broker/storage/store/memory_store.h"
#include "tests/store/conformance_test.h"
#include "tests/store/power_cut.h"
#include "tests/store/store_fixture.h"

namespace waybill::store {
namespace {

namespace fs = std::filesystem;
using absl::StatusCode;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Key;

constexpr uint64_t kKiB = 1024;
constexpr uint64_t kMiB = 1024 * kKiB;

std::string Numbered(const char* kind, int number) { return kind + std::to_string(10'000'000 + number); }

std::string ReadFile(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

void WriteFile(const fs::path& path, std::string_view bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

std::unique_ptr<Store> NewMemoryStore(const std::string& /*folder*/) {
  return std::make_unique<MemoryStore>();
}

// A small disk means small memtables, so that the suite reaches tables and compactions too.
std::unique_ptr<Store> NewRocksDb(const std::string& folder) {
  return OpenRocksDb(folder, {.disk_bytes = 16 << 20}).value();
}

INSTANTIATE_TEST_SUITE_P(Stores, ConformanceTest,
                         testing::Values(StoreKind{"Memory", NewMemoryStore},
                                         StoreKind{"RocksDb", NewRocksDb}),
                         testing::PrintToStringParamName());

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

  std::vector<fs::path> Files(std::string_view extension) const {
    std::vector<fs::path> files;
    for (const fs::path& file : fs::directory_iterator(folder_)) {
      if (file.extension() == extension) files.push_back(file);
    }
    return files;
  }

  PowerCut power_;
  RocksDbOptions options_{.disk_bytes = 64 * kMiB};
};

TEST_F(RocksDbTest, CreatesItsFolderAndFindsItsDataAgain) {
  const std::string nested = folder_ / "new/nested/";
  store_ = OpenRocksDb(nested).value();
  Commit({{"a", "1"}, {"b", "2"}});
  Commit({{"a", std::nullopt}});
  store_.reset();
  store_ = OpenRocksDb(nested).value();
  EXPECT_EQ(Read(), (Contents{{"b", "2"}}));
}

TEST_F(RocksDbTest, RefusesASecondBrokerAndLeavesTheFirstAlone) {
  Open();
  const absl::Status second = OpenRocksDb(folder_ / ".").status();
  EXPECT_EQ(second.code(), StatusCode::kFailedPrecondition);
  EXPECT_THAT(second.ToString(), HasSubstr("in use by another broker"));
  Commit({{"a", "1"}});
  Open();
  EXPECT_THAT(Read(), ElementsAre(Key("a")));
}

TEST_F(RocksDbTest, DoesNotTakeOverAFolderWithOtherFiles) {
  WriteFile(folder_ / "000001.log", "somebody's notes");
  const absl::Status opened = TryOpen();
  EXPECT_EQ(opened.code(), StatusCode::kFailedPrecondition);
  EXPECT_THAT(opened.ToString(), HasSubstr("000001.log"));
  EXPECT_EQ(ReadFile(folder_ / "000001.log"), "somebody's notes");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_), {}), 1);
}

TEST_F(RocksDbTest, TakesTheRootOfANewFileSystem) {
  fs::create_directory(folder_ / "lost+found");
  EXPECT_EQ(TryOpen(), absl::OkStatus());
}

TEST_F(RocksDbTest, SaysSoIfTheFolderIsAFile) {
  WriteFile(folder_ / "file", "");
  EXPECT_THAT(OpenRocksDb(folder_ / "file").status().ToString(), HasSubstr("Not a directory"));
}

TEST_F(RocksDbTest, DoesNotStartAfreshBesideDataThatLostItsManifest) {
  Open();
  Commit({{"a", "1"}});
  store_.reset();
  fs::rename(folder_ / "CURRENT", folder_ / "aside");
  EXPECT_THAT(TryOpen().ToString(), HasSubstr("CURRENT"));
  fs::rename(folder_ / "aside", folder_ / "CURRENT");
  Open();
  EXPECT_THAT(Read(), ElementsAre(Key("a")));
}

TEST_F(RocksDbTest, PowerCutsLoseNoCommittedBatchAndSplitNone) {
  options_.env = power_.env();
  Open();
  std::atomic<int> committed = 0;
  for (int cut = 1; cut <= 8; ++cut) {
    // Cuts come from another thread, to fall inside commits, flushes and compactions.
    const std::jthread saboteur([&, target = committed + cut * 23](const std::stop_token& stop) {
      while (committed < target && !stop.stop_requested()) std::this_thread::yield();
      power_.Cut();
    });
    const auto next = [&]() -> Batch {
      return {{Numbered("m", committed), std::string(20 * kKiB, 'x')},
              {"count", std::to_string(committed + 1)}};
    };
    while (store_->Commit(next()).ok()) ++committed;

    ASSERT_NO_FATAL_FAILURE(Open());
    const int stored = std::stoi(store_->Get("count").value().value_or("0"));
    ASSERT_GE(stored, committed) << "after cut " << cut;
    ASSERT_EQ(std::ssize(Read("m", "n")), stored) << "after cut " << cut;
    ASSERT_GE(stored, cut * 23);
    committed = stored;
  }
}

// A closed store whose log holds the commits "a", "b" and "c", for a test to damage.
class LogTest : public RocksDbTest, public testing::WithParamInterface<size_t> {
 protected:
  void SetUp() override {
    RocksDbTest::SetUp();
    Open();
    log_ = Files(".log").at(0);
    for (const char* key : {"a", "b", "c"}) {
      starts_.push_back(fs::file_size(log_));
      Commit({{key, std::string(GetParam(), 'x')}});
    }
    store_.reset();
    bytes_ = ReadFile(log_);
  }

  void ExpectRefusal(const std::string& damaged) {
    WriteFile(log_, damaged);
    const absl::Status opened = TryOpen();
    ASSERT_EQ(opened.code(), StatusCode::kDataLoss);
    EXPECT_THAT(opened.ToString(), HasSubstr(log_.string()));
    EXPECT_TRUE(ReadFile(log_) == damaged) << "the log was changed";
  }

  void ExpectOnlyTheLastCommitGone(const std::string& torn) {
    WriteFile(log_, torn);
    ASSERT_NO_FATAL_FAILURE(Open());
    Commit({{"d", ""}});
    ASSERT_NO_FATAL_FAILURE(Open());
    EXPECT_THAT(Read(), ElementsAre(Key("a"), Key("b"), Key("d")));
  }

  fs::path log_;
  std::string bytes_;
  std::vector<size_t> starts_;
};

// Commits that share one of the log's blocks, and commits that span several.
INSTANTIATE_TEST_SUITE_P(ValueBytes, LogTest, testing::Values(2'000, 100'000),
                         testing::PrintToStringParamName());

TEST_P(LogTest, ReportsAFlippedBitInAnyFieldOfAnEarlierCommit) {
  for (size_t offset = 0; offset < 32; ++offset) {
    std::string damaged = bytes_;
    damaged[starts_[1] + offset] ^= 0x40;
    ASSERT_NO_FATAL_FAILURE(ExpectRefusal(damaged)) << "at offset " << offset;
  }
}

TEST_P(LogTest, ReportsZerosInTheMiddle) { ExpectRefusal(bytes_.replace(starts_[1], 1024, 1024, '\0')); }

TEST_P(LogTest, ReportsAFlippedBitInACompleteLastCommit) {
  bytes_.back() ^= 1;
  ExpectRefusal(bytes_);
}

TEST_P(LogTest, OpensWhenTornInsideAHeader) { ExpectOnlyTheLastCommitGone(bytes_.substr(0, starts_[2] + 3)); }

TEST_P(LogTest, OpensWhenTornInsideAValue) {
  ExpectOnlyTheLastCommitGone(bytes_.substr(0, bytes_.size() - 1));
}

TEST_P(LogTest, OpensWhenSectorsOfTheLastCommitWereNeverWritten) {
  ExpectOnlyTheLastCommitGone(bytes_.replace((starts_[2] / 512 + 1) * 512, 512, 512, '\0'));
}

TEST_P(LogTest, ReportsATornTailThatALaterLogsCommitFollows) {
  WriteFile(log_.parent_path() / "1000000.log", bytes_);
  ExpectRefusal(bytes_.substr(0, bytes_.size() - 1));
}

class SpaceTest : public RocksDbTest {
 protected:
  void SetUp() override {
    RocksDbTest::SetUp();
    Open();
  }

  // Writes `count` values to the queue, or erases them, with hot counters on either side of it.
  void Change(const char* queue, int count, const std::optional<std::string>& value) {
    for (int first = 0; first < count; first += count / 100) {
      Batch batch{{"a", std::to_string(first)}, {"z", std::to_string(first)}};
      for (int i = 0; i < count / 100; ++i) batch[Numbered(queue, first + i)] = value;
      Commit(batch);
    }
  }

  uint64_t DataBytes() const {
    uint64_t bytes = 0;
    for (const char* extension : {".sst", ".log"}) {
      for (const fs::path& file : Files(extension)) {
        std::error_code gone;
        const uint64_t size = fs::file_size(file, gone);
        if (!gone) bytes += size;
      }
    }
    return bytes;
  }

  // Reclaims at the broker's pace, a little hurried: too few rounds to reach a thorough one.
  testing::AssertionResult ShrinksBelow(uint64_t bytes, bool urgent = false) {
    for (int round = 0; round < 250; ++round) {
      if (DataBytes() < bytes) return testing::AssertionSuccess();
      store_->Reclaim(urgent);
      std::this_thread::sleep_for(std::chrono::milliseconds(10 + 2 * round));
    }
    return testing::AssertionFailure() << "the store still takes " << DataBytes() << " bytes";
  }
};

TEST_F(SpaceTest, ComesBackAfterDrainingWithoutFurtherWrites) {
  Change("q", 400, std::string(100 * kKiB, 'x'));
  Change("q", 400, std::nullopt);
  ASSERT_GT(DataBytes(), 30 * kMiB);
  EXPECT_TRUE(ShrinksBelow(256 * kKiB));
}

TEST_F(SpaceTest, ComesBackFromSmallKeysAndAcrossARestart) {
  Change("k", 200'000, std::string(30, 'x'));
  Change("k", 200'000, std::nullopt);
  Open();
  EXPECT_TRUE(ShrinksBelow(256 * kKiB));
}

TEST_F(SpaceTest, ComesBackFromOneQueueBetweenTwoBacklogs) {
  for (const char* queue : {"q1", "q3"}) Change(queue, 100, std::string(50 * kKiB, 'x'));
  Change("q2", 400, std::string(50 * kKiB, 'x'));
  Change("q2", 400, std::nullopt);
  EXPECT_TRUE(ShrinksBelow(11 * kMiB));
  EXPECT_EQ(Read("q", "r").size(), 200U);
}

TEST_F(SpaceTest, UrgencyGoesAfterASingleErasure) {
  Commit({{Numbered("q", 5'000) + "+", std::string(4 * kMiB, 'x')}});
  Change("q", 10'000, "small");
  Commit({{Numbered("q", 5'000) + "+", std::nullopt}});
  EXPECT_TRUE(ShrinksBelow(kMiB, /*urgent=*/true));
}

TEST_F(SpaceTest, FreeBytesLeavesRoomToFlushTheMemtable) {
  options_.disk_bytes = 1024 * 1024 * kMiB;
  Open();
  Commit({{"a", std::string(16 * kMiB, 'x')}});
  // Other programs share the disk, so look for a moment at which they leave it alone.
  uint64_t before = 0;
  uint64_t free = 0;
  do {
    before = fs::space(folder_).available;
    free = store_->FreeBytes().value();
  } while (fs::space(folder_).available != before);
  EXPECT_GE(before - free, 16 * kMiB);
  EXPECT_LT(before - free, 20 * kMiB);
}

}  // namespace
}  // namespace waybill::store
