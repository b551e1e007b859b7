// The migration from format 1, on what release 0.1 wrote and on a generated store of several pages.

#include "broker/storage/records/migration.h"

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "broker/core/node.h"
#include "broker/storage/store/rocksdb_store.h"
#include "broker/tools/backup/restore.h"
#include "tests/support/scratch_folder.h"
#include "tests/unit/queue_fixture.h"
#ifdef WITH_SQL
#include "broker/storage/store/sql/sql_store.h"
#endif

namespace waybill::core {
namespace {

using records::Kind;

constexpr Millis kHour = 3'600'000;
// The clocks at the generated store's last commit. Its results and idempotency keys are an hour old.
constexpr Now kStoppedAt{.wall = 1'800'000'000'000, .steady = 10 * kHour};
constexpr int kGeneratedCount = 2100;

store::Batch ContentsOf(const store::Reader& store, const std::string& prefix = "") {
  const records::Range range{.begin = prefix,
                             .end = prefix.empty() ? "\xff" : records::PrefixEnd(prefix),
                             .max_keys = SIZE_MAX,
                             .max_bytes = SIZE_MAX};
  const auto page = records::ReadValues(store, range).value();
  return {page.items.begin(), page.items.end()};
}

void AddRetained(const std::string& key, storage::Retained value, store::Batch& batch) {
  value.set_until_steady_ms(kStoppedAt.steady + (23 * kHour));
  batch[key] = value.SerializeAsString();
  batch[records::Key(Kind::kFormat1Timer).Number(value.until_steady_ms()).Rest(key)] = "";
}

// Format 1 kept a parked or retrying message whole in its own record.
std::string WholeMessage(const std::string& key, uint64_t position) {
  storage::MessageList list;
  storage::StoredMessage& stored = *list.add_messages();
  stored.set_position(position);
  stored.mutable_message()->mutable_id()->set_number(position);
  stored.mutable_message()->set_key(key);
  stored.mutable_message()->set_payload(absl::StrCat(position));
  return list.SerializeAsString();
}

// Each key has two messages. The first retries in an hour if `blocked`, and is parked like the second if not.
void AddKey(const std::string& key, uint64_t first, bool blocked, store::Batch& batch) {
  batch[blocked ? records::RetryingKey("Mail", kStoppedAt.steady + kHour, first)
                : records::ParkedKey("Mail", key, first)] = WholeMessage(key, first);
  batch[records::ParkedKey("Mail", key, first + 1)] = WholeMessage(key, first + 1);
  storage::BlockedKey record;
  record.set_holder(blocked ? first : 0);
  record.set_parked(blocked ? 1 : 2);
  record.set_first_parked(blocked ? first + 1 : first);
  batch[records::BlockedKeyKey("Mail", key)] = record.SerializeAsString();
}

store::Batch GeneratedStore() {
  storage::Node node;
  node.set_name("local");
  node.set_wall_at_ms(kStoppedAt.wall);
  node.set_steady_ms(kStoppedAt.steady);
  storage::Queue queue;
  queue.set_messages(uint64_t{2} * kGeneratedCount);
  queue.set_last_position(queue.messages());
  queue.set_head(queue.messages() + 1);
  store::Batch batch{{records::Prefix(Kind::kFormat), "1"},
                     {records::Prefix(Kind::kNode), node.SerializeAsString()},
                     {records::Prefix(Kind::kQueue, "Mail"), queue.SerializeAsString()}};
  for (int i = 0; i < kGeneratedCount; ++i) {
    storage::Retained value;
    value.mutable_result()->mutable_id()->set_number(i + 1);
    value.mutable_result()->set_payload("a reply");
    AddRetained(records::ResultKey(value.result().id()), value, batch);
    value.mutable_first_call()->set_digest(i);
    AddRetained(records::FirstCallKey("Shop", "Mail", absl::StrCat(i)), value, batch);
    AddKey(absl::StrCat("k", i), (2 * i) + 1, /*blocked=*/i % 2 == 0, batch);
  }
  return batch;
}

// Fails every commit after the first few, as if the broker had been killed there.
class InterruptedStore final : public store::MemoryStore {
 public:
  InterruptedStore(const store::Batch& contents, int commits) : commits_left_(commits) {
    EXPECT_EQ(MemoryStore::Commit(contents), absl::OkStatus());
  }
  absl::Status Commit(const store::Batch& batch) override {
    return commits_left_-- > 0 ? MemoryStore::Commit(batch) : absl::AbortedError("interrupted");
  }

