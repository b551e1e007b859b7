// `waybill repair` on real folders, and the check before a migration.
#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/records/reader.h"
#include "broker/storage/store/rocksdb_store.h"
#include "tests/operations/fixture.h"
#include "waybill/storage.pb.h"

namespace waybill::operations_test::repair {
namespace {

namespace fs = std::filesystem;
using records::Kind;
using ::testing::AllOf;
using ::testing::ElementsAre;
using Contents = std::map<std::string, std::string>;

constexpr const char* kFormat1 = WAYBILL_SOURCE_DIR "/tests/compatibility/format_1";

std::string ReadFile(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

Contents FilesIn(const fs::path& folder) {
  Contents files;
  for (const fs::path& file : fs::directory_iterator(folder)) files[file.filename()] = ReadFile(file);
  return files;
}

Contents RecordsIn(const std::string& folder, const std::string& prefix = "") {
  const records::Range all = {.end = "\xff", .max_keys = SIZE_MAX, .max_bytes = SIZE_MAX};
  const auto page = Value(records::ReadValues(*Value(store::OpenRocksDb(folder)),
                                              prefix.empty() ? all : records::Range::Under(prefix)));
  return {page.items.begin(), page.items.end()};
}

// Keeps a failure's output to the records that differ.
Contents Without(const Contents& records, const Contents& others) {
  Contents rest;
  std::ranges::set_difference(records, others, std::inserter(rest, rest.end()));
  return rest;
}

class RepairTest : public ::testing::Test {
 protected:
  std::string Data() const { return broker_.folder().PathOf("waybill-data"); }
  std::string Repaired() const { return Data() + ".repaired"; }
  Finished TryToStart() const { return broker_.Cli({"broker", "--listen", "127.0.0.1:0", "--http", "off"}); }

  Finished Repair(std::vector<std::string> flags = {}) const {
    flags.insert(flags.begin(), {"repair", "--data", "waybill-data/"});
    return broker_.Cli(flags);
  }

  // Repairs the folder, which must stay as it is, and starts the broker on the new one.
  Finished RepairAndStart(const std::vector<std::string>& flags = {}) {
    const Contents before = FilesIn(Data());
    Finished repair = Repair(flags);
    EXPECT_TRUE(FilesIn(Data()) == before);
    if (repair.exit_code != 0) throw std::runtime_error(repair.err);
    fs::remove_all(Data());
    fs::rename(Repaired(), Data());
    broker_.Start();
    return repair;
  }

  void Send(const std::string& to, const std::string& payload, const CallOptions& options = {}) const {
    Value(Connect(broker_.address()).Send(to, payload, options));
  }

  // Writes one segment with these messages, which have one key.
  void SendTogether(const std::vector<std::string>& payloads) {
    for (const std::string& payload : payloads) Send("Inbox", payload, {.key = "k"});
    ASSERT_EQ(broker_.Stop(), 0);
    store::Batch batch;
    std::string joined;
    for (const auto& [key, list] : RecordsIn(Data(), records::Prefix(Kind::kSegment, "Inbox"))) {
      joined += list;
      batch[key] = std::nullopt;
    }
    batch[records::SegmentKey("Inbox", 1)] = joined;
    Commit(batch);
    RepairAndStart();
  }

  void Commit(const store::Batch& batch) const {
    ASSERT_TRUE(Value(store::OpenRocksDb(Data()))->Commit(batch).ok());
  }

  // Flips a bit in every table that holds these bytes.
  void FlipBitAt(const std::string& bytes) const {
    int flipped = 0;
    for (auto [name, content] : FilesIn(Data())) {
      const size_t at = content.find(bytes);
      if (!name.ends_with(".sst") || at == std::string::npos) continue;
      content[at] ^= 1;
      std::ofstream(fs::path(Data()) / name, std::ios::binary) << content;
      ++flipped;
    }
    ASSERT_GT(flipped, 0);
  }

  // Takes all of the application's messages. Then the only alarm must be the repair's.
  std::vector<std::string> Drain(const std::string& application = "Inbox") const {
    const Client client = Connect(broker_.address(), application);
    std::vector<std::string> payloads(StatusOf(client, application).messages());
    for (std::string& payload : payloads) payload = TakeNext(client).substr(0, 16);
    EXPECT_TRUE(Eventually([&] { return StatusOf(client, application).messages() == 0; }));
    EXPECT_EQ(StatusOf(client, application).bytes(), 0);
    EXPECT_THAT(StatusOf(client).alarms(), ElementsAre(HasSubstr("restored")));
    return payloads;
  }

  // Leaves the next message retrying for long, and the rest of its key parked.
  void FailNext() const {
    const Client inbox = Connect(broker_.address(), "Inbox");
    Value(inbox.Receive(kPatience)).Reject(absl::UnavailableError("later"));
    ASSERT_TRUE(Eventually([&] { return StatusOf(inbox, "Inbox").retried() == 1; }));
  }

  static constexpr const char* kConfig = "[[node]]\nname = 'far'\naddress = '127.0.0.1:1'\nlinks = ['local']";
  BrokerProcess broker_{kConfig};
};

TEST_F(RepairTest, AHealthyFolderIsCopiedRecordForRecord) {
  ASSERT_THAT(broker_.Cli({"app", "add", "Inbox", "--retry-first", "1h"}), Prints("Inbox"));
  for (const char* payload : {"retrying", "parked", "parked too"})
    Send("Inbox", payload, {.key = "k", .ttl = absl::Hours(9)});
  FailNext();
  Send("Inbox", std::string(5000, 'd'), {.delay = absl::Hours(1)});
  Send("Inbox@far", "travelling");
  for (const char* payload : {"handled", "dead"}) Send("Shop", payload, {.idempotency_key = payload});
  {
    const Client shop = Connect(broker_.address(), "Shop");
    TakeNext(shop);
    Value(shop.Receive(kPatience)).Reject(absl::InvalidArgumentError("never"));
    ASSERT_TRUE(Eventually([&] { return StatusOf(shop, "Shop").dead() == 1; }));
  }
  for (const char* name : {"One", "Two"})
    ASSERT_TRUE(Connect(broker_.address(), name).Subscribe("news").ok());
  const Client connected = Connect(broker_.address());
  Value(connected.Publish("news", std::string(200'000, 'e')));
  ASSERT_EQ(broker_.Stop(), 0);
  Commit({{records::WithKind(Kind::kSparseSegment, records::SegmentKey("Inbox", 1)), ""}});

  EXPECT_THAT(Repair(),
              AllOf(Prints("found no damaged file"), Prints("queue Inbox: 4 messages kept, 0 lost\n")));
  Contents expected = RecordsIn(Data());
  for (const Kind kind :
       {Kind::kRetrying, Kind::kParked, Kind::kDead, Kind::kPayloadUse, Kind::kExpiry, Kind::kMark})
    EXPECT_EQ(records::KindOf(expected.lower_bound(records::Prefix(kind))->first), kind);
  expected["T"] = "";
  const Contents repaired = RecordsIn(Repaired());
  EXPECT_EQ(Without(repaired, expected), Without(expected, repaired));
}

TEST_F(RepairTest, AFlippedBitInABacklogLosesOnlyItsBlock) {
  for (const char* name : {"first", "second", "third"})
    Send("Inbox", absl::StrCat(name, std::string(20'000, ' ')));
  Send("Other", std::string(20'000, 'o'));
  ASSERT_EQ(broker_.Stop(), 0);
  FlipBitAt("second");

  EXPECT_THAT(RepairAndStart(),
              AllOf(Prints("queue Inbox: 2 messages kept, 1 lost\n"),
                    Prints("queue Other: 1 message kept, 0 lost\n"), Not(Prints("whole commits"))));
  EXPECT_THAT(Drain(), ElementsAre(HasSubstr("first"), HasSubstr("third")));
  EXPECT_THAT(broker_.Cli({"backup", "backup"}), Prints("node local"));
}

TEST_F(RepairTest, AFlippedBitInASegmentsStateRepeatsItsEndedMessages) {
  SendTogether({"handled", "waiting", "waiting too"});
  ASSERT_THAT(broker_.Cli({"receive", "Inbox", "--count", "1"}), Prints("handled"));
  ASSERT_EQ(broker_.Stop(), 0);
  FlipBitAt(records::Prefix(Kind::kSegmentState, "Inbox"));

  EXPECT_THAT(RepairAndStart(), Prints("queue Inbox: 3 messages kept, 0 lost; 3 may run again\n"));
  EXPECT_THAT(Drain(), ElementsAre("handled", "waiting", "waiting too"));
}

TEST_F(RepairTest, AMessageWhoseReferenceIsLostReturnsToItsPlaceInItsKey) {
  ASSERT_THAT(broker_.Cli({"app", "add", "Inbox", "--retry-first", "1h"}), Prints("Inbox"));
  for (const char* payload : {"first", "second", "third"}) Send("Inbox", payload, {.key = "k"});
  FailNext();
  ASSERT_EQ(broker_.Stop(), 0);
  FlipBitAt(records::Prefix(Kind::kRetrying, "Inbox"));

  EXPECT_THAT(RepairAndStart(), Prints("queue Inbox: 3 messages kept, 0 lost; 1 may run again\n"));
  EXPECT_THAT(Drain(), ElementsAre("first", "second", "third"));
}

TEST_F(RepairTest, AReferenceWhoseSegmentIsLostNoLongerHoldsItsKey) {
  ASSERT_THAT(broker_.Cli({"app", "add", "Inbox", "--retry-first", "1h"}), Prints("Inbox"));
  for (const char* payload : {"first", "second"}) Send("Inbox", payload, {.key = "k"});
  FailNext();
  ASSERT_EQ(broker_.Stop(), 0);
  Commit({{records::SegmentKey("Inbox", 1), "\xff"}});

  EXPECT_THAT(RepairAndStart(), Prints("queue Inbox: 1 message kept, 1 lost\n"));
  EXPECT_THAT(Drain(), ElementsAre("second"));
}

TEST_F(RepairTest, AMessageWhosePayloadIsLostIsDropped) {
  Send("Inbox", "large" + std::string(5000, ' '), {.delay = absl::Hours(1)});
  Send("Inbox", "small");
  ASSERT_EQ(broker_.Stop(), 0);
  FlipBitAt("large");

  EXPECT_THAT(RepairAndStart(), Prints("queue Inbox: 1 message kept, 1 lost\n"));
  EXPECT_THAT(Drain(), ElementsAre("small"));
}

TEST_F(RepairTest, FlippedBitsInSettingsCountersAndMarksLoseNoMessage) {
  const Client sender = Connect(broker_.address());
  Value(sender.Send("Inbox", "before", {.idempotency_key = "once"}));
  ASSERT_EQ(broker_.Stop(), 0);
  const Contents marks = RecordsIn(Data(), records::Prefix(Kind::kMark));
  FlipBitAt(marks.begin()->first);
  for (const Kind kind : {Kind::kApplication, Kind::kQueue}) FlipBitAt(records::Prefix(kind, "Inbox"));
  FlipBitAt(records::Prefix(Kind::kFirstCall, "Test"));
  ASSERT_THAT(TryToStart(), FailsWith("waybill repair"));

  EXPECT_THAT(RepairAndStart({"--node", "local"}),
              AllOf(Prints("queue Inbox: 1 message kept, 0 lost; its counters are lost"),
                    Prints("lost client marks"), Prints("lost idempotency keys"),
                    Prints("application Inbox: "), Prints("ended 1 client session")));
  ASSERT_TRUE(Eventually([&] { return sender.Send("Other", "reconnected").ok(); }));
  Value(sender.Send("Inbox", "after"));
  EXPECT_THAT(Drain(), ElementsAre("before", "after"));
}

TEST_F(RepairTest, AQueueForAnotherNodeGetsThatNodeBackFromItsName) {
  const std::array names = {"Mail@far",    "Mail@far/keyed", "results/far",
                            "replies/far", "events/far",     "events/far/transient"};
  ASSERT_EQ(broker_.Stop(), 0);
  storage::Queue without_node;
  without_node.set_paused(true);
  for (const char* name : names)
    Commit({{records::Prefix(Kind::kQueue, name), without_node.SerializeAsString()}});
  ASSERT_EQ(Repair().exit_code, 0);
  const Contents repaired = RecordsIn(Repaired());
  for (const char* name : names) {
    storage::Queue queue;
    ASSERT_TRUE(queue.ParseFromString(repaired.at(records::Prefix(Kind::kQueue, name))));
    EXPECT_EQ(queue.node(), "far") << name;
  }
}

TEST_F(RepairTest, ALostNodeNameMustBeGiven) {
  Send("Inbox", "hello");
  ASSERT_EQ(broker_.Stop(), 0);
  EXPECT_THAT(Repair({"--node", "other"}), FailsWith("belongs to node \"local\""));
  Commit({{records::Prefix(Kind::kNode), "\xff"}});
  EXPECT_THAT(Repair(), FailsWith("give that with --node"));
  RepairAndStart({"--node", "local"});
  EXPECT_THAT(Drain(), ElementsAre("hello"));
}

TEST_F(RepairTest, AMissingLogLosesOnlyItsCommits) {
  Send("Inbox", "in a table");
  ASSERT_EQ(broker_.Stop(), 0);
  broker_.Start();
  Send("Inbox", "in the log");
  broker_.Kill();
  for (const auto& [name, content] : FilesIn(Data())) {
    if (name.ends_with(".log")) fs::remove(fs::path(Data()) / name);
  }
  ASSERT_THAT(TryToStart(), FailsWith("waybill repair"));

  EXPECT_THAT(RepairAndStart({"--json"}), Prints("\"may_lack_commits\":true"));
  EXPECT_THAT(Drain(), ElementsAre("in a table"));
}

TEST_F(RepairTest, OlderValuesStandInOnlyOnRequest) {
  Send("Inbox", "hello");
  ASSERT_EQ(broker_.Stop(), 0);
  const std::string key = records::StateKey("Inbox", "k");
  wire::State state;
  for (const char* value : {"older value", "newer value"}) {
    state.set_value(value);
    Commit({{key, state.SerializeAsString()}});
  }
  FlipBitAt("newer value");

  EXPECT_THAT(Repair({"--to", "without"}), Prints("lost state"));
  EXPECT_THAT(RecordsIn(broker_.folder().PathOf("without"), key), ::testing::IsEmpty());
  EXPECT_THAT(Repair({"--include-older-values"}), Prints("older values stand in"));
  EXPECT_THAT(RecordsIn(Repaired()).at(key), HasSubstr("older value"));
}

TEST_F(RepairTest, ShipmentsOnALaneWithAGapBecomeDeadLetters) {
  for (const char* payload : {"first", "second", "third"}) Send("Inbox@far", payload);
  ASSERT_EQ(broker_.Stop(), 0);
  for (const uint64_t position : {1, 2, 3}) {
    storage::SegmentState state;
    for (int end = 0; end < 2; ++end) state.add_moved(position);
    Commit({{records::WithKind(Kind::kSegmentState, records::SegmentKey("Inbox@far", position)),
             state.SerializeAsString()}});
    storage::MessageList shipment;
    storage::StoredMessage& reference = *shipment.add_messages();
    reference.set_position(position);
    reference.set_segment(position);
    if (position != 2)
      Commit({{records::ShippedKey("Inbox@far", "far", 7, position), shipment.SerializeAsString()}});
  }

  EXPECT_THAT(RepairAndStart(), Prints("3 messages kept, 0 lost; 1 may run again; 2 that may have reached"));
  EXPECT_THAT(broker_.Cli({"dead", "list", "Inbox@far", "--json"}),
              AllOf(Prints("first"), Prints("third"), Prints("it may have arrived")));
  EXPECT_THAT(broker_.Cli({"queue", "peek", "Inbox@far", "--json"}), Prints("second"));
}

TEST_F(RepairTest, RefusesAFolderInUseATargetThatExistsAndADiskWithoutRoom) {
  EXPECT_THAT(Repair(), FailsWith("in use by another broker"));
  ASSERT_EQ(broker_.Stop(), 0);
  EXPECT_THAT(Repair({"--to", "."}), FailsWith("exists; remove it"));
  EXPECT_THAT(Repair({"--to", "waybill-data/new"}), FailsWith("must be outside"));
  EXPECT_THAT(broker_.Cli({"repair", "--data", "nowhere"}), FailsWith("No such file"));
  fs::resize_file(broker_.folder().Write("waybill-data/999999.sst", ""), fs::space(Data()).capacity);
  EXPECT_THAT(Repair(), FailsWith("make room"));
  EXPECT_FALSE(fs::exists(Repaired()));
}

TEST_F(RepairTest, NoBrokerStartsOnAnInterruptedRepair) {
  for (int i = 0; i < 40; ++i) Send("Inbox", std::string(1'000'000, 'x'));
  ASSERT_EQ(broker_.Stop(), 0);
  test_support::ProcessOptions options = broker_.process_options();
  options.environment["TMPDIR"] = broker_.folder().path();
  // The kernel ends it when its log has this many KiB, or half as many.
  const Finished cut =
      RunToEnd({"/bin/sh", "-c", "ulimit -c 0 && ulimit -f 26000 && exec \"$0\" repair --data waybill-data",
                ProgramPath("waybill")},
               "", options);
  ASSERT_EQ(cut.exit_code, 128 + SIGXFSZ) << cut;
  EXPECT_THAT(broker_.Cli({"broker", "--data", Repaired(), "--listen", "127.0.0.1:0", "--http", "off"}),
              FailsWith("has not finished"));
}

TEST(MigrationTest, ARepairedStoreOfFormat1HasAllItsContents) {
  const ScratchFolder folder;
  EXPECT_THAT(
      RunCli({"repair", "--data", absl::StrCat(kFormat1, "/rocksdb"), "--to", folder.PathOf("rocksdb")}),
      Prints("the new folder has format 2"));
  const Finished checked =
      RunToEnd({WAYBILL_SOURCE_DIR "/tests/compatibility/check_store.sh",
                fs::path(ProgramPath("waybill")).parent_path(), folder.path(), "rocksdb"});
  EXPECT_EQ(checked.exit_code, 0) << checked;
}

TEST(MigrationTest, TheCheckAnnouncesAMigrationAndChangesNothing) {
  const ScratchFolder folder;
  fs::copy(absl::StrCat(kFormat1, "/rocksdb"), folder.path());
  const Contents before = FilesIn(folder.path());
  EXPECT_THAT(RunCli({"broker", "--check", "--data", folder.path()}),
              AllOf(Prints("has format 1"), Prints("upgrade standbys first"), Prints("It needs ")));
  EXPECT_TRUE(FilesIn(folder.path()) == before);
}

TEST(MigrationTest, TheCheckReadsTheStoreOfARunningBroker) {
  const BrokerProcess broker;
  const Finished checked = broker.Cli({"broker", "--check", "--config", "waybill.toml"});
  EXPECT_THAT(checked, AllOf(Prints("is valid"), Not(Prints("format 1"))));
  EXPECT_EQ(checked.err, "");
  Value(Connect(broker.address()).Send("Inbox", "hello"));
}

}  // namespace
}  // namespace waybill::operations_test::repair
