// The age of the oldest message, the metrics and the example alerts.
#include <map>
#include <random>
#include <set>

#include "broker/gateways/metrics/metrics.h"
#include "broker/storage/records/ages.h"
#include "tests/operations/fixture.h"
#include "waybill/testing/test_broker.h"

namespace waybill::operations_test {
namespace {

constexpr const char* kPromtool = "/usr/bin/promtool";

TEST(AgesTest, IsNeverLateAndEarlyByAtMostAThirtySecond) {
  constexpr int64_t kCovered = 1'000'000;
  std::mt19937_64 random(1);
  records::Ages ages;
  std::multiset<int64_t> times;
  for (int i = 0; i < 5000; ++i) {
    ages.Add(*times.insert(static_cast<int64_t>(random() % kCovered)));
    ASSERT_EQ(ages.oldest(), *times.begin());
  }
  EXPECT_LT(ages.Encode().size(), 512);
  for (; !times.empty(); times.erase(times.begin())) {
    if (times.size() % 100 == 0) ages = records::Ages::Decode(ages.Encode()).value();
    ASSERT_LE(ages.oldest(), *times.begin());
    ASSERT_GE(ages.oldest(), *times.begin() - kCovered / 32);
    ages.Remove(*times.begin());
  }
  EXPECT_TRUE(ages.empty());
  EXPECT_FALSE(records::Ages::Decode("\1\2"));
}

testing::TestBrokerOptions WithADownLink() {
  testing::TestBrokerOptions options;
  admin::NodeSettings& node = options.nodes.emplace_back();
  node.set_name("far");
  node.add_links(options.node);
  return options;
}

class OldestTest : public ::testing::Test {
 protected:
  // Then a minute passes.
  MessageId Send(const CallOptions& options = {}, const char* to = "Inbox") {
    MessageId id = Value(client_.Send(to, "hello", options));
    broker_.Advance(absl::Minutes(1));
    return id;
  }
  void Restart() {
    broker_.Restart();
    client_ = broker_.Connect("Test");
  }
  // Counted from the broker's start. -1 for none.
  int64_t MinuteOf(int64_t at_ms) const { return at_ms == 0 ? -1 : (at_ms - start_ms_) / 60'000; }
  int64_t Oldest() const { return MinuteOf(StatusOf(client_, "Inbox").oldest_at_ms()); }

  testing::TestBroker broker_{WithADownLink()};
  const int64_t start_ms_ = absl::ToUnixMillis(broker_.now());
  Client client_ = broker_.Connect("Test");
};

TEST_F(OldestTest, FollowsABacklogThatIsOnlyOnDiskThroughARestart) {
  const MessageId first = Send();
  const MessageId second = Send();
  Send();
  EXPECT_EQ(StatusOf(client_, "Inbox").oldest_at_ms(), start_ms_);
  Restart();
  EXPECT_EQ(Oldest(), 0);
  ASSERT_TRUE(client_.Cancel(first).ok());
  EXPECT_EQ(Oldest(), 1);
  ASSERT_TRUE(client_.Cancel(second).ok());
  Restart();
  EXPECT_EQ(Oldest(), 2);
  TakeNext(broker_.Connect("Inbox"));
  EXPECT_TRUE(Eventually([&] { return Oldest() == -1; }));
  Restart();
  EXPECT_EQ(Oldest(), -1);
}

TEST_F(OldestTest, ADelayedMessageAgesFromItsDueTime) {
  for (const Delivery delivery : {Delivery::kPersistent, Delivery::kTransient}) {
    const int64_t due = MinuteOf(absl::ToUnixMillis(broker_.now())) + 10;
    const MessageId cancelled =
        Value(client_.Send("Inbox", "", {.delivery = delivery, .delay = absl::Minutes(10)}));
    const MessageId kept = Send({.delivery = delivery, .delay = absl::Minutes(10)});
    ASSERT_TRUE(client_.Cancel(cancelled).ok());
    EXPECT_EQ(Oldest(), -1);
    broker_.Advance(absl::Minutes(15));
    EXPECT_EQ(Oldest(), due);
    ASSERT_TRUE(client_.Cancel(kept).ok());
    EXPECT_EQ(Oldest(), -1);
  }
}

TEST_F(OldestTest, ARetryingMessageCountsAndADeadLetterDoesNot) {
  const MessageId failing = Send({.key = "k"});
  Send({.key = "k"});
  {
    const Client inbox = broker_.Connect("Inbox");
    Value(inbox.Receive(kPatience)).Reject();
    ASSERT_TRUE(Eventually([&] { return StatusOf(client_, "Inbox").retried() == 1; }));
  }
  Restart();
  EXPECT_EQ(Oldest(), 0);
  ASSERT_TRUE(client_.Cancel(failing).ok());
  EXPECT_EQ(Oldest(), 1);
  Value(broker_.Connect("Inbox").Receive(kPatience)).Reject(absl::InvalidArgumentError("never"));
  ASSERT_TRUE(Eventually([&] { return StatusOf(client_, "Inbox").dead() == 1; }));
  EXPECT_EQ(Oldest(), -1);

  admin::Request retry;
  retry.mutable_retry_dead();
  Value(Admin(client_).AskAll(retry));
  EXPECT_EQ(Oldest(), 1);
}

TEST_F(OldestTest, WhatWaitsForAnotherNodeHasAnAge) {
  Send({.ttl = absl::Minutes(5)}, "Inbox@far");
  Send({}, "Inbox@far");
  Restart();
  EXPECT_EQ(MinuteOf(StatusOf(client_).transits(0).oldest_at_ms()), 0);
  broker_.Advance(absl::Minutes(5));
  EXPECT_EQ(MinuteOf(StatusOf(client_).transits(0).oldest_at_ms()), 1);
}

class MetricsTest : public ::testing::Test {
 protected:
  MetricsTest() {
    const Client inbox = Connect(broker_.address(), "Inbox");
    for (const char* to : {"Inbox", "Inbox", "Inbox", "Inbox@far"}) Value(inbox.Send(to, "hello"));
    TakeNext(inbox);
    Value(inbox.Receive(kPatience)).Reject(absl::InvalidArgumentError("never"));
    EXPECT_TRUE(inbox.Close(kPatience).ok());
  }

