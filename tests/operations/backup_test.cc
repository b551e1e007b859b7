// `waybill backup` and `waybill restore`.
#include <atomic>
#include <filesystem>
#include <thread>

#include "broker/storage/records/keys.h"
#include "broker/storage/records/startup_state.h"
#include "broker/storage/store/memory_store.h"
#include "broker/tools/backup/restore.h"
#include "tests/operations/fixture.h"
#include "waybill/testing/test_broker.h"

namespace waybill::operations_test {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMiB = size_t{1} << 20;

// No two parts of the text are alike, so a comparison notices pieces that were joined wrongly.
std::string NumberedText(size_t size) {
  std::string text;
  for (int number = 0; text.size() < size; ++number) text += std::to_string(number).append(99, '.');
  return text.substr(0, size);
}

class BackupTest : public ::testing::Test {
 protected:
  std::string Folder(const char* name = "backup") const { return broker_.folder().PathOf(name); }

  void LoseTheDataAndRestore() {
    broker_.Kill();
    fs::remove_all(Folder("waybill-data"));
    ASSERT_THAT(broker_.Cli({"restore", "backup", "--config", "waybill.toml"}),
                Prints("restored node local"));
    broker_.Start();
  }

  BrokerProcess broker_;
};

// A handler moves numbered messages from one queue to another, so only a copy of one instant has each once.
TEST_F(BackupTest, OneTakenUnderLoadRestoresAndDelivers) {
  int before = 0;
  {
    const Client sender = Connect(broker_.address());
    for (int i = 0; i < 12; ++i) Value(sender.Send("Backlog", std::string(kMiB, 'x')));
    const Client mover = Connect(broker_.address(), "Mover");
    const auto move = [](Context& context, const std::string& payload) {
      context.Send("Done", payload, {.key = "one"});
      return std::string();
    };
    ASSERT_TRUE(mover.OnMessage(move).ok());
    std::atomic<int> accepted = 0;
    std::jthread load([&](const std::stop_token& stop) {
      while (!stop.stop_requested() && sender.Send("Mover", std::to_string(accepted), {.key = "one"}).ok())
        ++accepted;
    });
    ASSERT_TRUE(Eventually([&] { return accepted >= 100; }));
    before = accepted;
    ASSERT_THAT(broker_.Cli({"backup", "backup"}), Prints("backed up node local"));
    EXPECT_TRUE(Eventually([&, after = accepted.load()] { return accepted > after; }));
  }
  LoseTheDataAndRestore();

  const Client done = Connect(broker_.address(), "Done");
  const auto moved = static_cast<int>(StatusOf(done, "Done").messages());
  const int all = moved + static_cast<int>(StatusOf(done, "Mover").messages());
  EXPECT_GE(all, before);
  EXPECT_EQ(StatusOf(done, "Backlog").bytes(), 12 * kMiB);
  const Client mover = Connect(broker_.address(), "Mover");
  for (int number = 0; number < all; ++number)
    ASSERT_EQ(TakeNext(number < moved ? done : mover), std::to_string(number));
}

TEST_F(BackupTest, AValueMayBeLargerThanAnyFrame) {
  const std::string large = NumberedText(20 * kMiB);
  Value(Connect(broker_.address()).Send("Inbox", large));
  broker_.Kill();
  broker_.folder().Write("waybill.toml", "broker.max_message_size = '1KiB'");
  broker_.Start();
  ASSERT_THAT(broker_.Cli({"backup", "backup", "--json"}), Prints(R"({"node":"local","taken_at":"20)"));

  broker_.folder().Write("waybill.toml", "");
  LoseTheDataAndRestore();
  EXPECT_TRUE(TakeNext(Connect(broker_.address(), "Inbox")) == large);
}

TEST_F(BackupTest, FilesArePrivateAndSha256sumChecksThem) {
  ASSERT_THAT(broker_.Cli({"backup", "backup/"}), Prints("backed up"));
  ASSERT_THAT(broker_.Cli({"restore", "backup", "--data", "restored"}), Prints("restored"));
  for (const char* name : {"backup", "backup/records", "backup/SHA256SUMS", "restored", "restored/CURRENT"})
    EXPECT_EQ(fs::status(Folder(name)).permissions() & ~fs::perms::owner_all, fs::perms::none) << name;
  EXPECT_THAT(RunToEnd({"/usr/bin/sha256sum", "-c", "SHA256SUMS"}, {}, {.directory = Folder()}),
              Prints("records: OK"));
}

TEST_F(BackupTest, NothingIsOverwritten) {
  Value(Connect(broker_.address()).Send("Inbox", "first"));
  ASSERT_THAT(broker_.Cli({"backup", "backup"}), Prints("backed up"));
  Value(Connect(broker_.address()).Send("Inbox", "second"));
  EXPECT_THAT(broker_.Cli({"backup", "backup"}), FailsWith("is not empty"));
  EXPECT_THAT(broker_.Cli({"restore", "backup", "--check"}), Prints("a whole backup of node local"));

  EXPECT_THAT(broker_.Cli({"restore", "backup", "--data", "waybill-data"}),
              FailsWith("in use by another broker"));
  broker_.Kill();
  EXPECT_THAT(broker_.Cli({"restore", "backup", "--data", "waybill-data"}),
              FailsWith("the store is not empty"));
  broker_.Start();
  EXPECT_EQ(StatusOf(Connect(broker_.address()), "Inbox").messages(), 2);
}

TEST_F(BackupTest, OneThatFailsLeavesNothing) {
  EXPECT_THAT(broker_.Cli({"backup", "backup", "--node", "nowhere"}), FailsWith("nowhere"));
  EXPECT_FALSE(fs::exists(Folder()));
}

TEST_F(BackupTest, RestoreNeedsOneTargetThatLasts) {
  ASSERT_THAT(broker_.Cli({"backup", "backup"}), Prints("backed up"));
  EXPECT_EQ(broker_.Cli({"restore", "backup"}).exit_code, 2);
  broker_.folder().Write("memory.toml", "broker.storage = 'memory'");
  EXPECT_THAT(broker_.Cli({"restore", "backup", "--config", "memory.toml"}), FailsWith("would keep nothing"));
}

TEST_F(BackupTest, ADamagedOrUnfinishedOneIsRefusedBeforeAStoreIsMade) {
  Value(Connect(broker_.address()).Send("Inbox", "hello"));
  ASSERT_THAT(broker_.Cli({"backup", "backup"}), Prints("backed up"));
  const std::string intact = broker_.folder().Read("backup/records");
  for (size_t at = 0; at < intact.size(); ++at) {
    std::string flipped = intact;
    flipped[at] ^= 0x10;
    for (const std::string& damaged : {flipped, intact.substr(0, at)}) {
      broker_.folder().Write("backup/records", damaged);
      ASSERT_FALSE(backup::Verify(Folder()).ok()) << "at byte " << at;
    }
  }

  const auto restore = [&](const std::string& records) {
    broker_.folder().Write("backup/records", records);
    return broker_.Cli({"restore", "backup", "--data", "restored"});
  };
  EXPECT_THAT(restore(std::string(intact).replace(intact.find("hello"), 1, "j")), FailsWith("its checksum"));
  EXPECT_THAT(restore(std::string(intact).replace(intact.find('1'), 1, "2")), FailsWith("a newer Waybill"));
  fs::remove(Folder("backup/SHA256SUMS"));
  EXPECT_THAT(restore(intact), FailsWith("was not finished"));
  EXPECT_THAT(broker_.Cli({"restore", "absent", "--data", "restored"}), FailsWith("there is no backup"));
  EXPECT_FALSE(fs::exists(Folder("restored")));
}

struct FailingStore final : store::MemoryStore {
  absl::Status Commit(const store::Batch& batch) override {
    return commits_left-- > 0 ? MemoryStore::Commit(batch) : absl::UnavailableError("interrupted");
  }
  int commits_left = 0;
};

void WriteBackup(const std::string& folder, const store::Batch& records) {
  backup::ArchiveWriter writer(folder);
  ASSERT_TRUE(writer.Begin(1).ok());
  for (const auto& [key, value] : records) ASSERT_TRUE(writer.Add(key, *value).ok());
  Value(writer.Finish());
}

store::Batch RecordsOf(const store::Reader& store) {
  store::Batch records;
  const auto keep = [&](std::string_view key, std::string_view value) {
    return records.emplace(key, value).second;
  };
  EXPECT_TRUE(store.Scan("", "\xff", keep).ok());
  return records;
}

TEST(RestoreTest, OneThatIsInterruptedStartsNoBrokerAndCanBeRepeated) {
  const ScratchFolder folder;
  store::MemoryStore original;
  Value(records::Load(original, "hub"));
  const store::Batch small = RecordsOf(original);
  store::Batch large = small;
  for (const char* key : {"a", "b", "c"}) large[records::StateKey("Shop", key)] = std::string(3 * kMiB, 'x');
  WriteBackup(folder.PathOf("small"), small);
  WriteBackup(folder.PathOf("large"), large);

  const auto restored = [](store::Batch records) {
    records[backup::kRestoredKey] = "";
    return records;
  };

  int commits = 1;
  for (;; ++commits) {
    FailingStore store;
    store.commits_left = commits;
    if (backup::Restore(folder.PathOf("large"), store).ok()) {
      EXPECT_TRUE(RecordsOf(store) == restored(large));
      break;
    }
    EXPECT_THAT(records::Load(store, "hub").status().ToString(), HasSubstr("has not finished"));
    store.commits_left = INT32_MAX;
    Value(backup::Restore(folder.PathOf("small"), store));
    EXPECT_TRUE(RecordsOf(store) == restored(small));
  }
  EXPECT_GT(commits, 3);
}

TEST(RestoreTest, AStoreOfANewerFormatIsRefused) {
  const ScratchFolder folder;
  const std::string newer = std::to_string(records::kFormatVersion + 1);
  WriteBackup(folder.path(), {{records::Prefix(records::Kind::kFormat), newer}});
  EXPECT_THAT(RunCli({"restore", folder.path(), "--check"}), FailsWith("format version " + newer));
}

class PagingTest : public ::testing::Test {
 protected:
  PagingTest() { Value(client_.Send("Inbox", std::string(3 * kMiB, 'x'))); }

  absl::StatusOr<admin::Response> Ask(const std::string& cursor) {
    admin::Request request;
    request.mutable_backup()->set_cursor(cursor);
    return Admin(client_).Ask(request);
  }

  testing::TestBroker broker_;
  const Client client_ = broker_.Connect("Test");
};

TEST_F(PagingTest, PagesShowTheStoreAsItWasAtTheFirst) {
  admin::Response page = Value(Ask(""));
  Value(client_.Send("Later", "hello"));
  size_t bytes = page.ByteSizeLong();
  while (!page.cursor().empty()) {
    page = Value(Ask(page.cursor()));
    bytes += page.ByteSizeLong();
    EXPECT_EQ(page.SerializeAsString().find("Later"), std::string::npos);
  }
  EXPECT_GT(bytes, 3 * kMiB);
}

TEST_F(PagingTest, ACursorServesOnce) {
  const std::string cursor = Value(Ask("")).cursor();
  const std::string next = Value(Ask(cursor)).cursor();
  for (const std::string& stale : {cursor, std::string("x")})
    EXPECT_TRUE(absl::IsFailedPrecondition(Ask(stale).status()));
  EXPECT_TRUE(Ask(next).ok());
}

TEST_F(PagingTest, AbandonedBackupsAreFewAndExpire) {
  const std::string abandoned = Value(Ask("")).cursor();
  std::string slow;
  for (int i = 0; i < 3; ++i) slow = Value(Ask("")).cursor();
  EXPECT_TRUE(absl::IsResourceExhausted(Ask("").status()));
  broker_.Advance(absl::Seconds(59));
  slow = Value(Ask(slow)).cursor();
  broker_.Advance(absl::Seconds(2));
  EXPECT_TRUE(absl::IsFailedPrecondition(Ask(abandoned).status()));
  EXPECT_TRUE(Ask(slow).ok());
  EXPECT_TRUE(Ask("").ok());
}

}  // namespace
}  // namespace waybill::operations_test
