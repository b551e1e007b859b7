// The disk that a store takes, and gives back.
#include <sched.h>
#include <sys/mount.h>

#include "broker/storage/store/descriptor.h"
#include "tests/store/rocksdb_fixture.h"

namespace waybill::store {
namespace {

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

  testing::AssertionResult ShrinksBelow(uint64_t bytes, bool urgent = false) {
    if (ReclaimUntil([&] { return DataBytes() < bytes; }, urgent)) return testing::AssertionSuccess();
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

// What this process has passed to write calls.
uint64_t BytesWritten() {
  const std::string counters = ReadFile("/proc/self/io");
  return std::stoull(counters.substr(counters.find("wchar:") + 6));
}

TEST_F(SpaceTest, DrainingAQueueRewritesLittleOfIt) {
  constexpr int kValues = 500;
  constexpr uint64_t kValueBytes = 64 * kKiB;
  for (int i = 0; i < kValues; ++i)
    Commit({{Numbered("q", i), std::string(kValueBytes, 'x')}, {Numbered("i", i), "1"}});
  // The compactions that filling has caused must not count. On a busy machine they lag far behind.
  std::vector<fs::path> tables;
  int unchanged = 0;
  ASSERT_TRUE(ReclaimUntil([&] {
    const std::vector<fs::path> before = std::exchange(tables, Files(".sst"));
    unchanged = tables == before ? unchanged + 1 : 0;
    return unchanged == 30;
  }));
  Open();
  const uint64_t written_before = BytesWritten();
  uint64_t peak = 0;
  for (int i = 0; i < kValues; ++i) {
    Commit({{Numbered("q", i), std::nullopt}, {Numbered("i", i), std::nullopt}, {"Q", std::to_string(i)}});
    if (i % 2 == 0) store_->Reclaim(/*urgent=*/false);
    peak = std::max(peak, DataBytes());
  }
  EXPECT_TRUE(ShrinksBelow(256 * kKiB));
  EXPECT_LT(peak, kValues * kValueBytes * 12 / 10);
  EXPECT_LT(BytesWritten() - written_before, kValues * kValueBytes / 2);
}

// A store on a tmpfs of 64 MiB. A short-lived thread mounts it in a namespace of its own, and the test
// reaches it through a descriptor, so that nothing stays mounted.
class FullDiskTest : public RocksDbTest {
 protected:
  void SetUp() override {
    RocksDbTest::SetUp();
    mount_point_ = folder_;
    std::jthread([this] {
      if (::unshare(CLONE_NEWNS) == 0 && ::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
          ::mount("tmpfs", mount_point_.c_str(), "tmpfs", 0, "size=64m") == 0) {
        disk_.emplace(mount_point_, O_PATH);
      }
    }).join();
    if (!disk_) GTEST_SKIP() << "mounting a tmpfs takes root";
    folder_ = fs::path("/proc/self/fd") / std::to_string(disk_->fd()) / "data";
    Open();
  }

  void TearDown() override {
    folder_ = mount_point_;
    RocksDbTest::TearDown();
  }

  bool TryAppend(size_t bytes) {
    const absl::Status committed =
        store_->Commit({{Numbered("q", tail_), std::string(bytes, 'x')}, {"Q", std::to_string(tail_)}});
    EXPECT_THAT(committed.code(), testing::AnyOf(StatusCode::kOk, StatusCode::kResourceExhausted))
        << committed;
    if (committed.ok()) ++tail_;
    return committed.ok();
  }

  void EraseUpTo(int end) {
    for (; head_ < end; ++head_) {
      ASSERT_NO_FATAL_FAILURE(Commit({{Numbered("q", head_), std::nullopt}, {"Q", std::to_string(head_)}}));
    }
  }

  void TakeTheLastByte() const {
    std::ofstream filler(folder_ / "../filler", std::ios::app);
    while (filler << std::string(4 * kKiB, 'x') << std::flush) {
    }
  }

  bool FreesUpTo(uint64_t bytes) {
    return ReclaimUntil([&] { return store_->FreeBytes() >= bytes; }, /*urgent=*/true);
  }

  fs::path mount_point_;
  std::optional<Descriptor> disk_;
  int head_ = 0;
  int tail_ = 0;
};

TEST_F(FullDiskTest, AStoreThatHasFilledItsDiskOpensAndDrains) {
  for (const size_t bytes : {4 * kMiB, 100 * kKiB, 30 * kKiB, kKiB}) {
    while (TryAppend(bytes)) {
    }
    ASSERT_NO_FATAL_FAILURE(Open());
  }
  EXPECT_EQ(std::ssize(Read("q", "r")), tail_);
  ASSERT_NO_FATAL_FAILURE(EraseUpTo(tail_));
  EXPECT_TRUE(FreesUpTo(56 * kMiB));
}

TEST_F(FullDiskTest, ItOpensAndDrainsAfterAnotherProgramHasTakenTheLastByte) {
  while (tail_ < 500) ASSERT_TRUE(TryAppend(64 * kKiB));
  ASSERT_TRUE(FreesUpTo(22 * kMiB));
  store_.reset();
  for (int round = 0; round < 2; ++round) {
    TakeTheLastByte();
    ASSERT_NO_FATAL_FAILURE(Open());
    ASSERT_NO_FATAL_FAILURE(EraseUpTo(head_ + 250));
    EXPECT_TRUE(FreesUpTo(6 * kMiB));
    EXPECT_TRUE(ReclaimUntil([&] { return fs::exists(folder_ / "SPARE"); }));
  }
}

TEST_F(FullDiskTest, ErasingPartOfABacklogAtTheReserveMakesRoomAgain) {
  constexpr uint64_t kReserve = 16 * kMiB;
  while (tail_ * 64 * kKiB < 36 * kMiB) {
    ASSERT_TRUE(FreesUpTo(kReserve));
    ASSERT_TRUE(TryAppend(64 * kKiB));
  }
  while (store_->FreeBytes() > kReserve) ASSERT_TRUE(TryAppend(64 * kKiB));
  EraseUpTo(128);
  EXPECT_TRUE(FreesUpTo(kReserve + 6 * kMiB));
}

}  // namespace
}  // namespace waybill::store