 private:
  int commits_left_;
};

class MigrationTest : public ::testing::TestWithParam<std::string> {
 protected:
  std::unique_ptr<store::Store> OpenCopy() {
    const std::filesystem::path kept = FORMAT_1_DIR;
    if (GetParam() == "rocksdb") {
      std::filesystem::copy(kept / "rocksdb", folder_.PathOf("data"));
      return store::OpenRocksDb(folder_.PathOf("data")).value();
    }
#ifdef WITH_SQL
    if (GetParam() == "sqlite") {
      std::filesystem::copy(kept / "store.sqlite", folder_.path());
      return store::OpenSql(sql::Database::Parse("sqlite://" + folder_.PathOf("store.sqlite")).value())
          .value();
    }
#endif
    auto store = std::make_unique<store::MemoryStore>();
    EXPECT_EQ(GetParam() == "backup" ? backup::Restore(kept / "backup", *store).status()
                                     : store->Commit(GeneratedStore()),
              absl::OkStatus());
    return store;
  }

 private:
  test_support::ScratchFolder folder_;
};

TEST_P(MigrationTest, InterruptedAfterEveryCommitItEndsWithTheSameContents) {
  const std::unique_ptr<store::Store> store = OpenCopy();
  store::Batch contents = ContentsOf(*store);
  ASSERT_EQ(records::Migrate(*store, {}), absl::OkStatus());

  int runs = 0;
  for (bool needed = true; needed; ++runs) {
    ASSERT_LT(runs, 100);
    InterruptedStore interrupted(contents, /*commits=*/1);
    const absl::Status migrated = records::Migrate(interrupted, {});
    needed = records::NeedsMigration(interrupted).value();
    EXPECT_EQ(needed, !migrated.ok());
    contents = ContentsOf(interrupted);
    EXPECT_EQ(contents.at(records::Prefix(Kind::kFormat)), "2");
  }
  EXPECT_GE(runs, GetParam() == "generated" ? 8 : 3);
  EXPECT_TRUE(contents == ContentsOf(*store));
}

TEST_P(MigrationTest, ItRewritesNoMessageResultOrIdempotencyKey) {
  const std::unique_ptr<store::Store> store = OpenCopy();
  const std::unique_ptr<store::Reader> before = store->Snapshot().value();
  ASSERT_EQ(records::Migrate(*store, {}), absl::OkStatus());
  for (const Kind kind : {Kind::kSegment, Kind::kParked, Kind::kRetrying, Kind::kDelayed, Kind::kDead,
                          Kind::kResult, Kind::kFirstCall}) {
    const std::string prefix = records::Prefix(kind);
    EXPECT_TRUE(ContentsOf(*store, prefix) == ContentsOf(*before, prefix)) << prefix;
  }
  const auto count = [&](Kind kind) { return ContentsOf(*store, records::Prefix(kind)).size(); };
  EXPECT_EQ(count(Kind::kFormat1Timer), 0);
  EXPECT_GT(count(Kind::kFirstCall), 0);
  EXPECT_EQ(count(Kind::kFirstCallAges), count(Kind::kFirstCall));
  EXPECT_EQ(count(Kind::kUnfetchedResults), count(Kind::kResult));
}

TEST_P(MigrationTest, EveryKeyedMessageIsFoundThroughTheIndexes) {
  const std::unique_ptr<store::Store> store = OpenCopy();
  ASSERT_EQ(records::Migrate(*store, {}), absl::OkStatus());
  records::PayloadCache payloads;
  records::MessageReader reader(*store, payloads);
  const records::Range indexes = records::Range::Under(records::Prefix(Kind::kSearchIndex));
  std::map<std::string, size_t> counts;
  for (const Kind kind : {Kind::kSegment, Kind::kParked, Kind::kRetrying, Kind::kDelayed, Kind::kDead,
                          Kind::kShipped, Kind::kHistory}) {
    for (const records::FoundMessage& found :
         reader.ReadMessages(records::Range::Under(records::Prefix(kind))).items)
      ++counts[found.message.key()];
  }
  counts.erase("");
  ASSERT_FALSE(counts.empty());
  // The generated store has thousands of keys, in no more than the ways of the first few.
  while (counts.size() > 20) counts.erase(std::prev(counts.end()));
  for (const auto& [key, count] : counts) {
    size_t found = 0;
    for (const records::SearchHit& hit : reader.Search(indexes, records::SearchTerm{.value = key}).items)
      found += hit.messages.size();
    EXPECT_EQ(found, count) << key;
  }
}

INSTANTIATE_TEST_SUITE_P(Stores, MigrationTest, ::testing::Values("rocksdb", "backup", "generated"),
                         [](const auto& store) { return store.param; });
#ifdef WITH_SQL
INSTANTIATE_TEST_SUITE_P(Sql, MigrationTest, ::testing::Values("sqlite"));
#endif

class MigratedStoreTest : public QueueFixture {
 protected:
  MigratedStoreTest() {
    now_ = kStoppedAt;
    EXPECT_EQ(store_.Commit(GeneratedStore()), absl::OkStatus());
  }

