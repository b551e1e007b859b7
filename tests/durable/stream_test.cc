#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "broker/storage/records/reply_keys.h"
#include "broker/storage/store/rocksdb_store.h"
#include "google/protobuf/descriptor.pb.h"
#include "tests/durable/fixture.h"
#include "tests/durable/job_service.h"
#include "tests/support/broker_process.h"
#include "waybill/schema_check.h"
#include "waybill/service_application.h"
#include "waybill/testing/test_broker.h"
#include "waybill/wire_id.h"

namespace waybill::durable_test {
namespace {

using Steps = ReplyStream<jobs::Step>;
using Numbers = std::vector<uint32_t>;

jobs::Job JobOf(uint32_t steps, uint32_t padding = 0) {
  jobs::Job job;
  job.set_steps(steps);
  job.set_padding(padding);
  return job;
}

Numbers ReadAll(const Steps& steps, uint32_t (jobs::Step::*field)() const = &jobs::Step::number) {
  Numbers numbers;
  while (const std::optional<jobs::Step> step = steps.Read()) numbers.push_back((*step.*field)());
  return numbers;
}

Steps Attach(const Client& client, const MessageId& id, uint64_t after = 0) {
  return client.AttachStream<jobs::Step>(id, after, kLongWait);
}

class DurableStreamTest : public ::testing::Test {
 protected:
  void Serve() { ASSERT_TRUE(application_.Add(service_).Start().ok()); }

