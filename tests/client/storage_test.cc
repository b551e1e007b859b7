// The broker and its store: paging, failed writes, power cuts and a full disk.

#include <atomic>
#include <filesystem>
#include <fstream>
#include <random>

#include "broker/storage/records/keys.h"
#include "broker/storage/store/rocksdb_store.h"
#include "tests/client/fixture.h"
#include "tests/client/restartable_broker.h"
#include "tests/store/power_cut.h"
#include "tests/support/process.h"
#include "tests/support/scratch_folder.h"

namespace waybill::story {
namespace {

constexpr size_t kKiB = 1024;

// Counts what is read from a store, and fails a commit when told to.
class WatchedStore final : public store::BorrowedStore {
 public:
  struct Controls {
    store::MemoryStore memory;
    std::atomic<size_t> bytes_read = 0;
    std::atomic<bool> fail_next = false;
    // Whether the commit that fails is stored all the same.
    std::atomic<bool> failure_lands = false;

    RestartableBroker::OpenStore opener() {
      return [this] { return std::make_unique<WatchedStore>(*this); };
    }
  };

  explicit WatchedStore(Controls& controls) : BorrowedStore(controls.memory), controls_(controls) {}

  absl::Status Scan(std::string_view begin, std::string_view end, Visitor visit) const override {
    return BorrowedStore::Scan(begin, end, [&](std::string_view key, std::string_view value) {
      controls_.bytes_read += value.size();
      return visit(key, value);
    });
  }

  absl::Status Commit(const store::Batch& batch) override {
    if (!controls_.fail_next.exchange(false)) return BorrowedStore::Commit(batch);
    if (controls_.failure_lands) Must(BorrowedStore::Commit(batch));
    return absl::InternalError("the disk hiccupped");
  }

 private:
  Controls& controls_;
};

TEST(PagingTest, ABacklogLargerThanTheCacheComesFromDiskInOrder) {
  WatchedStore::Controls store;
  const RestartableBroker broker({.cache_bytes = 64 * kKiB}, store.opener());
  ShopAndDesk scene(broker.address());
  const Texts texts = Numbered(8000, kKiB);
  Gate gate;
  const DeskInstance instance = scene.StartDesk(HoldOn(texts[0], gate));
  scene.FileAll({texts.begin(), texts.begin() + 6000});
  gate.Open();
  scene.FileAll({texts.begin() + 6000, texts.end()});
  scene.AwaitDrained();
  EXPECT_TRUE(scene.journal.Take() == texts);
  EXPECT_GT(store.bytes_read, 4000 * kKiB);
}

TEST(PagingTest, ARestartReadsNoBacklog) {
  WatchedStore::Controls store;
  RestartableBroker broker({}, store.opener());
  ShopAndDesk scene(broker.address());
  scene.FileAll(Numbered(3000, kKiB));
  scene.FileAll(Numbered(3000, kKiB), {.delay = Hours(1)});
  broker.Stop();
  store.bytes_read = 0;
  broker.Start();
  scene.AwaitInstances(0);
  EXPECT_EQ(scene.StatusOfDesk().messages(), 6000);
  EXPECT_LT(store.bytes_read, 16 * kKiB);
}

TEST(PagingTest, AQueueFlowsThoughAnotherHasTheWholeCache) {
  const RestartableBroker broker({.cache_bytes = 64 * kKiB});
  ShopAndDesk scene(broker.address());
  Gate gate;
  const DeskInstance stuck = scene.StartDesk(HoldOn("slow", gate));
  scene.File("slow");
  scene.FileAll(Numbered(500, kKiB));

  const DeskProxy upstairs(scene.shop, "Attic");
  for (const std::string& text : Numbered(200)) Must(upstairs.File(NoteOf(text, "one key")));
  Journal journal;
  const DeskInstance attic("Attic", scene.Options(), journal, {});
  EXPECT_EQ(journal.Take(200), Numbered(200));
}

TEST(BoundsTest, TransientMessagesAreRefusedPastTheirMemory) {
  const RestartableBroker broker({.transient_bytes = 100 * kKiB});
  ShopAndDesk scene(broker.address());
  const Note large = NoteOf(std::string(60 * kKiB, 'x'));
  const CallOptions transient{.delivery = Delivery::kTransient};
  Must(scene.desk.File(large, transient));
  EXPECT_THAT(scene.desk.File(large, transient), IsRefused(kResourceExhausted, "transient messages"));
  EXPECT_THAT(scene.desk.File(large), IsOk());
  const DeskInstance instance = scene.StartDesk();
  scene.AwaitDrained();
  EXPECT_THAT(scene.desk.File(large, transient), IsOk());
}

TEST(BoundsTest, TheHistoryForgetsItsOldestPastItsSize) {
  const RestartableBroker broker({.history_bytes = 4 * kKiB});
  ShopAndDesk scene(broker.address());
  const DeskInstance instance = scene.StartDesk();
  const MessageId first = scene.File("first");
  scene.AwaitDrained();
  EXPECT_EQ(scene.Trace(first).state(), Report::HANDLED);
  for (int round = 0; round < 50; ++round) {
    scene.FileAll(Numbered(100));
    scene.AwaitDrained();
  }
  const MessageId last = scene.File("last");
  scene.AwaitDrained();
  EXPECT_THAT(Admin(scene.shop).Trace(first), Fails(kNotFound, "left the history"));
  EXPECT_EQ(scene.Trace(last).state(), Report::HANDLED);
}

TEST(StoreFormatTest, ANewerOneIsRefusedAndLeftAsItIs) {
  WatchedStore::Controls store;
  const std::string key = records::Prefix(records::Kind::kFormat);
  const std::string newer = std::to_string(records::kFormatVersion + 1);
  Must(store.memory.Commit({{key, newer}}));
  EXPECT_THAT(server::Broker::Start({.listen = {"127.0.0.1:0"}}, {.open_store = store.opener()}),
              Fails(kFailedPrecondition, "run a newer Waybill"));
  EXPECT_EQ(Must(store.memory.Get(key)), newer);
}

class FailedWriteTest : public ::testing::TestWithParam<bool> {
 protected:
  void FailNextCommit() {
    store.failure_lands = GetParam();
    store.fail_next = true;
  }

