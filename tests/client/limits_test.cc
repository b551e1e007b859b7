// Limits on starts and on running handlers, and back-off.

#include <algorithm>
#include <atomic>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/notification.h"
#include "tests/client/fixture.h"

namespace waybill::story {
namespace {

using LimitsTest = ClientTest;

const absl::Status kBusy = absl::ResourceExhaustedError("too many requests");

TEST_F(LimitsTest, ARateHoldsAcrossInstancesAndUsesNoAttempt) {
  ConfigureDesk("rate: '5/s'");
  const DeskInstance first = StartDesk();
  const DeskInstance second = StartDesk();
  FileAll(Numbered(20));
  const MessageId last = File("last");
  EXPECT_THAT(Handled(), SizeIs(1));
  EXPECT_THAT(Trace(last).waiting_for(), HasSubstr("rate = 5/s of the application"));
  EXPECT_THAT(StatusOfDesk().limited_by(), HasSubstr("rate = 5/s"));
  EXPECT_THAT(HandledWithin(Milliseconds(199)), IsEmpty());
  EXPECT_THAT(HandledWithin(Milliseconds(1)), SizeIs(1));
  EXPECT_THAT(HandledWithin(Seconds(2)), SizeIs(10));
  EXPECT_THAT(HandledWithin(Seconds(2)), SizeIs(9));
  EXPECT_EQ(Trace(last).attempts(), 1);
  EXPECT_EQ(StatusOfDesk().limited_by(), "");
}

TEST_F(LimitsTest, AQuietTimeSavesUpOneBurstAndNoMore) {
  ConfigureDesk("rate: '1/s' burst: 3");
  const DeskInstance instance = StartDesk();
  broker.Advance(Hours(1));
  FileAll(Numbered(10));
  EXPECT_THAT(Handled(), SizeIs(3));
  EXPECT_THAT(HandledWithin(Seconds(2)), SizeIs(2));
}

TEST_F(LimitsTest, ARateAboveAThousandASecondIsKept) {
  ConfigureDesk("rate: '4000/s'");
  const DeskInstance instance = StartDesk();
  FileAll(Numbered(200));
  Handled();
  EXPECT_THAT(HandledWithin(Milliseconds(20)), SizeIs(80));
}

TEST_F(LimitsTest, UnderARateAnInstanceHoldsOnlyWhatItRuns) {
  Gate gate;
  const DeskInstance instance = StartDesk(HoldOn("slow", gate), {.concurrency = 1});
  // Quick handlers make the instance ask for a deep buffer.
  FileAll(Numbered(200));
  Handled();
  ConfigureDesk("rate: '1/s' burst: 50");
  FileAll({"slow", "a", "b", "c"});
  gate.AwaitWaiting(1);
  EXPECT_EQ(StatusOfDesk().running(), 1);
  gate.Open();
  EXPECT_THAT(Handled(), ElementsAre("slow", "a", "b", "c"));
}

TEST_F(LimitsTest, AChangedRateAppliesAtOnce) {
  ConfigureDesk("rate: '1/h'");
  const DeskInstance instance = StartDesk();
  FileAll(Numbered(10));
  EXPECT_THAT(HandledWithin(Minutes(1)), SizeIs(1));
  ConfigureDesk("rate: '1/s'");
  EXPECT_THAT(HandledWithin(Seconds(1)), SizeIs(2));
  ConfigureDesk("");
  EXPECT_THAT(Handled(), SizeIs(7));
}

TEST_F(LimitsTest, MaxRunningCountsHandlersThatRanBeforeItWasSet) {
  Gate gate;
  const DeskInstance first = StartDesk(HoldOn("slow", gate), {.concurrency = 4});
  const DeskInstance second = StartDesk(HoldOn("slow", gate), {.concurrency = 4});
  FileAll({"slow", "slow"});
  gate.AwaitWaiting(2);
  ConfigureDesk("max_running: 3");
  File("slow");
  const MessageId waits = File("quick");
  gate.AwaitWaiting(3);
  EXPECT_THAT(Trace(waits).waiting_for(), HasSubstr("max_running = 3"));
  gate.Open();
  EXPECT_THAT(Handled(), SizeIs(4));
}

TEST_F(LimitsTest, AMethodAtItsLimitHoldsUpNoOther) {
  ConfigureDesk("methods { name: 'waybill.story.Desk/File' rate: '1/m' }");
  FileAll(Numbered(3000));
  const MessageId last = File("last");
  Must(desk.post().Order(NoteOf("order")));
  const DeskInstance instance = StartDesk();
  EXPECT_THAT(Handled(), UnorderedElementsAre("0", "order"));
  EXPECT_THAT(Trace(last).waiting_for(), HasSubstr("rate = 1/m of the method waybill.story.Desk/File"));
  EXPECT_THAT(HandledWithin(Minutes(1)), ElementsAre("1"));
}

TEST_F(LimitsTest, EachTenantHasItsOwnRate) {
  ConfigureDesk("rate_per_tenant: '1/m'");
  FileAll(Numbered(3000), {.tenant = "big"});
  File("a", {.tenant = "small"});
  const MessageId second = File("b", {.tenant = "small"});
  FileAll({"x", "y"});
  const DeskInstance instance = StartDesk();
  EXPECT_THAT(Handled(), UnorderedElementsAre("0", "a", "x", "y"));
  EXPECT_THAT(Trace(second).waiting_for(), AllOf(HasSubstr("rate_per_tenant = 1/m"), HasSubstr("\"small\"")));
  EXPECT_THAT(HandledWithin(Minutes(1)), UnorderedElementsAre("1", "b"));
}

TEST_F(LimitsTest, ATenantAtItsMostRunningLeavesTheWorkersToOthers) {
  ConfigureDesk("max_running_per_tenant: 2");
  Gate gate;
  const DeskInstance instance = StartDesk(HoldOn("slow", gate), {.concurrency = 4});
  FileAll(Texts(10, "slow"), {.tenant = "big"});
  gate.AwaitWaiting(2);
  Must(desk.Order(NoteOf("quick"), {.tenant = "small"}));
  EXPECT_EQ(StatusOfDesk().running(), 2);
  gate.Open();
  EXPECT_THAT(Handled(), SizeIs(11));
}

TEST_F(LimitsTest, ATenantWithItsMostMessagesIsRefusedAlsoAfterARestart) {
  ConfigureDesk("max_messages_per_tenant: 2");
  File("now", {.priority = Priority::kHigh, .tenant = "big"});
  File("later", {.delay = Hours(1), .tenant = "big"});
  Restart();
  EXPECT_THAT(desk.File(NoteOf("more"), {.tenant = "big"}),
              Fails(absl::StatusCode::kResourceExhausted, "\"big\" is at its limit of 2 messages"));
  File("other", {.tenant = "small"});
  const DeskInstance instance = StartDesk();
  EXPECT_THAT(Handled(), SizeIs(2));
  EXPECT_THAT(desk.File(NoteOf("more"), {.tenant = "big"}), IsOk());
}

TEST_F(LimitsTest, ATenantsMostMessagesHoldWithinABatchAndForDebouncedOnes) {
  ConfigureDesk("max_messages_per_tenant: 10 rate: '1/h'");
  const DeskInstance instance = StartDesk();
  File("uses the rate up");
  std::vector<Call<google::protobuf::Empty>> calls;
  for (const std::string& text : Numbered(500)) {
    calls.push_back(desk.async().File(NoteOf(text), {.tenant = "small" + text}));
    calls.push_back(desk.async().File(NoteOf(text), {.tenant = "big"}));
    calls.push_back(desk.async().File(NoteOf(text), {.key = text, .tenant = "late", .debounce = Hours(1)}));
  }
  EXPECT_EQ(std::ranges::count_if(calls, [](auto& call) { return call.Result().ok(); }), 500 + 10 + 10);
}

TEST_F(LimitsTest, ADirectCallOverALimitWaitsWithinItsDeadline) {
  ConfigureDesk("rate: '1/m'");
  const DeskInstance instance = StartDesk();
  Must(desk.Ask(NoteOf("first")));
  auto hasty = desk.async().Ask(NoteOf("hasty", "k"), {.timeout = Seconds(50)});
  auto patient = desk.async().Ask(NoteOf("patient", "k"), {.timeout = Minutes(5)});
  ASSERT_TRUE(Eventually([&] { return StatusOfDesk().direct_calls() == 3; }));
  EXPECT_THAT(HandledWithin(Seconds(59)), ElementsAre("first"));
  EXPECT_THAT(hasty.Result(), FailsHaving(Progress::kDidNotRun));
  EXPECT_THAT(HandledWithin(Seconds(1)), ElementsAre("patient"));
  EXPECT_THAT(patient.Result(), IsOk());
}

TEST_F(LimitsTest, ABadRateIsRefusedWithTheReason) {
  const std::map<std::string, std::string> reasons{
      {"5", "a number and a time"},     {"0/s", "above zero"},
      {"-1/s", "above zero"},           {"fast/s", "start with a number"},
      {"nan/s", "start with a number"}, {"5/", "a time must follow"},
      {"5/0s", "a time must follow"},   {"5/fortnight", "a time must follow"},
      {"2000000/s", "over the limit"},  {"1e-30/s", "one start a year"}};
  const auto configure = [&](const std::string& rate) {
    return TryAskAdmin(absl::StrCat("add_application { name: 'Desk' rate_per_tenant: '", rate, "' }"));
  };
  for (const auto& [rate, reason] : reasons)
    EXPECT_THAT(configure(rate), Fails(absl::StatusCode::kInvalidArgument, reason)) << rate;
  for (const char* rate : {"5/s", "100/min", "0.5 / second", "30/10s", "1000/day", "1000000/s"})
    EXPECT_THAT(configure(rate), IsOk()) << rate;
}

// An API that takes five requests in each second of the test broker's clock.
class FiveASecondTest : public ClientTest {
 protected:
  void SendThreeHundred(absl::Duration retry_after) {
    FileAll(Numbered(300));
    const Script call_api = [this, retry_after](Context& /*context*/, const std::string& /*text*/) {
      return ++in_this_second_ <= 5 ? absl::OkStatus() : Throttled(kBusy, retry_after);
    };
    const DeskInstance instance = StartDesk(call_api, {.concurrency = 8});
    for (int second = 0; second < 65; ++second) {
      broker.Advance(Milliseconds(999));
      in_this_second_ = 0;
      broker.Advance(Milliseconds(1));
    }
    EXPECT_EQ(StatusOfDesk().handled(), 300);
    EXPECT_EQ(StatusOfDesk().retried(), 0);
    EXPECT_THAT(DeadLetters(), IsEmpty());
  }

