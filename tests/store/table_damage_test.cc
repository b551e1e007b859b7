// Tables that are damaged, cut or missing, and the salvage of damaged folders.
#include "broker/storage/store/memory_store.h"
#include "tests/store/rocksdb_fixture.h"

namespace waybill::store {
namespace {

constexpr int kKeys = 8;

// Large enough for a block of its own.
std::string Version(const char* name, int key) { return Numbered(name, key) + std::string(17 * kKiB, '.'); }

// The keys q0 to q7 have old values in one table, and new ones in another.
class TableDamageTest : public RocksDbTest {
 protected:
  void SetUp() override {
    RocksDbTest::SetUp();
    // With this much disk, a few small tables are not worth a compaction.
    options_.disk_bytes = 1024 * kMiB;
    Open();
    WriteAll("old");
    Open();
    WriteAll("new");
    store_.reset();
    table_ = TablesWith("new10000000").at(0);
    bytes_ = ReadFile(table_);
  }

  void WriteAll(const char* name) {
    Batch batch;
    for (int key = 0; key < kKeys; ++key) batch[Numbered("q", key)] = Version(name, key);
    Commit(batch);
  }

  std::vector<fs::path> TablesWith(const std::string& text) const {
    std::vector<fs::path> tables = Files(".sst");
    std::erase_if(tables,
                  [&](const fs::path& table) { return ReadFile(table).find(text) == std::string::npos; });
    return tables;
  }

  void DamageValueOf(int key) const { FlipBit(table_, bytes_.find(Numbered("new", key)) + 100); }

  // The keys that are lost. Expects that the rest have their new values, and that Get, Scan and Damage agree.
  static std::vector<int> LostKeys(const Reader& reader) {
    const Contents scanned = ReadAll(reader);
    std::vector<int> lost;
    for (int number = 0; number < kKeys; ++number) {
      const std::string key = Numbered("q", number);
      const auto value = reader.Get(key);
      const auto covers = [&](const DamagedRange& range) { return range.begin <= key && key < range.end; };
      if (absl::IsDataLoss(value.status())) {
        lost.push_back(number);
        EXPECT_FALSE(scanned.contains(key)) << key;
        EXPECT_TRUE(std::ranges::any_of(reader.Damage(), covers)) << key;
      } else {
        EXPECT_TRUE(value.ok() && *value == Version("new", number)) << key << ": " << value.status();
        EXPECT_TRUE(scanned.contains(key) && scanned.at(key) == Version("new", number)) << key;
      }
    }
    return lost;
  }

