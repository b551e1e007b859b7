// A broker as a service: its log, its stop, its unit, traces through it, and damage to its store.
#include <rocksdb/db.h>
#include <rocksdb/sst_partitioner.h>
#include <rocksdb/table.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <thread>

#include "absl/strings/str_replace.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/store/rocksdb_open.h"
#include "broker/storage/store/rocksdb_store.h"
#include "google/protobuf/struct.pb.h"
#include "google/protobuf/util/json_util.h"
#include "tests/operations/fixture.h"

namespace waybill::operations_test {
namespace {

namespace fs = std::filesystem;
using google::protobuf::Empty;

TEST(LogTest, EachLineIsOneJsonObjectWhateverItQuotes) {
  BrokerProcess broker("broker.log = 'json'");
  broker.Reload("broker.log = 'json'\n'a\"b\\' = 1\nsecond = 2");
  broker.process().AwaitLine("the old settings stay");
  ASSERT_EQ(broker.Stop(), 0);

  std::map<std::string, std::string> last_by_level;
  for (const std::string& line : Lines(broker.process().err())) {
    google::protobuf::Struct entry;
    ASSERT_TRUE(google::protobuf::util::JsonStringToMessage(line, &entry).ok()) << line;
    EXPECT_THAT(entry.fields().at("time").string_value(), ::testing::MatchesRegex("20[-0-9]+T[0-9:.]+Z"));
    last_by_level[entry.fields().at("level").string_value()] = entry.fields().at("message").string_value();
  }
  EXPECT_THAT(last_by_level["error"], HasSubstr("\nwaybill.toml:3: unknown key \"second\""));
  EXPECT_EQ(last_by_level["info"], "stopped");
}

TEST(LogTest, AnErrorThatStopsTheStartIsJsonToo) {
  const BrokerProcess first("broker.log = 'json'");
  const Finished second =
      first.Cli({"broker", "--config", "waybill.toml", "--listen", "127.0.0.1:0", "--http", "off"});
  ASSERT_THAT(second, FailsWith("in use by another broker"));
  google::protobuf::Struct entry;
  ASSERT_TRUE(google::protobuf::util::JsonStringToMessage(second.err, &entry).ok()) << second;
  EXPECT_EQ(entry.fields().at("level").string_value(), "error");
}

TEST(StopTest, SigtermUnderLoadLosesAndRepeatsNothing) {
  BrokerProcess broker;
  const Client sender = Connect(broker.address());
  std::atomic<int> accepted = 0;
  {
    std::jthread load([&](const std::stop_token& stop) {
      while (!stop.stop_requested() && sender.Send("Inbox", std::to_string(accepted), {.key = "one"}).ok())
        ++accepted;
    });
    ASSERT_TRUE(Eventually([&] { return accepted >= 50; }));
    const Client holder = Connect(broker.address(), "Inbox");
    const Received unanswered = Value(holder.Receive(kPatience));
    EXPECT_EQ(broker.Stop(), 0);
    EXPECT_THAT(broker.process().err(),
                ::testing::AllOf(HasSubstr("info: stopped\n"), Not(HasSubstr("error"))));
    broker.Start();
    ASSERT_TRUE(Eventually([&, before = accepted.load()] { return accepted > before + 5; }));
  }
  const Client inbox = Connect(broker.address(), "Inbox");
  ASSERT_EQ(StatusOf(inbox, "Inbox").messages(), accepted);
  for (int number = 0; number < accepted; ++number) ASSERT_EQ(TakeNext(inbox), std::to_string(number));
}

TEST(PackagingTest, SystemdAcceptsTheUnitAndTheBrokerItsExampleFile) {
  const ScratchFolder folder;
  std::ifstream file(WAYBILL_SOURCE_DIR "/packaging/waybill.service");
  const std::string unit(std::istreambuf_iterator<char>(file), {});
  const std::string program = "=\"" + ProgramPath("waybill") + "\" broker";
  const Finished verified =
      RunToEnd({"/usr/bin/systemd-analyze", "verify", "--recursive-errors=no",
                folder.Write("waybill.service", absl::StrReplaceAll(unit, {{"=waybill broker", program}}))});
  EXPECT_EQ(verified.exit_code, 0) << verified;
  EXPECT_THAT(verified.err, Not(HasSubstr("waybill.service")));
  EXPECT_THAT(RunCli({"broker", "--check", "--config", WAYBILL_SOURCE_DIR "/packaging/waybill.toml"}),
              Prints("/var/lib/waybill"));
}

TEST(TraceTest, ContextPassesThroughCallsHopsSendsContinuationsEventsAndFaults) {
  const BrokerProcess hub("broker.node = 'hub'\n[[node]]\nname = 'local'\nlinks = ['hub']");
  const BrokerProcess edge("[[node]]\nname = 'hub'\naddress = '" + hub.address() + "'\nlinks = ['local']");
  const Client front = Connect(edge.address(), "Front");
  const Client shop = Connect(hub.address(), "Shop");
  const Client stock = Connect(edge.address(), "Stock");
  const Client audit = Connect(hub.address(), "Audit");
  ASSERT_THAT(hub.Cli({"app", "add", "Shop", "--faults", "Audit"}), Prints("Shop"));
  ASSERT_TRUE(audit.Subscribe("sold").ok());
  const Headers trace = {{"traceparent", "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01"},
                         {"tracestate", "shop=7"}};
  const auto next = [&](const Client& application, const std::string& method) {
    Received message = Value(application.Receive(kPatience));
    EXPECT_EQ(message.context().method(), method);
    EXPECT_EQ(message.context().headers(), trace) << method;
    return message;
  };
  // The handler calls through a client of its own, and not through its context.
  ASSERT_TRUE(front
                  .OnMessage([sender = Connect(edge.address())](Context&, const std::string&) {
                    return std::string(sender.Send("Shop@hub", "order").ok() ? "sent" : "failed");
                  })
                  .ok());
  Headers headers = trace;
  headers["private"] = "not passed on";
  ASSERT_EQ(Value(Connect(edge.address()).Request("Front", "", {.headers = headers})), "sent");

  Received order = next(shop, "");
  order.context().Request("Stock@local", Method<Empty, Empty>{"t.Stock/Reserve"}, Empty(),
                          Method<Empty, Empty>{"t.Shop/OnReserved"});
  order.context().Publish("sold", "event");
  order.Acknowledge();
  next(audit, "").Acknowledge();
  next(stock, "t.Stock/Reserve").Acknowledge();
  next(shop, "t.Shop/OnReserved").Reject(absl::InvalidArgumentError("never"));
  next(audit, "waybill.Faults/OnFault").Acknowledge();
}

class DamageTest : public ::testing::Test {
 protected:
  std::string Data() const { return broker_.folder().PathOf("waybill-data"); }
  Finished TryToStart() const { return broker_.Cli({"broker", "--listen", "127.0.0.1:0", "--http", "off"}); }