  WatchedStore::Controls store;
  RestartableBroker broker{{}, store.opener()};
  ShopAndDesk scene{broker.address()};
};

INSTANTIATE_TEST_SUITE_P(Commit, FailedWriteTest, ::testing::Bool(),
                         [](const auto& lands) { return lands.param ? "Stored" : "NotStored"; });

TEST_P(FailedWriteTest, TheSendIsRepeatedAndDeliveredOnce) {
  FailNextCommit();
  scene.File("x");
  EXPECT_FALSE(store.fail_next);
  const DeskInstance instance = scene.StartDesk();
  scene.AwaitDrained();
  EXPECT_THAT(scene.journal.Take(), ElementsAre("x"));
}

TEST_P(FailedWriteTest, TheHandlerRunsAgainOnlyIfItsOutcomeWasLost) {
  const DeskInstance instance = scene.StartDesk([&](Context&, const std::string&) {
    if (scene.journal.size() == 1) FailNextCommit();
    return absl::OkStatus();
  });
  EXPECT_EQ(Must(scene.desk.Order(NoteOf("x"))).text(), "re: x");
  EXPECT_THAT(scene.journal.Take(), SizeIs(GetParam() ? 1 : 2));
  EXPECT_EQ(scene.StatusOfDesk().handled(), 1);
}

TEST(PowerCutTest, ABrokerUnderLoadLosesNoAcceptedCall) {
  const test_support::ScratchFolder folder;
  store::PowerCut power;
  RestartableBroker broker({}, [&] { return store::OpenRocksDb(folder.path(), {.env = power.env()}); });
  ShopAndDesk scene(broker.address());
  const Texts texts = Numbered(12'000, 100);
  std::vector<Call<google::protobuf::Empty>> calls;
  for (const std::string& text : texts) {
    calls.push_back(scene.desk.async().File(NoteOf(text)));
    if (calls.size() % 2000 != 0) continue;
    Must(calls[calls.size() - 1500].Result(kPatience));
    power.Cut();
    broker.Stop();
    power.Restore();
    broker.Start();
  }
  for (const auto& call : calls) Must(call.Result(kPatience));
  scene.AwaitInstances(0);
  ASSERT_EQ(scene.StatusOfDesk().messages(), texts.size());
  const DeskInstance instance = scene.StartDesk();
  scene.AwaitDrained();
  EXPECT_TRUE(scene.journal.Take() == texts);
}

// A broker's process with its data on a 64 MiB tmpfs, in a mount namespace that ends with it.
class SmallDiskTest : public ::testing::Test {
 protected:
  void SetUp() override {
    std::filesystem::create_directory(folder_.PathOf("disk"));
    folder_.Write("waybill.toml", R"([broker]
                                     data = "disk/data"
                                     disk_reserve = "16MiB"
                                     max_message_size = "4MiB")");
    const auto trial = test_support::RunToEnd(OnSmallDisk({"true"}), {}, {.directory = folder_.path()});
    if (trial.exit_code != 0) GTEST_SKIP() << "cannot mount a tmpfs in a namespace: " << trial.err;
    broker_.emplace(OnSmallDisk({test_support::ProgramPath("waybill"), "broker", "--config", "waybill.toml",
                                 "--listen", port_.address()}),
                    test_support::ProcessOptions{.directory = folder_.path()});
    broker_->AwaitLine("listening on");
    scene.emplace(port_.address());
  }

  // A path on the small disk, as seen from outside the namespace.
  std::string PathOf(const char* name) const {
    return absl::StrCat("/proc/", broker_->pid(), "/cwd/disk/", name);
  }

  admin::NodeStatus::Disk DiskLevel() const { return scene->AskAdmin("status {}").status().disk(); }

  std::string BrokerLog() const { return broker_->err(); }
  auto StoreFailures() const {
    return std::ranges::count_if(test_support::Lines(BrokerLog()), [](const std::string& line) {
      return line.find("the store has failed") != std::string::npos;
    });
  }

  // Sends until the first refusal, and gives what was accepted.
  Texts FillUp(size_t size) {
    Texts accepted;
    for (absl::Status refusal; refusal.ok();) {
      std::vector<std::pair<std::string, Call<google::protobuf::Empty>>> calls;
      for (size_t bytes = 0; bytes < 512 * kKiB; bytes += size) {
        std::string text(size, '\0');
        std::ranges::generate(text, [this] { return static_cast<char>(random_()); });
        calls.emplace_back(text, scene->desk.async().File(NoteOf(text)));
      }
      for (auto& [text, call] : calls) {
        const absl::Status sent = call.Result(kPatience);
        if (sent.ok()) accepted.push_back(std::move(text));
        refusal.Update(sent);
      }
      EXPECT_THAT(refusal, ::testing::AnyOf(IsOk(), IsRefused(kResourceExhausted, "nearly full")));
    }
    return accepted;
  }

  void AwaitService() const {
    ASSERT_TRUE(Eventually([&] {
      return scene->TryAskAdmin("status {}").ok() && DiskLevel() == admin::NodeStatus::OPEN;
    })) << BrokerLog();
  }

 private:
  static std::vector<std::string> OnSmallDisk(const std::vector<std::string>& command) {
    std::vector<std::string> all = {"/usr/bin/env",
                                    "unshare",
                                    "--map-root-user",
                                    "--mount",
                                    "sh",
                                    "-c",
                                    R"(mount -t tmpfs -o size=64m tmpfs disk && exec "$@")",
                                    "sh"};
    all.insert(all.end(), command.begin(), command.end());
    return all;
  }

  test_support::ScratchFolder folder_;
  test_support::LoopbackPort port_;
  std::optional<test_support::Process> broker_;
  std::mt19937 random_;

 protected:
  std::optional<ShopAndDesk> scene;
};

TEST_F(SmallDiskTest, ItFillsUpRefusesDrainsAndServesAgain) {
  for (const size_t size : {kKiB, 100 * kKiB, kKiB}) {
    const Texts accepted = FillUp(size);
    EXPECT_GT(accepted.size() * size, 8 * kKiB * kKiB);
    EXPECT_THAT(scene->shop.Send("Attic", "needs no disk", {.delivery = Delivery::kTransient}), IsOk());
    {
      const DeskInstance instance = scene->StartDesk();
      scene->AwaitDrained();
    }
    EXPECT_TRUE(scene->journal.Take() == accepted);
    AwaitService();
    // Space comes back in steps, and the next round is to find most of it.
    ASSERT_TRUE(Eventually(
        [&] { return scene->AskAdmin("status {}").status().disk_free_bytes() > 32 * kKiB * kKiB; }));
  }
}

TEST_F(SmallDiskTest, ServiceResumesOnceAnotherProgramHasFreedTheLastByte) {
  scene->FileAll(Numbered(100));
  std::ofstream hog(PathOf("hog"));
  ASSERT_TRUE(hog.is_open());
  // Settings are written at any level of the disk, and these need more than the rest of the log's last page.
  std::string settings;
  for (const std::string& name : Numbered(1000)) settings += "methods { name: 'a.B/C" + name + "' } ";
  // The store first gives up its spare file, so the other program must take that room too.
  const auto take_all_room = [&] {
    for (hog.clear(); hog << std::string(4 * kKiB, 'x') << std::flush;) {
    }
  };
  ASSERT_TRUE(Eventually([&] {
    take_all_room();
    return !scene->TryAskAdmin("add_application { name: 'Attic' " + settings + "}").ok();
  })) << BrokerLog();
  const auto squeezed = scene->desk.async().File(NoteOf("while it cannot write"));
  ASSERT_TRUE(Eventually([&] { return StoreFailures() >= 1; })) << BrokerLog();
  hog.close();
  std::filesystem::remove(PathOf("hog"));

  EXPECT_THAT(squeezed.Result(kPatience), IsOk()) << BrokerLog();
  AwaitService();
  scene->File("afterwards");
  const DeskInstance instance = scene->StartDesk();
  scene->AwaitDrained();
  EXPECT_EQ(scene->journal.size(), 102);
}

}  // namespace
}  // namespace waybill::story
