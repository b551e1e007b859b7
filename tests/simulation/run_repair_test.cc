// `waybill repair` of a store with workflows' runs.
#include "broker/storage/records/run_keys.h"
#include "broker/storage/store/rocksdb_store.h"
#include "broker/tools/repair/repair.h"
#include "tests/simulation/run_fixture.h"
#include "tests/support/scratch_folder.h"

namespace waybill::simulation {
namespace {

// An application's record has maps, which are encoded in any order and printed in that of their keys.
std::optional<std::string> Comparable(const std::string& key, const std::optional<std::string>& value) {
  storage::Application application;
  const bool is_application = value && records::KindOf(key) == records::Kind::kApplication;
  return is_application && application.ParseFromString(*value) ? application.DebugString() : value;
}

class RunRepairTest : public RunTest {
 protected:
  // Leaves a sleeping run, a held one, an ended one and an early signal.
  RunRepairTest() {
    sleeping_ = Open("sleeping", TurnBuilder().Timer(now() + 100'000));
    Open("held");
    Signal("held", "1");
    Take(Mismatch());
    wire::Message once;
    once.set_idempotency_key("once");
    caller_.Call(kFlowMethod, "ended", "in", once);
    Take(TurnBuilder().End("out"));
    Signal("early", "1");
  }

  store::Batch Repaired(const store::Batch& contents) {
    EXPECT_EQ(store::OpenRocksDb(folder_.PathOf("data")).value()->Commit(contents), absl::OkStatus());
    report_ = repair::Repair({.source = folder_.PathOf("data")}).value();
    const records::Range all{.end = "\xff", .max_keys = SIZE_MAX, .max_bytes = SIZE_MAX};
    const auto page = records::ReadValues(*store::OpenRocksDb(report_.folder).value(), all).value();
    return {page.items.begin(), page.items.end()};
  }

  test_support::ScratchFolder folder_;
  repair::Report report_;
  wire::Id sleeping_;
};

TEST_F(RunRepairTest, AHealthyStoreIsCopiedRecordForRecord) {
  store::Batch expected = machine_.disk().Copy();
  store::Batch repaired = Repaired(expected);
  expected[records::Prefix(records::Kind::kRestored)] = "";
  for (const auto& [key, value] : expected)
    EXPECT_EQ(Comparable(key, repaired[key]), Comparable(key, value)) << testing::PrintToString(key);
  EXPECT_EQ(repaired.size(), expected.size());
}

TEST_F(RunRepairTest, TheStartOfALostRunIsADeadLetterAndOtherRunsGoOn) {
  const uint64_t lost = RunOf("sleeping").run();
  store::Batch damaged = machine_.disk().Copy();
  damaged[records::RunKey(kFlow, "sleeping", kFlowMethod)] = "\xff";
  machine_.Crash();
  machine_.disk().Replace(Repaired(damaged));
  RestartBroker();

  EXPECT_EQ(report_.losses.at(0).kind, "runs of workflows");
  EXPECT_FALSE(machine_.disk().Get(records::JournalKey(lost, 0)).value());
  EXPECT_THAT(Trace(sleeping_).last_error().message(), testing::HasSubstr("has lost the workflow's run"));
  EXPECT_EQ(StatusOfFlow().runs().open(), 1);
  EXPECT_EQ(Take(), "SIGNAL 1");
  world_.RunFor(100'000);
  EXPECT_FALSE(flow_.has_delivery());
}

TEST_F(RunRepairTest, AMessageThatHasMovedForALimitKeepsItsKey) {
  for (int i = 0; i < 100; ++i) Start(std::to_string(i));
  core::Settings settings = DefaultSettings();
  admin::MethodSettings& limited = *settings.applications[0].add_methods();
  limited.set_name(kFlowMethod);
  limited.set_rate("1/h");
  machine_.Reload(settings);
  while (flow_.has_delivery()) Take();

  const store::Batch before = machine_.disk().Copy();
  store::Batch repaired = Repaired(before);
  int blocked_keys = 0;
  for (const auto& [key, value] : before) {
    if (records::KindOf(key) != records::Kind::kBlockedKey) continue;
    EXPECT_EQ(repaired[key], value);
    ++blocked_keys;
  }
  EXPECT_GT(blocked_keys, 0);
}

}  // namespace
}  // namespace waybill::simulation
