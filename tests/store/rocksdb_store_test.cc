#include "broker/storage/store/rocksdb_store.h"

#include <atomic>
#include <bit>
#include <iterator>
#include <thread>

#include "broker/storage/store/memory_store.h"
#include "broker/storage/store/rocksdb_coding.h"
#include "tests/store/conformance_test.h"
#include "tests/store/rocksdb_fixture.h"

namespace waybill::store {
namespace {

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

// RocksDB's own checksums go through the same function.
TEST(ChecksumTest, GivesTheCheckValueOfCrc32c) {
  EXPECT_EQ(MaskedCrc32c("123456789"), std::rotr(0xe3069283U, 15) + 0xa282ead8U);
}

TEST_F(RocksDbTest, PowerCutsLoseNoCommittedBatchAndSplitNone) {
  options_.env = power_.env();
  Open();
  std::atomic<int> committed = 0;
  for (int cut = 1; cut <= 8; ++cut) {
    // Cuts come from another thread, to fall inside commits, flushes and compactions.
    const std::jthread cutter([&, target = committed + cut * 23](const std::stop_token& stop) {
      while (committed < target && !stop.stop_requested()) std::this_thread::yield();
      power_.Cut();
    });
    const auto next = [&]() -> Batch {
      return {{Numbered("m", committed), std::string(20 * kKiB, 'x')},
              {"count", std::to_string(committed + 1)}};
    };
    // Every other commit has a read beside its fsync, and counts from the moment that it is reported durable.
    const auto commit = [&] {
      if (committed % 2 == 0) return store_->Commit(next()).ok() && ++committed > 0;
      const std::string count = std::to_string(committed + 1);
      const auto read = [&] { EXPECT_EQ(store_->Get("count").value_or(count), count); };
      return store_->CommitAndRead(next(), [&] { ++committed; }, read).ok();
    };
    while (commit()) {
    }

    ASSERT_NO_FATAL_FAILURE(Open());
    const int stored = std::stoi(store_->Get("count").value().value_or("0"));
    ASSERT_GE(stored, committed) << "after cut " << cut;
    ASSERT_EQ(std::ssize(Read("m", "n")), stored) << "after cut " << cut;
    ASSERT_GE(stored, cut * 23);
    committed = stored;
  }
}

}  // namespace
}  // namespace waybill::store