  testing::TestBroker broker_;
  JobService service_;
  ServiceApplication application_{"Jobs", broker_.client_options()};
  Client shop_ = broker_.Connect("Shop");
  jobs::JobsProxy jobs_{shop_, "Jobs"};
};

TEST_F(DurableStreamTest, ACallWaitsForItsHandlerAndAnyReaderGoesOnFromANumber) {
  const Steps steps = jobs_.Run(JobOf(4));
  Serve();
  EXPECT_THAT(ReadAll(steps), ElementsAre(1, 2, 3, 4));
  EXPECT_TRUE(steps.Finish().ok());

  broker_.Restart();
  const Steps later = Attach(broker_.Connect("Other"), steps.id(), 2);
  EXPECT_THAT(ReadAll(later), ElementsAre(3, 4));
  EXPECT_EQ(later.position(), 4);
  EXPECT_TRUE(later.Finish().ok());
  EXPECT_TRUE(absl::IsOutOfRange(Attach(shop_, steps.id(), 5).Finish()));
  EXPECT_EQ(Value(broker_.admin().Trace(steps.id())).stored_replies(), 4);
}

TEST_F(DurableStreamTest, ASchemaThatWouldMisreadStoredRepliesIsIncompatible) {
  Serve();
  google::protobuf::FileDescriptorSet files;
  jobs::Step::descriptor()->file()->CopyTo(files.add_file());
  const auto reasons = [&] {
    wire::Schema schema;
    schema.add_services()->set_name("jobs.Jobs");
    schema.set_files(files.SerializeAsString());
    return Value(CheckSchema(broker_.admin(), "Jobs", schema)).reasons;
  };
  EXPECT_THAT(ReadAll(jobs_.Run(JobOf(3))), ElementsAre(1, 2, 3));
  EXPECT_THAT(reasons(), ElementsAre());
  files.mutable_file(0)
      ->mutable_message_type(jobs::Step::descriptor()->index())
      ->mutable_field(0)
      ->set_number(9);
  EXPECT_THAT(reasons(), ElementsAre(AllOf(HasSubstr("jobs.Step.number"), HasSubstr("3 stream items"))));
}

TEST_F(DurableStreamTest, RepliesOutliveAFailedAttemptWhetherTheNextResumesOrStartsAnew) {
  Serve();
  for (const bool resumes : {false, true}) {
    jobs::Job job = JobOf(4);
    job.set_interrupt_after(2);
    job.set_resumes(resumes);
    const MessageId id = Value(jobs_.post().Run(job));
    EXPECT_THAT(ReadAll(Attach(shop_, id)), ElementsAre(1, 2, 3, 4));
    EXPECT_THAT(ReadAll(Attach(shop_, id), &jobs::Step::attempt), ElementsAre(1, 1, 2, 2));
    EXPECT_THAT(ReadAll(Attach(shop_, id, 3), &jobs::Step::first), ElementsAre(resumes ? 3 : 1));
  }
}

TEST_F(DurableStreamTest, AnErrorFollowsTheRepliesAndIsUnseenUntilAReaderGetsThere) {
  Serve();
  jobs::Job job = JobOf(2);
  job.set_fails(true);
  const MessageId id = Value(jobs_.post().Run(job));
  ASSERT_TRUE(Eventually([&] { return StatusOf(shop_).applications(0).unseen() == 1; }));
  const Steps steps = Attach(shop_, id);
  EXPECT_THAT(ReadAll(steps), ElementsAre(1, 2));
  EXPECT_EQ(steps.Finish().message(), "a bad job");
  EXPECT_EQ(ProgressOf(steps.Finish()), Progress::kRan);
  EXPECT_TRUE(Eventually([&] { return StatusOf(shop_).applications(0).unseen() == 0; }));
}

TEST_F(DurableStreamTest, ADirectMethodCanBeCalledAsPersistentAndARepeatJoinsTheStream) {
  Serve();
  const CallOptions options{.delivery = Delivery::kPersistent, .idempotency_key = "once"};
  const Steps first = jobs_.Preview(JobOf(2), options);
  const Steps repeat = jobs_.Preview(JobOf(2), options);
  EXPECT_EQ(repeat.id(), first.id());
  EXPECT_THAT(ReadAll(repeat), ElementsAre(1, 2));
  EXPECT_TRUE(absl::IsInvalidArgument(jobs_.Run(JobOf(2), {.delivery = Delivery::kTransient}).Finish()));
}

TEST_F(DurableStreamTest, StoppingAReaderLeavesTheCallAndCancellingTheCallEndsItsReaders) {
  const Steps stopped = jobs_.Run(JobOf(2));
  const Steps waiting = Attach(shop_, stopped.id());
  stopped.Cancel();
  EXPECT_THAT(std::string(stopped.Finish().message()), HasSubstr("the call goes on"));
  EXPECT_TRUE(absl::IsDeadlineExceeded(
      shop_.AttachStream<jobs::Step>(stopped.id(), 0, absl::ZeroDuration()).Finish()));
  ASSERT_TRUE(shop_.Cancel(stopped.id()).ok());
  EXPECT_EQ(waiting.Finish().message(), "the message was cancelled");
}

TEST_F(DurableStreamTest, RepliesLapseWithTheResult) {
  Serve();
  const Steps steps = jobs_.Run(JobOf(3));
  ASSERT_TRUE(steps.Finish().ok());
  broker_.Advance(absl::Hours(23));
  EXPECT_THAT(ReadAll(Attach(shop_, steps.id())), ElementsAre(1, 2, 3));
  broker_.Advance(absl::Hours(2));
  EXPECT_TRUE(absl::IsNotFound(Attach(shop_, steps.id()).Finish()));
  EXPECT_EQ(StatusOf(shop_).reply_stream_bytes(), 0);
}

TEST_F(DurableStreamTest, OtherMessagesHaveNoStream) {
  EXPECT_TRUE(absl::IsFailedPrecondition(Attach(shop_, Value(shop_.Send("Inbox", "plain"))).Finish()));
  EXPECT_TRUE(absl::IsNotFound(Attach(shop_, {"test", 1, 1}).Finish()));
  EXPECT_TRUE(absl::IsNotFound(Attach(shop_, {"nowhere", 1, 1}).Finish()));
  EXPECT_TRUE(absl::IsInvalidArgument(Attach(shop_, {}).Finish()));
}

TEST_F(DurableStreamTest, AReceiverOfRawMessagesCannotEndTheStream) {
  const Client raw = broker_.Connect("Jobs");
  ASSERT_TRUE(raw.OnMessage([](Context&, const std::string&) { return std::string(); }).ok());
  const Steps steps = jobs_.Run(JobOf(2), {.timeout = kLongWait});
  broker_.Settle();
  Serve();
  broker_.Advance(absl::Seconds(5));
  EXPECT_THAT(ReadAll(steps), ElementsAre(1, 2));
}

class StreamLimitsTest : public ::testing::Test {
 protected:
  static constexpr uint64_t kStreamLimit = 64 << 10;

  void SetUp() override { ASSERT_TRUE(application_.Add(service_).Start().ok()); }

