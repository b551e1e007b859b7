// When schedules fire, with the clock moved by hand from 2030-01-01 00:00.

#include "tests/schedules/fixture.h"

namespace waybill::schedules_test {
namespace {

using absl::Hours;
using absl::Minutes;

class FiringTest : public ::testing::Test {
 protected:
  Schedules schedules() const { return Schedules(broker_.Connect("Operator")); }
  void Add(const ScheduleOptions& options) const { Must(schedules().Add("job", "Work", "go", options)); }
  admin::ScheduleStatus Status() const { return Must(schedules().Get("job")); }
  void Serve() { receiver_.emplace(broker_.Connect("Work")); }
  Texts Fired() {
    broker_.Settle();
    return receiver_->minutes.all();
  }

  testing::TestBroker broker_;
  std::optional<Receiver> receiver_;
};

TEST_F(FiringTest, FiresAtEachTimeInItsZone) {
  Serve();
  Add({.cron = "0 2 * * *", .zone = "Europe/Berlin"});
  broker_.Advance(Hours(48));
  EXPECT_THAT(Fired(), ElementsAre("01-01 01:00", "01-02 01:00"));
  EXPECT_EQ(Status().runs(0).state(), ScheduleRun::SUCCEEDED);
  EXPECT_EQ(Minute(Must(schedules().Next("job")).at(0)), "01-03 01:00");
}

TEST_F(FiringTest, RestartsAndRepeatedAddsNeitherRepeatNorShiftAnInterval) {
  for (int i = 0; i < 4; ++i) {
    Add({.every = Minutes(10), .overlap = ScheduleSettings::QUEUE});
    broker_.Advance(Minutes(5));
    broker_.Restart();
  }
  Serve();
  EXPECT_THAT(Fired(), ElementsAre("01-01 00:10", "01-01 00:20"));
}

TEST_F(FiringTest, AFailedRunIsADeadLetterAndTheScheduleGoesOn) {
  Serve();
  receiver_->fails = true;
  Add({.cron = "@hourly"});
  broker_.Advance(Hours(1));
  EXPECT_EQ(Status().runs(0).error().message(), "a bad night");
  admin::Request request;
  request.mutable_status();
  EXPECT_EQ(Must(broker_.admin().Ask(request)).status().schedules().failing(), 1);

  receiver_->fails = false;
  broker_.Advance(Hours(1));
  request.mutable_retry_dead();
  EXPECT_EQ(Must(broker_.admin().AskAll(request)).affected(), 1);
  EXPECT_THAT(Fired(), ElementsAre("01-01 01:00", "01-01 02:00", "01-01 01:00"));
  EXPECT_EQ(Status().runs(1).state(), ScheduleRun::SUCCEEDED);
  EXPECT_EQ(Status().counts().failed(), 1);
}

TEST_F(FiringTest, SkipsWhileARunHasNotEnded) {
  Add({.cron = "@hourly"});
  broker_.Advance(Hours(2));
  broker_.Restart();
  broker_.Advance(Hours(7));
  EXPECT_EQ(Status().runs(0).count(), 8);
  Serve();
  broker_.Advance(Hours(1));
  EXPECT_THAT(Fired(), ElementsAre("01-01 01:00", "01-01 10:00"));
}

TEST_F(FiringTest, ARunThatNeverEndsStopsItOnlyUpToTheLimit) {
  Add({.cron = "@hourly", .overlap_limit = Minutes(150)});
  broker_.Advance(Hours(5));
  Serve();
  EXPECT_THAT(Fired(), ElementsAre("01-01 01:00", "01-01 04:00"));
}

TEST_F(FiringTest, CatchesUpWithTheLastFiring) {
  Serve();
  Add({.cron = "@hourly"});
  broker_.StepWallClock(Minutes(210));
  EXPECT_THAT(Fired(), ElementsAre("01-01 03:00"));
  EXPECT_EQ(Status().counts().missed(), 2);
}

TEST_F(FiringTest, CatchesUpWithNone) {
  Serve();
  Add({.cron = "@hourly", .catch_up = ScheduleSettings::NONE});
  broker_.StepWallClock(Minutes(210));
  broker_.Advance(Minutes(30));
  EXPECT_THAT(Fired(), ElementsAre("01-01 04:00"));
  EXPECT_EQ(Status().counts().missed(), 3);
}

TEST_F(FiringTest, CatchesUpWithAllInOrder) {
  Serve();
  Add({.cron = "@hourly", .catch_up = ScheduleSettings::ALL});
  broker_.StepWallClock(Minutes(210));
  EXPECT_THAT(Fired(), ElementsAre("01-01 01:00", "01-01 02:00", "01-01 03:00"));
}

TEST_F(FiringTest, CatchesUpWithAtMostAThousand) {
  Add({.cron = "* * * * *", .catch_up = ScheduleSettings::ALL});
  broker_.StepWallClock(Hours(24 * 3650));
  EXPECT_EQ(Status().counts().started(), 1000);
}

TEST_F(FiringTest, AClockThatStepsBackRepeatsNothing) {
  Serve();
  Add({.cron = "@hourly"});
  broker_.Advance(Minutes(150));
  broker_.StepWallClock(-Hours(2));
  broker_.Advance(Minutes(150));
  EXPECT_THAT(Fired(), ElementsAre("01-01 01:00", "01-01 02:00", "01-01 03:00"));
}

TEST_F(FiringTest, GoesOnOnceAClockThatWasAheadIsPutRight) {
  Serve();
  Add({.cron = "@daily"});
  broker_.StepWallClock(Hours(73));
  broker_.StepWallClock(-Hours(73));
  broker_.Advance(Hours(96));
  EXPECT_THAT(Fired(), ElementsAre("01-04 00:00", "01-02 00:00", "01-03 00:00", "01-05 00:00"));
}

TEST_F(FiringTest, AnIntervalIgnoresClockSteps) {
  Serve();
  Add({.every = Minutes(10), .catch_up = ScheduleSettings::ALL});
  broker_.StepWallClock(Hours(5));
  broker_.Advance(Minutes(10));
  broker_.StepWallClock(-Hours(4));
  broker_.Advance(Minutes(10));
  EXPECT_THAT(Fired(), ElementsAre("01-01 05:10", "01-01 01:20"));
}

TEST_F(FiringTest, APauseSurvivesARestartAndIsNotMadeUpFor) {
  Add({.cron = "@hourly", .catch_up = ScheduleSettings::ALL});
  Must(schedules().Pause("job"));
  broker_.Restart();
  Serve();
  broker_.Advance(Minutes(150));
  Must(schedules().Resume("job"));
  broker_.Advance(Hours(1));
  Must(schedules().Remove("job"));
  broker_.Advance(Hours(1));
  EXPECT_THAT(Fired(), ElementsAre("01-01 03:00"));
}

TEST_F(FiringTest, WaitsForRoomInAFullQueue) {
  admin::Request request;
  request.mutable_add_application()->set_name("Work");
  request.mutable_add_application()->set_max_messages(1);
  Must(broker_.admin().Ask(request));
  Add({.every = Minutes(1), .overlap = ScheduleSettings::QUEUE, .catch_up = ScheduleSettings::ALL});
  broker_.Advance(Minutes(3));
  EXPECT_THAT(Status().problem(), HasSubstr("at its limit"));
  Serve();
  broker_.Advance(absl::Seconds(59));
  EXPECT_THAT(Fired(), ElementsAre("01-01 00:01", "01-01 00:02", "01-01 00:03"));
  EXPECT_THAT(Status().problem(), IsEmpty());
}

TEST_F(FiringTest, RunNowTwiceStartsOneRun) {
  Add({.cron = "@yearly", .overlap = ScheduleSettings::QUEUE});
  EXPECT_THAT(schedules().Run("job"), IsOk());
  EXPECT_THAT(schedules().Run("job"), Fails(kFailedPrecondition, "has not ended"));
  EXPECT_THAT(schedules().Run("job", /*force=*/true), IsOk());
  Serve();
  EXPECT_EQ(Fired().size(), 2);
  EXPECT_THAT(schedules().Run("job"), IsOk());
}

}  // namespace
}  // namespace waybill::schedules_test
