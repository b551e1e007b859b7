// An active broker and a standby, as processes, while calls flow.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>

#include <chrono>
#include <csignal>
#include <iostream>

#include "tests/sql/databases.h"
#include "tests/sql/traffic.h"
#include "tests/support/broker_process.h"
#include "tests/support/eventually.h"
#include "waybill/schedules.h"

namespace waybill::sql_test {
namespace {

using Clock = std::chrono::steady_clock;
using test_support::BrokerProcess;
using test_support::Eventually;

constexpr int kCalls = 3000;
constexpr const char* kStandsBy = "this one stands by";
constexpr const char* kServes = "this broker serves";

struct BrokerPair {
  explicit BrokerPair(const std::string& url) : active(ConfigFor(url)), standby(ConfigFor(url)) {
    standby.process().AwaitLine(kStandsBy);
  }

  BrokerProcess active;
  BrokerProcess standby;
  const std::string addresses = active.address() + "," + standby.address();
};

void Freeze(const BrokerProcess& broker) {
  broker.process().Signal(SIGSTOP);
  siginfo_t stopped{};
  ASSERT_EQ(waitid(P_PID, broker.process().pid(), &stopped, WSTOPPED | WEXITED | WNOWAIT), 0);
}

// Prints how long that took, which is a measurement and so not asserted.
void AwaitTakeover(Traffic& traffic, Clock::time_point fault) {
  traffic.Send(1);
  traffic.AwaitAccepted();
  const std::chrono::duration<double> gap = Clock::now() - fault;
  std::cout << "calls were accepted again after " << gap.count() << " s\n";
  traffic.Send(kCalls);
}

class FailoverTest : public testing::TestWithParam<std::string> {
 protected:
  FailoverTest() {
    traffic_.Serve();
    traffic_.Send(kCalls);
  }

  sql::Rows Epoch() const { return Connect(url_)->Query("SELECT epoch FROM waybill_epoch").value(); }

  // Goes on from the moment at which the active broker has frozen.
  void ExpectTakeoverAndWakeTheOldBroker() {
    const Call<std::string> stale = stale_client_.Start("Stale", {.payload = "for the old broker"});
    AwaitTakeover(traffic_, Clock::now());
    pair_.standby.process().AwaitLine(kServes);
    const sql::Rows epoch = Epoch();

    pair_.active.process().Signal(SIGCONT);
    traffic_.Send(kCalls);
    pair_.active.process().AwaitLine(kStandsBy);
    EXPECT_TRUE(Eventually([this] { return !stale_client_.connected(); }));
    EXPECT_FALSE(stale.Accepted(absl::ZeroDuration()).ok());
    EXPECT_FALSE(stale_client_.Close(absl::ZeroDuration()).ok());
    const sql::Bytes pattern{"%for the old broker%"};
    EXPECT_EQ(Connect(url_)
                  ->Query("SELECT part FROM waybill_records WHERE short_value LIKE ? OR long_value LIKE ?",
                          {pattern, pattern})
                  .value(),
              sql::Rows());
    EXPECT_EQ(traffic_.Finish(), absl::OkStatus());
    EXPECT_EQ(Epoch(), epoch);
  }