  MessageId RunToEnd(const jobs::Job& job) {
    const MessageId id = Value(jobs_.post().Run(job));
    Value(shop_.Attach(id).Result(kLongWait));
    return id;
  }

  MessageId RunToLimit(const jobs::Job& job) {
    const MessageId id = Value(jobs_.post().Run(job));
    EXPECT_TRUE(Eventually([&] { return !Value(Admin(shop_).Trace(id)).waiting_for().empty(); }));
    return id;
  }

  test_support::BrokerProcess broker_{"[broker]\nmax_stream_size = '64KiB'\nstreams_size = '256KiB'"};
  JobService service_;
  ServiceApplication application_{"Jobs", {.broker = broker_.address()}};
  Client shop_ = Value(Client::Connect("Shop", {.broker = broker_.address()}));
  jobs::JobsProxy jobs_{shop_, "Jobs"};
};

TEST_F(StreamLimitsTest, AHandlerAtTheLimitWaitsForAReaderAndHoldsUpNoOtherCall) {
  constexpr uint32_t kSteps = 600;
  const MessageId id = RunToLimit(JobOf(kSteps, 1000));
  EXPECT_THAT(Value(Admin(shop_).Trace(id)).waiting_for(), HasSubstr("a reader"));
  EXPECT_EQ(StatusOf(shop_).waiting_reply_streams(), 1);
  EXPECT_THAT(ReadAll(jobs_.Run(JobOf(2), {.timeout = kLongWait})), ElementsAre(1, 2));

  const Steps steps = Attach(shop_, id);
  for (uint32_t number = 1; number <= kSteps; ++number) {
    ASSERT_EQ(steps.Read().value().number(), number);
    if (number % 50 == 0) {
      EXPECT_LT(StatusOf(shop_).reply_stream_bytes(), kStreamLimit * 5 / 4);
    }
  }
  EXPECT_TRUE(steps.Finish().ok());
  EXPECT_EQ(ReadAll(Attach(shop_, id, kSteps - 25)).size(), 25);
  EXPECT_THAT(std::string(Attach(shop_, id).Finish().message()), HasSubstr("erased to make room"));
}

TEST_F(StreamLimitsTest, CancellingARunningCallStopsItsHandlerAndKeepsItsReplies) {
  jobs::Job job = JobOf(600, 1000);
  job.set_name("key");
  const MessageId id = RunToLimit(job);
  job.set_steps(1);
  const Steps next_of_key = jobs_.Run(job, {.timeout = kLongWait});
  ASSERT_TRUE(shop_.Cancel(id).ok());
  EXPECT_TRUE(absl::IsFailedPrecondition(shop_.Cancel(id)));
  const Steps steps = Attach(shop_, id);
  EXPECT_EQ(ReadAll(steps).size(), Value(Admin(shop_).Trace(id)).stored_replies());
  EXPECT_GT(steps.position(), 0);
  EXPECT_TRUE(absl::IsCancelled(steps.Finish()));
  EXPECT_TRUE(next_of_key.Finish().ok());
  EXPECT_TRUE(application_.Shutdown(kLongWait).ok());
}

TEST_F(StreamLimitsTest, APeekCostsTheReaderNoReply) {
  const MessageId id = RunToLimit(JobOf(200, 1000));
  const std::string stored = std::to_string(Value(Admin(shop_).Trace(id)).stored_replies());
  EXPECT_EQ(
      broker_.Cli({"stream", id.ToString(), "--after", stored, "--peek", "--timeout", "300ms"}).exit_code, 3);
  EXPECT_EQ(ReadAll(Attach(shop_, id)).size(), 200);
}

TEST_F(StreamLimitsTest, RepliesLargerThanTheLimitPassOneAtATime) {
  EXPECT_THAT(ReadAll(jobs_.Run(JobOf(3, 200'000), {.timeout = kLongWait})), ElementsAre(1, 2, 3));
}

TEST_F(StreamLimitsTest, AHandlerThatNobodyReadsFailsInTheEnd) {
  const MessageId id = RunToLimit(JobOf(600, 1000));
  const Call<std::string> call = shop_.Attach(id);
  broker_.Reload("[broker]\nmax_stream_size = '64KiB'\nkeep_results = '1s'");
  EXPECT_THAT(std::string(call.Result(kLongWait).status().message()), HasSubstr("nobody has read on"));
  EXPECT_TRUE(Eventually([&] { return StatusOf(shop_).reply_stream_bytes() == 0; }));
}

TEST_F(StreamLimitsTest, AtTheNodesLimitStreamsThatWereReadGoFirstButNotAtOnce) {
  const MessageId unread = RunToEnd(JobOf(1, 60'000));
  const MessageId read = RunToEnd(JobOf(1, 60'000));
  ASSERT_TRUE(Attach(shop_, read).Finish().ok());
  for (int i = 0; i < 2; ++i) RunToEnd(JobOf(1, 60'000));
  EXPECT_TRUE(Attach(shop_, read).Read().has_value());
  // This also shortens the time for which a stream stays after it was read.
  broker_.Reload("[broker]\nstreams_size = '256KiB'\nkeep_results = '60s'");
  EXPECT_TRUE(Eventually([&] { return absl::IsNotFound(Attach(shop_, read).Finish()); }));
  RunToEnd(JobOf(1, 60'000));
  EXPECT_TRUE(Attach(shop_, unread).Read().has_value());
  RunToEnd(JobOf(1, 60'000));
  EXPECT_TRUE(Eventually([&] { return StatusOf(shop_).drops().unread_reply_streams() == 1; }));
  EXPECT_TRUE(absl::IsNotFound(Attach(shop_, unread).Finish()));
}

TEST_F(StreamLimitsTest, ManyUnreadStreamsStayWithinTheNodesLimitAndOneWithAReaderGoesOn) {
  constexpr int kStreams = 100;
  ServiceApplication many("Many", {.broker = broker_.address(), .concurrency = kStreams + 1});
  ASSERT_TRUE(many.Add(service_).Start().ok());
  const jobs::JobsProxy proxy(shop_, "Many");
  for (int i = 0; i < kStreams; ++i) Value(proxy.post().Run(JobOf(500, 200)));
  ASSERT_TRUE(Eventually([&] { return StatusOf(shop_).waiting_reply_streams() == kStreams; }));
  EXPECT_LT(StatusOf(shop_).reply_stream_bytes(), 256 << 10);
  const Steps steps = proxy.Run(JobOf(20, 200), {.timeout = kLongWait});
  EXPECT_EQ(ReadAll(steps).size(), 20);
  EXPECT_TRUE(steps.Finish().ok());
  many.Shutdown(absl::ZeroDuration()).IgnoreError();
}

TEST_F(StreamLimitsTest, ARepairKeepsStreamsAndNeverPassesOffADamagedOneAsComplete) {
  const MessageId healthy = RunToEnd(JobOf(3));
  const MessageId lost_count = RunToEnd(JobOf(3));
  const MessageId lost_end = RunToEnd(JobOf(3));
  const MessageId lost_reply = RunToEnd(JobOf(1));
  const MessageId running = RunToLimit(JobOf(100, 1000));
  ASSERT_EQ(broker_.Stop(), 0);
  const std::string data = broker_.folder().PathOf("waybill-data");
  ASSERT_TRUE(Value(store::OpenRocksDb(data))
                  ->Commit({{records::ReplyKey(records::Kind::kReplyStream, ToWire(lost_count)), "\xff"},
                            {records::ReplyKey(records::Kind::kReplyEnd, ToWire(lost_end)), "\xff"},
                            {records::ReplyChunkKey(ToWire(lost_reply), 1), std::nullopt}})
                  .ok());
  EXPECT_THAT(broker_.Cli({"repair", "--data", data}).out, HasSubstr("reply streams"));
  std::filesystem::remove_all(data);
  std::filesystem::rename(data + ".repaired", data);
  broker_.Start();

  EXPECT_THAT(ReadAll(Attach(shop_, healthy)), ElementsAre(1, 2, 3));
  EXPECT_THAT(ReadAll(Attach(shop_, lost_end)), ElementsAre(1, 2, 3));
  for (const MessageId& id : {lost_count, lost_end, lost_reply})
    EXPECT_TRUE(absl::IsDataLoss(Attach(shop_, id).Finish())) << id;
  EXPECT_EQ(ReadAll(Attach(shop_, running)).size(), 100);
}

}  // namespace
}  // namespace waybill::durable_test