  // Starts a whole node on the store, and runs it until it is idle.
  void RunNodeAfter(Millis downtime) {
    const records::KeepTimes keep{settings_.keep_results, settings_.keep_idempotency_keys};
    Node node(settings_, records::Load(store_, "local", keep).value(), 1,
              {.wall = kStoppedAt.wall + downtime});
    records::PayloadCache payloads;
    Effects& effects = node.effects();
    for (node.Turn(), node.PrepareCommit(); !effects.writes.empty() || !effects.reads.empty();
         node.Turn(), node.PrepareCommit()) {
      ASSERT_EQ(store_.Commit(std::exchange(effects.writes, {})), absl::OkStatus());
      records::MessageReader reader(store_, payloads);
      const auto reads = std::exchange(effects.reads, {});
      for (const auto& read : reads) read->Run(reader, store_);
      for (const auto& read : reads) read->Finish();
    }
  }

  void ExpectKept(size_t count) const {
    for (const Kind kind : {Kind::kResult, Kind::kUnfetchedResults, Kind::kFirstCall, Kind::kFirstCallAges})
      EXPECT_EQ(CountRecords(kind), count) << static_cast<char>(kind);
  }

  void SetKeepTimes(absl::Duration time) { settings_.keep_results = settings_.keep_idempotency_keys = time; }
};

TEST_F(MigratedStoreTest, ResultsAndIdempotencyKeysLastAsLongAsBefore) {
  RunNodeAfter(22 * kHour);
  ExpectKept(kGeneratedCount);
  RunNodeAfter(24 * kHour);
  ExpectKept(0);
}

TEST_F(MigratedStoreTest, AKeepTimeLoweredAfterTheMigrationApplies) {
  RunNodeAfter(0);
  SetKeepTimes(absl::Minutes(30));
  RunNodeAfter(1000);
  ExpectKept(0);
}

TEST_F(MigratedStoreTest, AKeepTimeLoweredWithTheUpgradeApplies) {
  SetKeepTimes(absl::Hours(2));
  RunNodeAfter(0);
  ExpectKept(kGeneratedCount);
  RunNodeAfter(3 * kHour);
  ExpectKept(0);
}

// The migration cannot know the setting under which they were written.
TEST_F(MigratedStoreTest, AKeepTimeRaisedWithTheUpgradeLosesNothingEarly) {
  SetKeepTimes(absl::Hours(24 * 7));
  RunNodeAfter(22 * kHour);
  ExpectKept(kGeneratedCount);
}

TEST_F(MigratedStoreTest, BlockedKeysStayBlockedAndAllDrainInOrder) {
  Restart();
  Send("new", {.key = "k0"});
  Labels labels = Drain();
  EXPECT_EQ(labels.size(), kGeneratedCount);
  Advance(absl::Hours(1));
  std::ranges::copy(Drain(), std::back_inserter(labels));

  std::map<std::string, size_t> turn;
  for (const std::string& label : labels) turn.emplace(label, turn.size());
  ASSERT_EQ(turn.size(), (2 * kGeneratedCount) + 1);
  for (int first = 1; first < 2 * kGeneratedCount; first += 2)
    ASSERT_LT(turn.at(absl::StrCat(first)), turn.at(absl::StrCat(first + 1)));
  EXPECT_LT(turn.at("2"), turn.at("new"));
  EXPECT_TRUE(queue().empty());
  EXPECT_EQ(CountRecords(Kind::kBlockedKey) + CountRecords(Kind::kRunnableKey), 0);
}

}  // namespace
}  // namespace waybill::core