  std::string Scrape() const {
    const Finished scrape = RunToEnd(
        {"/usr/bin/curl", "-sSf", "--noproxy", "*", "http://" + broker_.http_address() + "/metrics"});
    EXPECT_EQ(scrape.exit_code, 0) << scrape;
    return scrape.out;
  }

  BrokerProcess broker_{"[[node]]\nname = 'far'\nlinks = ['local']"};
};

TEST_F(MetricsTest, ShowTheNodesStateAndPassPromtool) {
  const std::string text = Scrape();
  const Finished check = RunToEnd({kPromtool, "check", "metrics"}, text);
  EXPECT_EQ(check.exit_code, 0) << check;

  std::map<std::string, double> series;
  for (const std::string& line : Lines(text)) {
    if (!line.starts_with('#'))
      series[line.substr(0, line.rfind(' '))] = std::stod(line.substr(line.rfind(' ')));
  }
  const auto of_inbox = [&](const std::string& name) { return series.at(name + R"({application="Inbox"})"); };
  EXPECT_EQ(of_inbox("waybill_accepted_total"), 3);
  EXPECT_EQ(of_inbox("waybill_handled_total"), 1);
  EXPECT_EQ(of_inbox("waybill_queue_dead_letters"), 1);
  EXPECT_EQ(of_inbox("waybill_queue_messages"), 1);
  EXPECT_EQ(of_inbox("waybill_queue_bytes"), 5);
  EXPECT_GT(of_inbox("waybill_queue_oldest_age_seconds"), 0);
  EXPECT_EQ(series.at(R"(waybill_link_up{neighbour="far"})"), 0);
  EXPECT_EQ(series.at(R"(waybill_link_messages{neighbour="far"})"), 1);
  EXPECT_GT(series.at(R"(waybill_transit_oldest_age_seconds{queue="Inbox@far"})"), 0);
  EXPECT_GT(series.at("waybill_commit_duration_seconds_count"), 0);
  EXPECT_GT(series.at("waybill_disk_free_bytes"), 0);
  EXPECT_EQ(series.at(R"(waybill_active{node="local"})"), 1);
}

TEST(RenderTest, TimesAreInSeconds) {
  admin::NodeStatus status;
  status.set_uptime_ms(1500);
  status.add_applications()->mutable_settings()->set_name("Idle");
  metrics::Metrics metrics;
  metrics.OnCommit(absl::Milliseconds(250));
  const std::string text = metrics.Render(status);
  EXPECT_THAT(text, HasSubstr("\nwaybill_uptime_seconds 1.5\n"));
  EXPECT_THAT(text, HasSubstr("\nwaybill_commit_duration_seconds_sum 0.25\n"));
  EXPECT_THAT(text, HasSubstr("\nwaybill_queue_oldest_age_seconds{application=\"Idle\"} 0\n"));
  EXPECT_THAT(text, Not(HasSubstr("waybill_disk_free_bytes")));
}

TEST(RenderTest, ShowsReplicationOnlyWhereTheStoreTellsIt) {
  admin::NodeStatus status;
  EXPECT_THAT(metrics::Metrics().Render(status), Not(HasSubstr("replica")));
  status.mutable_replication()->set_replicated(true);
  status.mutable_replication()->add_replicas();
  status.mutable_replication()->add_replicas();
  admin::ReplicationStatus::Machine& machine = *status.mutable_replication()->add_machines();
  machine.set_name("a");
  machine.set_certificate_expires_at_ms(5000);
  const std::string text = metrics::Metrics().Render(status);
  EXPECT_THAT(text, HasSubstr("\nwaybill_certificate_expiry_timestamp_seconds{machine=\"a\"} 5\n"));
  EXPECT_THAT(text, HasSubstr("\nwaybill_commits_replicated 1\n"));
  EXPECT_THAT(text, HasSubstr("\nwaybill_database_replicas 2\n"));
}

TEST(RenderTest, ShowsUnseenFailuresAndEachKindOfDrop) {
  admin::NodeStatus status;
  status.set_result_bytes(1);
  status.mutable_drops()->set_unsubscribed_events(2);
  status.mutable_drops()->set_overflow_events(3);
  status.mutable_drops()->set_fetched_results(4);
  status.mutable_drops()->set_replies(5);
  status.mutable_drops()->set_unfetched_results(6);
  admin::ApplicationStatus& application = *status.add_applications();
  application.mutable_settings()->set_name("A");
  application.set_unseen(7);
  application.set_dropped(8);
  admin::TransitStatus& transit = *status.add_transits();
  transit.set_name("A@far");
  transit.set_unseen(9);
  EXPECT_THAT(
      Lines(metrics::Metrics().Render(status)),
      ::testing::IsSupersetOf(
          {"waybill_result_bytes 1", R"(waybill_drops_total{kind="unsubscribed_events"} 2)",
           R"(waybill_drops_total{kind="overflow_events"} 3)",
           R"(waybill_drops_total{kind="fetched_results"} 4)", R"(waybill_drops_total{kind="replies"} 5)",
           R"(waybill_drops_total{kind="unfetched_results"} 6)",
           R"(waybill_queue_unseen_failures{application="A"} 7)",
           R"(waybill_dropped_events_total{application="A"} 8)",
           R"(waybill_transit_unseen_failures{queue="A@far"} 9)"}));
}

TEST_F(MetricsTest, TheAlertsUseOnlyMetricsThatExist) {
  admin::NodeStatus on_postgres;
  on_postgres.mutable_replication()->add_machines();
  on_postgres.add_partitioned()->set_application("Stock");
  const std::string text = Scrape() + metrics::Metrics().Render(on_postgres);
  const Finished used =
      RunToEnd({"/usr/bin/grep", "-o", "waybill_[a-z_]*", WAYBILL_SOURCE_DIR "/packaging/alerts.yml"});
  ASSERT_THAT(used, Prints("waybill_link_up"));
  for (const std::string& name : Lines(used.out))
    EXPECT_THAT(text, ::testing::ContainsRegex("\n" + name + "[{ ]"));
}

TEST(AlertsTest, FireWhenTheyShould) {
  EXPECT_THAT(RunToEnd({kPromtool, "test", "rules", WAYBILL_SOURCE_DIR "/tests/operations/alerts_test.yml"}),
              Prints("SUCCESS"));
}

}  // namespace
}  // namespace waybill::operations_test