  const std::string url_ = NewDatabase(GetParam(), "");
  BrokerPair pair_{url_};
  const Client stale_client_ = ConnectTo(pair_.active.address(), "Caller");
  Traffic traffic_{pair_.addresses, pair_.addresses};
};

INSTANTIATE_TEST_SUITE_P(Databases, FailoverTest, testing::Values(kPostgres, kMySql), kNamedByKind);

TEST_P(FailoverTest, StandbyTakesOverFromAKilledBrokerAndHandsBack) {
  const Clock::time_point fault = Clock::now();
  pair_.active.Kill();
  AwaitTakeover(traffic_, fault);

  pair_.active.Start();
  pair_.active.process().AwaitLine(kStandsBy);
  traffic_.Send(kCalls);
  EXPECT_EQ(pair_.standby.Stop(), 0);
  AwaitTakeover(traffic_, Clock::now());
  EXPECT_EQ(traffic_.Finish(), absl::OkStatus());
}

TEST_P(FailoverTest, EachFiringOfAScheduleHappensOnceThroughATakeover) {
  const auto started = [](const Schedules& schedules) {
    return schedules.Get("tick").value().counts().started();
  };
  const Schedules before(ConnectTo(pair_.active.address(), "Operator"));
  ASSERT_EQ(before.Add("tick", "Ticks", "",
                       {.every = absl::Milliseconds(100),
                        .overlap = admin::ScheduleSettings::QUEUE,
                        .catch_up = admin::ScheduleSettings::ALL}),
            absl::OkStatus());
  ASSERT_TRUE(Eventually([&] { return started(before) > 1; }));
  pair_.active.Kill();
  pair_.standby.process().AwaitLine(kServes);
  const Client client = ConnectTo(pair_.standby.address(), "Ticks");
  const Schedules after(client);
  const uint64_t at_takeover = started(after);
  ASSERT_TRUE(Eventually([&] { return started(after) > at_takeover; }));
  ASSERT_EQ(after.Pause("tick"), absl::OkStatus());
  std::optional<absl::Time> last;
  for (uint64_t left = started(after); left > 0; --left) {
    Received run = client.Receive(absl::Seconds(60)).value();
    const absl::Time due = run.context().scheduled_at().value();
    EXPECT_EQ(due - last.value_or(due - absl::Milliseconds(100)), absl::Milliseconds(100));
    last = due;
    run.Acknowledge();
  }
}

TEST_P(FailoverTest, StandbyTakesOverFromAFrozenBroker) {
  Freeze(pair_.active);
  ExpectTakeoverAndWakeTheOldBroker();
}

TEST_P(FailoverTest, StandbyTakesOverFromABrokerFrozenWithLocksHeld) {
  const bool is_postgres = GetParam() == kPostgres;
  traffic_.AwaitAccepted();
  std::unique_ptr<sql::Connection> blocker = Connect(url_);
  ASSERT_EQ(blocker->Execute(is_postgres ? "BEGIN; LOCK waybill_records IN EXCLUSIVE MODE"
                                         : "LOCK TABLES waybill_records READ"),
            absl::OkStatus());
  traffic_.Send(100);
  // By then the broker has locked the epoch's row.
  const char* waiting =
      is_postgres ? "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
                  : "SELECT 1 FROM information_schema.processlist WHERE state LIKE '%metadata lock'";
  const std::unique_ptr<sql::Connection> watcher = Connect(url_);
  ASSERT_TRUE(Eventually([&] { return !watcher->Query(waiting).value().empty(); }));
  Freeze(pair_.active);
  blocker.reset();
  ASSERT_EQ(watcher->Query("SELECT id FROM waybill_epoch FOR UPDATE NOWAIT").status().code(),
            absl::StatusCode::kAborted);
  ExpectTakeoverAndWakeTheOldBroker();
}

TEST(StandbyTest, LinkFollowsTheActiveBroker) {
  const std::string url = NewDatabase(kPostgres, "");
  const BrokerPair hub(url);
  const std::string network =
      "[[node]]\nname = 'edge'\nlinks = ['hub']\n[[node]]\nname = 'hub'\naddress = '" + hub.addresses + "'\n";
  for (const BrokerProcess* broker : {&hub.active, &hub.standby}) {
    broker->Reload(ConfigFor(url) + network);
    broker->process().AwaitLine("reloaded waybill.toml");
  }
  const BrokerProcess edge(ConfigFor("memory", "edge") + network);
  Traffic traffic(edge.address(), hub.addresses);
  traffic.Serve();
  traffic.Send(kCalls);
  ASSERT_EQ(traffic.Finish(), absl::OkStatus());

  traffic.Send(kCalls);
  Freeze(hub.active);
  traffic.Send(kCalls);
  EXPECT_EQ(traffic.Finish(), absl::OkStatus());
  const std::vector<std::string> log = test_support::Lines(hub.standby.process().err());
  EXPECT_THAT(log, testing::Contains(testing::HasSubstr(kStandsBy)).Times(1));
}

TEST(StandbyTest, NodeOutlivesTheMachineOfItsBrokerAndItsPrimary) {
  test_support::PostgresServer primary;
  std::string url = primary.Url(primary.NewDatabase());
  const std::unique_ptr<test_support::PostgresServer> replica = primary.StartSynchronousReplica();
  // The replica comes first, and is passed over for as long as it is one.
  url.insert(url.find('@') + 1, replica->address() + ",");
  BrokerPair pair(url);
  EXPECT_THAT(pair.active.process().err(), Not(testing::HasSubstr("can lose")));
  Traffic traffic(pair.addresses, pair.addresses);
  traffic.Send(kCalls);

  Freeze(pair.active);
  primary.Kill();
  const Clock::time_point fault = Clock::now();
  replica->Promote();
  AwaitTakeover(traffic, fault);

  pair.active.process().Signal(SIGCONT);
  pair.active.process().AwaitLine(kStandsBy);
  traffic.Send(kCalls);
  EXPECT_EQ(traffic.Finish(), absl::OkStatus());
}

}  // namespace
}  // namespace waybill::sql_test