  std::atomic<int> in_this_second_ = 0;
};

TEST_F(FiveASecondTest, WithARateNothingIsThrottled) {
  ConfigureDesk("rate: '5/s' retry { attempts: 1 }");
  SendThreeHundred(Seconds(1));
  EXPECT_EQ(StatusOfDesk().throttled(), 0);
}

TEST_F(FiveASecondTest, BackOffAloneLeavesNoDeadLetter) {
  ConfigureDesk("retry { attempts: 1 }");
  SendThreeHundred(Seconds(1));
  EXPECT_GT(StatusOfDesk().throttled(), 0);
}

TEST_F(FiveASecondTest, SoDoesBackOffWithoutADelay) {
  ConfigureDesk("retry { attempts: 1 }");
  SendThreeHundred(absl::ZeroDuration());
}

TEST_F(LimitsTest, AQuotaByTheMinuteThatNamesNoDelayUsesNoAttempt) {
  ConfigureDesk("retry { attempts: 1 }");
  FileAll(Numbered(12));
  std::atomic<int> in_this_minute = 0;
  const Script call_api = [&](Context& /*context*/, const std::string& /*text*/) {
    return ++in_this_minute <= 2 ? absl::OkStatus() : Throttled(kBusy);
  };
  const DeskInstance instance = StartDesk(call_api, {.concurrency = 8});
  for (int minute = 0; minute < 20; ++minute) {
    broker.Advance(Minutes(1));
    in_this_minute = 0;
  }
  EXPECT_EQ(StatusOfDesk().handled(), 12);
}

TEST_F(LimitsTest, AMessageThatLosesTheLastOfAQuotaToOneBesideItUsesNoAttempt) {
  ConfigureDesk("retry { attempts: 1 }");
  FileAll({"slow", "quick"});
  absl::Notification quota_used_up;
  std::atomic<bool> quota_renewed = false;
  const Script call_api = [&](Context& /*context*/, const std::string& text) {
    if (text == "quick") quota_used_up.Notify();
    quota_used_up.WaitForNotification();
    return text == "quick" || quota_renewed ? absl::OkStatus() : Throttled(kBusy);
  };
  const DeskInstance instance = StartDesk(call_api, {.concurrency = 2});
  broker.Advance(Minutes(1));
  quota_renewed = true;
  broker.Advance(Minutes(1));
  EXPECT_EQ(StatusOfDesk().handled(), 2);
}

TEST_F(LimitsTest, APauseHoldsAllInstancesForAtMostFiveMinutesAndThenAnotherMessageProbes) {
  const Script script = FailOn("first", Throttled(kBusy, Hours(1)));
  const DeskInstance one = StartDesk(script);
  const DeskInstance other = StartDesk(script);
  const MessageId first = File("first");
  EXPECT_THAT(Handled(), ElementsAre("first"));
  const MessageId second = File("second");
  EXPECT_THAT(HandledWithin(Minutes(5) - Milliseconds(1)), IsEmpty());
  EXPECT_THAT(Trace(second).waiting_for(), HasSubstr("a pause that the receiver has asked for"));
  EXPECT_THAT(HandledWithin(Milliseconds(1)), ElementsAre("second"));
  EXPECT_EQ(Trace(first).attempts(), 0);
  EXPECT_THAT(HandledWithin(Minutes(55)), ElementsAre("first"));
}

TEST_F(LimitsTest, WithoutADelayThePauseDoubles) {
  const DeskInstance instance = StartDesk(FailOn("busy", Throttled(kBusy)));
  const MessageId id = File("busy");
  EXPECT_THAT(HandledWithin(Seconds(1 + 2 + 4 + 8)), SizeIs(5));
  broker.Advance(Hours(3));
  EXPECT_EQ(Trace(id).attempts(), 0);
}

TEST_F(LimitsTest, AMessageThatIsThrottledWhileOthersSucceedUsesUpItsAttempts) {
  ConfigureDesk("retry { attempts: 3 }");
  const DeskInstance instance = StartDesk(FailOn("poison", Throttled(kBusy, Seconds(1))));
  const MessageId poison = File("poison");
  constexpr int kHealthy = 30;
  for (int i = 0; i < kHealthy; ++i) {
    File("healthy");
    broker.Advance(Milliseconds(500));
  }
  EXPECT_EQ(Trace(poison).reason(), Report::EXHAUSTED);
  EXPECT_EQ(StatusOfDesk().handled(), kHealthy);
}

}  // namespace
}  // namespace waybill::story