  fs::path table_;
  std::string bytes_;
};

TEST_F(TableDamageTest, ADamagedBlockLosesOnlyItsOwnKeysAlsoAfterARestart) {
  DamageValueOf(3);
  const std::string damaged = ReadFile(table_);
  Open();
  EXPECT_THAT(LostKeys(*store_), ElementsAre(3));
  EXPECT_THAT(store_->TakeFindings(), ElementsAre(IsAlarm(table_.filename().string())));
  EXPECT_TRUE(ReadFile(table_.string() + ".damaged") == damaged);
  const std::vector<DamagedRange> damage = store_->Damage();
  ASSERT_EQ(damage.size(), 1U);
  EXPECT_EQ(damage[0].begin, Numbered("q", 3));
  EXPECT_EQ(damage[0].end, Numbered("q", 3) + '\0');

  Open();
  EXPECT_EQ(store_->Damage(), damage);
  EXPECT_EQ(store_->Snapshot().value()->Damage(), damage);
  EXPECT_THAT(LostKeys(*store_), ElementsAre(3));
  EXPECT_THAT(store_->TakeFindings(), IsEmpty());
}

TEST_F(TableDamageTest, SeveralDamagedBlocksLoseOnlyTheirOwnKeys) {
  for (const int key : {0, 3, 4, 7}) DamageValueOf(key);
  Open();
  EXPECT_THAT(LostKeys(*store_), ElementsAre(0, 3, 4, 7));
  EXPECT_EQ(store_->Damage().size(), 4U);
}

TEST_F(TableDamageTest, DamageToTheFilterIndexPropertiesOrFooterLosesNothing) {
  const Contents intact = CopyOfFolder();
  const size_t data_end = bytes_.find(Numbered("new", kKeys - 1)) + Version("new", 0).size() + 13;
  for (size_t at = data_end; at < bytes_.size(); at += at + 53 < bytes_.size() ? 41 : 3) {
    ReplaceFolder(intact);
    FlipBit(table_, at, static_cast<int>(at % 8));
    ASSERT_NO_FATAL_FAILURE(Open()) << "at byte " << at;
    ASSERT_THAT(LostKeys(*store_), IsEmpty()) << "at byte " << at;
  }
}

TEST_F(RocksDbTest, ADamagedMessageTakesNoOtherRecordWithIt) {
  Open();
  Commit({{"c", "a mark in an older table"}});
  Open();
  Commit({{"N", "settings"}, {"q1", "small"}, {"q2", "MARK" + std::string(20 * kKiB, 'x')}, {"s", "index"}});
  store_.reset();
  const fs::path table = Files(".sst").back();
  FlipBit(table, ReadFile(table).find("MARK"));
  Open();
  EXPECT_THAT(Read(), ElementsAre(Key("N"), Key("c"), Key("q1"), Key("s")));
}

TEST_F(RocksDbTest, ADamagedBlockOfSmallRecordsHidesNoOtherKindInAnOlderTable) {
  Open();
  Commit({{"q1", "a message"}, {"s0", "a state that the damaged block may have replaced"}});
  Open();
  Commit({{"i1", "a locator"}, {"s1", "MARK"}, {"s2", "a state"}, {"x1", "a timer"}});
  store_.reset();
  const fs::path table = Files(".sst").back();
  FlipBit(table, ReadFile(table).find("MARK"));
  Open();
  EXPECT_THAT(Read(), ElementsAre(Key("i1"), Key("q1"), Key("x1")));
}

TEST_F(TableDamageTest, ADamagedKeyLosesOnlyItsOwnBlock) {
  FlipBit(table_, bytes_.find(Numbered("q", 3)) + 8);
  Open();
  EXPECT_THAT(LostKeys(*store_), ElementsAre(3));
}

TEST_F(TableDamageTest, ACutTableKeepsItsStart) {
  fs::resize_file(table_, bytes_.find(Numbered("new", 5)));
  Open();
  EXPECT_THAT(store_->TakeFindings(), ElementsAre(IsAlarm("records are lost")));
  EXPECT_THAT(LostKeys(*store_), ElementsAre(5, 6, 7));
}

TEST_F(TableDamageTest, AMissingTableLosesItsRange) {
  fs::remove(table_);
  Open();
  EXPECT_EQ(LostKeys(*store_).size(), size_t{kKeys});
  EXPECT_EQ(store_->Get("r").value(), std::nullopt);
}

TEST_F(TableDamageTest, DamageBeneathNewerValuesHidesNone) {
  fs::remove(TablesWith("old10000000").at(0));
  Open();
  EXPECT_THAT(LostKeys(*store_), IsEmpty());
}

TEST_F(TableDamageTest, TwoDamagedTablesBringBackNoOlderValue) {
  const fs::path older = TablesWith("old10000000").at(0);
  FlipBit(older, fs::file_size(older) - 1);
  DamageValueOf(3);
  Open();
  EXPECT_THAT(LostKeys(*store_), ElementsAre(3));
  EXPECT_EQ(store_->TakeFindings().size(), 2U);
}

TEST_F(TableDamageTest, KeysWrittenOrErasedSinceAreKnown) {
  for (const int key : {1, 2, 3, 4, 5}) DamageValueOf(key);
  Open();
  Commit({{Numbered("q", 1), "before it is found"}, {Numbered("q", 2), std::nullopt}});
  EXPECT_EQ(store_->Get(Numbered("q", 3)).status().code(), StatusCode::kDataLoss);
  Commit({{Numbered("q", 4), "after"}, {Numbered("q", 5), std::nullopt}});
  Open();
  EXPECT_EQ(Read(Numbered("q", 1), Numbered("q", 6)),
            (Contents{{Numbered("q", 1), "before it is found"}, {Numbered("q", 4), "after"}}));
  for (const int key : {2, 5}) EXPECT_EQ(store_->Get(Numbered("q", key)).value(), std::nullopt);
  EXPECT_EQ(store_->Get(Numbered("q", 3)).status().code(), StatusCode::kDataLoss);
}

TEST_F(TableDamageTest, CommitsGoOnWhenACompactionMeetsTheDamage) {
  Open();
  DamageValueOf(3);
  // No read comes near the damage, but these keys lie on both sides of it.
  for (int i = 0; i < 100; ++i)
    ASSERT_NO_FATAL_FAILURE(Commit({{Numbered("z", i), std::string(64 * kKiB, 'x')}, {"a", ""}}));
  ASSERT_TRUE(ReclaimUntil([&] { return !store_->Damage().empty(); }, /*urgent=*/true));
  EXPECT_THAT(store_->TakeFindings(), ElementsAre(IsAlarm("records are lost")));
  for (int i = 0; i < 100; ++i) Commit({{Numbered("z", i), std::nullopt}});
  EXPECT_TRUE(ReclaimUntil([&] { return TablesWith(std::string(100, 'x')).empty(); }, /*urgent=*/true));
  EXPECT_THAT(LostKeys(*store_), ElementsAre(3));
}

TEST_F(TableDamageTest, AScanGoesOnWhenItsVisitorMeetsTheDamage) {
  DamageValueOf(6);
  Open();
  int visits = 0;
  const absl::Status scanned = store_->Scan("q", "r", [&](std::string_view key, std::string_view value) {
    EXPECT_EQ(store_->Get(Numbered("q", 6)).status().code(), StatusCode::kDataLoss);
    EXPECT_EQ(key.substr(1), value.substr(3, key.size() - 1));
    return ++visits > 0;
  });
  EXPECT_EQ(scanned, absl::OkStatus());
  EXPECT_EQ(visits, kKeys - 1);
}

TEST_F(TableDamageTest, ASnapshotThatMeetsTheDamageFails) {
  DamageValueOf(3);
  Open();
  const std::unique_ptr<Reader> snapshot = store_->Snapshot().value();
  EXPECT_EQ(snapshot->Scan("", "z", [](std::string_view, std::string_view) { return true; }).code(),
            StatusCode::kDataLoss);
  EXPECT_THAT(LostKeys(*store_), ElementsAre(3));
}

class SalvageTest : public TableDamageTest {
 protected:
  void TearDown() override {
    EXPECT_TRUE(CopyOfFolder() == before_) << "the folder was changed";
    TableDamageTest::TearDown();
  }