  void Overwrite(const std::string& key, const std::optional<std::string>& value) const {
    ASSERT_TRUE(Value(store::OpenRocksDb(Data()))->Commit({{key, value}}).ok());
  }

  // Stops the broker, and moves a backlog into a table of its own, where no compaction touches it.
  fs::path FillATable() {
    for (int i = 0; i < 10; ++i) Value(Connect(broker_.address()).Send("Inbox", std::string(20'000, 'x')));
    broker_.Kill();
    // In the format that the broker writes, which is not the default of every RocksDB.
    rocksdb::BlockBasedTableOptions format;
    format.format_version = 5;
    rocksdb::Options options;
    options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(format));
    options.compression = rocksdb::kNoCompression;
    options.sst_partitioner_factory = rocksdb::NewSstPartitionerFixedPrefixFactory(1);
    std::unique_ptr<rocksdb::DB> db;
    if (!store::OpenDatabase(options, Data(), db).ok()) throw std::runtime_error("cannot open the store");
    rocksdb::CompactRangeOptions to_the_bottom;
    to_the_bottom.bottommost_level_compaction = rocksdb::BottommostLevelCompaction::kForce;
    to_the_bottom.change_level = true;
    to_the_bottom.target_level = options.num_levels - 1;
    EXPECT_TRUE(db->CompactRange(to_the_bottom, nullptr, nullptr).ok());
    std::vector<rocksdb::LiveFileMetaData> tables;
    db->GetLiveFilesMetaData(&tables);
    return fs::path(Data()) /
           std::ranges::max(tables, {}, &rocksdb::LiveFileMetaData::size).relative_filename;
  }

  static void CorruptAt(const fs::path& file, uintmax_t offset) {
    std::fstream(file, std::ios::in | std::ios::out | std::ios::binary).seekp(static_cast<int64_t>(offset))
        << "damage!!";
  }

  google::protobuf::RepeatedPtrField<std::string> Alarms() const {
    return StatusOf(Connect(broker_.address())).alarms();
  }

  void ExpectOtherQueuesToWork() const {
    const Client other = Connect(broker_.address(), "Other");
    Value(other.Send("Other", "hello"));
    EXPECT_EQ(TakeNext(other), "hello");
    EXPECT_THAT(broker_.process().err(), Not(HasSubstr("the store has failed")));
  }

  BrokerProcess broker_;
};

TEST_F(DamageTest, DamagedSettingsCountersAndMarksStopTheStart) {
  broker_.Kill();
  for (const std::string& key : {records::Prefix(records::Kind::kApplication, "Inbox"),
                                 records::Prefix(records::Kind::kQueue, "Inbox"), records::MarkKey(1, 1),
                                 records::LinkMarkKey("hub", 1)}) {
    Overwrite(key, "\xff");
    EXPECT_THAT(TryToStart(),
                ::testing::AllOf(FailsWith("the store is damaged: the record \"" + key.substr(0, 1)),
                                 FailsWith("`waybill repair`")));
    Overwrite(key, std::nullopt);
  }
}

TEST_F(DamageTest, DamagedAgesOnlyRaiseAnAlarm) {
  Value(Connect(broker_.address()).Send("Inbox", "hello"));
  broker_.Kill();
  Overwrite(records::Prefix(records::Kind::kAges, "Inbox"), "\xff");
  broker_.Start();
  EXPECT_EQ(TakeNext(Connect(broker_.address(), "Inbox")), "hello");
  EXPECT_THAT(Alarms(), ::testing::ElementsAre(HasSubstr("the record \"aInbox")));
}

TEST_F(DamageTest, ANameThatIsNotTextStopsTheStart) {
  broker_.Kill();
  Overwrite(records::Prefix(records::Kind::kQueue, "In\xffx"), "");
  EXPECT_THAT(TryToStart(), ::testing::AllOf(FailsWith("the store is damaged: a record has the name \"In"),
                                             FailsWith("`waybill repair`")));
}

TEST_F(DamageTest, ADamagedMessageRecordRaisesAnAlarmAndIsSkipped) {
  for (const char* payload : {"first", "second", "third"})
    Value(Connect(broker_.address()).Send("Inbox", payload));
  broker_.Kill();
  Overwrite(records::SegmentKey("Inbox", 1), "\xff");
  // This one parses, as a segment without messages.
  Overwrite(records::SegmentKey("Inbox", 2), "");
  broker_.Start();
  EXPECT_EQ(TakeNext(Connect(broker_.address(), "Inbox")), "third");
  broker_.process().AwaitLine("the store has lost 2 messages of \"Inbox\"");
  EXPECT_THAT(Alarms(), ::testing::Contains(HasSubstr("the record \"qInbox")).Times(2));
  ExpectOtherQueuesToWork();
}

TEST_F(DamageTest, AMessageWithoutAQueueCanBeTracedButNotChanged) {
  const std::string id = Value(Connect(broker_.address()).Send("Inbox", "hello")).ToString();
  broker_.Kill();
  Overwrite(records::Prefix(records::Kind::kApplication, "Inbox"), std::nullopt);
  broker_.Start();
  EXPECT_THAT(broker_.Cli({"trace", id}).out, HasSubstr("Inbox"));
  EXPECT_THAT(broker_.Cli({"cancel", id}), FailsWith("no queue has the record \"qInbox"));
}

TEST_F(DamageTest, ATableWithADamagedFooterLosesNothing) {
  const fs::path table = FillATable();
  CorruptAt(table, fs::file_size(table) - 8);
  broker_.Start();
  const Client inbox = Connect(broker_.address(), "Inbox");
  for (int i = 0; i < 10; ++i) EXPECT_EQ(TakeNext(inbox).size(), 20'000);
  EXPECT_THAT(Alarms(), ::testing::ElementsAre(::testing::AllOf(HasSubstr(table.filename().string()),
                                                                HasSubstr("all its records were saved"))));
}

TEST_F(DamageTest, ATableThatIsDamagedWhileTheBrokerRunsLosesOneBlockAndFailsBackups) {
  const fs::path table = FillATable();
  broker_.Start();
  CorruptAt(table, fs::file_size(table) / 2);
  const auto expect_no_backup = [&] {
    EXPECT_THAT(broker_.Cli({"backup", "backup"}), FailsWith("damage"));
    EXPECT_FALSE(fs::exists(broker_.folder().PathOf("backup")));
  };

  expect_no_backup();
  const Client inbox = Connect(broker_.address(), "Inbox");
  for (int i = 0; i < 9; ++i) EXPECT_EQ(TakeNext(inbox).size(), 20'000);
  broker_.process().AwaitLine("the store has lost 1 message");
  EXPECT_THAT(Alarms(), ::testing::Contains(HasSubstr(table.filename().string())));
  ExpectOtherQueuesToWork();
  expect_no_backup();
}

}  // namespace
}  // namespace waybill::operations_test
