// Write-ahead logs and manifests that are torn, damaged, cut or missing.
#include "tests/store/rocksdb_fixture.h"

namespace waybill::store {
namespace {

// A killed store whose log holds the commits "a", "b" and "c", for a test to damage.
class LogTest : public RocksDbTest, public testing::WithParamInterface<size_t> {
 protected:
  void SetUp() override {
    RocksDbTest::SetUp();
    Open();
    log_ = Files(".log").at(0);
    for (const char* key : {"a", "b", "c"}) {
      starts_.push_back(fs::file_size(log_));
      before_last_commit_ = ReadFile(folder_ / "LAST_COMMIT");
      Commit({{key, std::string(GetParam(), 'x')}});
    }
    Kill();
    bytes_ = ReadFile(log_);
  }

  void ExpectRefusal(const std::string& damaged) {
    WriteFile(log_, damaged);
    const absl::Status opened = TryOpen();
    ASSERT_EQ(opened.code(), StatusCode::kDataLoss);
    EXPECT_THAT(opened.ToString(), HasSubstr(log_.string()));
    EXPECT_THAT(opened.ToString(), HasSubstr("waybill repair --data " + folder_.string()));
    EXPECT_TRUE(ReadFile(log_) == damaged) << "the log was changed";
  }

  void ExpectOnlyTheLastCommitGone(const std::string& torn) {
    WriteFile(log_, torn);
    WriteFile(folder_ / "LAST_COMMIT", before_last_commit_);
    ASSERT_NO_FATAL_FAILURE(Open());
    EXPECT_THAT(store_->TakeFindings(), ElementsAre(IsWarning("incomplete commit")));
    Commit({{"d", ""}});
    ASSERT_NO_FATAL_FAILURE(Open());
    EXPECT_THAT(Read(), ElementsAre(Key("a"), Key("b"), Key("d")));
  }

  fs::path log_;
  std::string bytes_;
  std::string before_last_commit_;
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

TEST_P(LogTest, ACutThatLosesAConfirmedCommitIsAnAlarm) {
  const Contents killed = CopyOfFolder();
  for (const size_t size :
       {size_t{0}, starts_[1], starts_[2], starts_[2] + 3, size_t{1'000}, bytes_.size() - 1}) {
    ReplaceFolder(killed);
    fs::resize_file(log_, size);
    ASSERT_NO_FATAL_FAILURE(Open());
    EXPECT_THAT(store_->TakeFindings(), testing::Contains(IsAlarm("confirmed commits are lost"))) << size;
  }
}

TEST_P(LogTest, TheAlarmIsRepeatedUntilTheNextCommit) {
  fs::resize_file(log_, starts_[2]);
  Open();
  Open();
  EXPECT_THAT(store_->TakeFindings(), ElementsAre(IsAlarm("confirmed commits are lost")));
  Commit({{"d", ""}});
  Open();
  EXPECT_THAT(store_->TakeFindings(), IsEmpty());
}

TEST_P(LogTest, AMissingLogIsRefusedWithOrWithoutTheSideFile) {
  for (const fs::path& file : {log_, folder_ / "LAST_COMMIT"}) {
    fs::remove(file);
    const Contents before = CopyOfFolder();
    const absl::Status opened = TryOpen();
    EXPECT_EQ(opened.code(), StatusCode::kDataLoss);
    EXPECT_THAT(opened.ToString(),
                testing::AllOf(HasSubstr("is missing"), HasSubstr("waybill repair --data")));
    EXPECT_TRUE(CopyOfFolder() == before);
  }
}

TEST_P(LogTest, EitherOfTwoLogsIsMissed) {
  Open();
  Commit({{"d", ""}});
  const Contents killed = CopyOfFolder();
  const std::vector<fs::path> logs = Files(".log");
  ASSERT_EQ(logs.size(), 2U);
  for (const fs::path& log : logs) {
    ReplaceFolder(killed);
    fs::remove(log);
    EXPECT_EQ(TryOpen().code(), StatusCode::kDataLoss) << log;
  }
}

TEST_P(LogTest, OpensWithoutTheSideFileAndWarnsOfADamagedOne) {
  FlipBit(folder_ / "LAST_COMMIT", 5);
  Open();
  EXPECT_THAT(store_->TakeFindings(), ElementsAre(IsWarning("LAST_COMMIT")));
  Kill();
  fs::remove(folder_ / "LAST_COMMIT");
  Open();
  EXPECT_THAT(store_->TakeFindings(), IsEmpty());
  EXPECT_EQ(Read().size(), 3U);
}

TEST_F(RocksDbTest, AFlippedBitInALastCommitOfZerosIsAnAlarm) {
  Open();
  Commit({{"a", "ORDER" + std::string(2'000, '\0')}});
  Kill();
  const fs::path log = Files(".log").at(0);
  FlipBit(log, ReadFile(log).find("ORDER"));
  Open();
  EXPECT_THAT(store_->TakeFindings(), testing::Contains(IsAlarm("confirmed commits are lost")));
}

TEST_F(RocksDbTest, ACleanStopLeavesNothingInTheLogAlone) {
  Open();
  Commit({{"a", "1"}});
  store_.reset();
  for (const fs::path& log : Files(".log")) fs::remove(log);
  Open();
  EXPECT_THAT(store_->TakeFindings(), IsEmpty());
  EXPECT_THAT(Read(), ElementsAre(Key("a")));
}

TEST_F(RocksDbTest, ALogThatIsDeletedWhileInUseIsReplaced) {
  Open();
  Commit({{"a", "1"}});
  fs::remove(Files(".log").at(0));
  store_->Reclaim(/*urgent=*/false);
  EXPECT_THAT(store_->TakeFindings(), ElementsAre(IsWarning("deleted while in use")));
  options_.env = power_.env();
  Open();
  EXPECT_THAT(Read(), ElementsAre(Key("a")));
}

TEST_F(RocksDbTest, NoCutOfTheManifestLosesATableInSilence) {
  Open();
  Commit({{"a", "1"}});
  store_.reset();
  const Contents stopped = CopyOfFolder();
  const std::string manifest(ReadFile(folder_ / "CURRENT"), 0, std::string("MANIFEST-000000").size());
  for (size_t size = 0; size < stopped.at(manifest).size(); size += 7) {
    ReplaceFolder(stopped);
    fs::resize_file(folder_ / manifest, size);
    const absl::Status opened = TryOpen();
    if (opened.ok()) {
      EXPECT_THAT(Read(), ElementsAre(Key("a"))) << size;
    } else {
      EXPECT_THAT(opened.ToString(), HasSubstr("waybill repair")) << size;
      EXPECT_EQ(Files(".sst").size(), 1U) << size;
    }
  }
}

}  // namespace
}  // namespace waybill::store