  Salvage OpenForSalvage(const SalvageOptions& options = {}) {
    before_ = CopyOfFolder();
    return OpenRocksDbForSalvage(folder_, options).value();
  }

  // Leaves the commits "a", "b" and "c" in the log.
  fs::path CommitAndKill() {
    Open();
    for (const char* key : {"a", "b", "c"}) Commit({{key, std::string("value of ") + key}});
    Kill();
    return Files(".log").back();
  }

  Contents before_;
};

TEST_F(SalvageTest, FindsNothingWrongWithAHealthyFolder) {
  CommitAndKill();
  const Salvage salvage = OpenForSalvage();
  EXPECT_THAT(salvage.findings, IsEmpty());
  EXPECT_EQ(ReadAll(*salvage.reader).size(), kKeys + 3U);
  EXPECT_EQ(TryOpen().code(), StatusCode::kFailedPrecondition);
}

TEST_F(SalvageTest, ReadsAroundADamagedTableAndAMissingLog) {
  CommitAndKill();
  for (const fs::path& log : Files(".log")) fs::remove(log);
  DamageValueOf(3);
  const Salvage salvage = OpenForSalvage();
  EXPECT_THAT(salvage.findings, testing::IsSupersetOf({IsAlarm("is missing"), IsAlarm("records are lost")}));
  EXPECT_EQ(salvage.reader->Damage().size(), 1U);
  EXPECT_THAT(LostKeys(*salvage.reader), ElementsAre(3));
}

TEST_F(SalvageTest, KeepsTheCommitsAfterADamagedOne) {
  const fs::path log = CommitAndKill();
  FlipBit(log, ReadFile(log).find("value of b"));
  const Salvage salvage = OpenForSalvage();
  EXPECT_THAT(salvage.findings, ElementsAre(IsAlarm("is corrupt at byte")));
  EXPECT_THAT(ReadAll(*salvage.reader, "a", "d"), ElementsAre(Key("a"), Key("c")));
}

TEST_F(SalvageTest, RebuildsAMissingManifest) {
  CommitAndKill();
  fs::remove(folder_ / ReadFile(folder_ / "CURRENT").substr(0, std::string("MANIFEST-000000").size()));
  const Salvage salvage = OpenForSalvage();
  EXPECT_THAT(salvage.findings, ElementsAre(IsAlarm("manifest")));
  EXPECT_THAT(LostKeys(*salvage.reader), IsEmpty());
  EXPECT_EQ(ReadAll(*salvage.reader).size(), kKeys + 3U);
}

TEST_F(SalvageTest, KnowsEarlierDamageAndGivesOlderValuesOnlyOnRequest) {
  fs::remove(table_);
  Open();
  store_.reset();
  EXPECT_EQ(LostKeys(*OpenForSalvage().reader).size(), size_t{kKeys});
  const Salvage salvage = OpenForSalvage({.include_older_values = true});
  EXPECT_TRUE(salvage.reader->Get(Numbered("q", 3)).value() == Version("old", 3));
}

TEST(MemoryStoreTest, ADamagedRangeLosesKeysUntilTheyAreWrittenOrErased) {
  MemoryStore store;
  ASSERT_TRUE(store.Commit({{"a", "1"}, {"b", "2"}, {"c", "3"}, {"d", "4"}, {"e", "5"}}).ok());
  store.MarkDamaged({.begin = "b", .end = "e", .cause = "a test"});
  ASSERT_TRUE(store.Commit({{"c", "6"}, {"d", std::nullopt}}).ok());
  EXPECT_THAT(store.TakeFindings(), ElementsAre(IsAlarm("a test")));
  EXPECT_EQ(store.Snapshot().value()->Damage().size(), 1U);
  EXPECT_EQ(ReadAll(store), (Contents{{"a", "1"}, {"c", "6"}, {"e", "5"}}));
  EXPECT_EQ(store.Get("b").status().code(), StatusCode::kDataLoss);
  EXPECT_EQ(store.Get("d").value(), std::nullopt);
}

}  // namespace
}  // namespace waybill::store
