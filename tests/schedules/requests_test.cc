// Typed payloads, and adding and listing schedules.

#include "tests/schedules/fixture.h"

namespace waybill::schedules_test {
namespace {

ScheduleSettings HourlyJob(const std::string& json) {
  ScheduleSettings settings;
  settings.set_name("job");
  settings.set_cron("@hourly");
  settings.set_to("Work");
  settings.set_method("waybill.schedules_test.Jobs/Run");
  settings.set_payload(json);
  return settings;
}

TEST(ScheduleRequestsTest, JsonWaitsForTheReceiversSchema) {
  testing::TestBroker broker(
      {.schedules = {HourlyJob(R"({"ledger": "eu", "days": 3, "customer": "acme"})")}});
  broker.Advance(absl::Hours(1));
  const Schedules schedules(broker.Connect("Operator"));
  EXPECT_THAT(Must(schedules.Get("job")).problem(), HasSubstr("no instance has offered"));
  NotingJobs jobs;
  ServiceApplication application("Work", broker.client_options());
  Must(application.Add(jobs).Start());
  broker.Advance(absl::Hours(1));
  EXPECT_THAT(jobs.calls.all(),
              ElementsAre("eu 3 schedule@test 01-01 01:00", "eu 3 schedule@test 01-01 02:00"));
  EXPECT_THAT(jobs.tenants.all(), ElementsAre("acme", "acme"));
  EXPECT_THAT(schedules.Remove("job"), Fails(kFailedPrecondition, "configuration file"));
}

TEST(ScheduleRequestsTest, TakesATypedRequestAndRefusesWrongJson) {
  testing::TestBroker broker;
  NotingJobs jobs;
  ServiceApplication application("Work", broker.client_options());
  Must(application.Add(jobs).Start());
  Job job;
  job.set_ledger("us");
  job.set_customer("globex");
  Must(Schedules(broker.Connect("Shop"))
           .Add("job", "Work", JobsMethods::kRun, job, {.cron = "@hourly", .from = "Shop"}));
  admin::Request request;
  *request.mutable_add_schedule() = HourlyJob(R"({"dais": 3})");
  EXPECT_THAT(broker.admin().Ask(request), Fails(kInvalidArgument, "dais"));
  broker.Advance(absl::Hours(1));
  EXPECT_THAT(jobs.calls.all(), ElementsAre("us 0 Shop@test 01-01 01:00"));
  EXPECT_THAT(jobs.tenants.all(), ElementsAre("globex"));
}

TEST(ScheduleRequestsTest, AnUnknownReceiverShowsBeforeTheFirstFiring) {
  testing::TestBroker broker;
  const Schedules schedules(broker.Connect("Operator"));
  Must(schedules.Add("job", "Work@nowhere", "", {.cron = "@yearly"}));
  EXPECT_THAT(Must(schedules.Get("job")).problem(), HasSubstr("nowhere"));
}

TEST(ScheduleRequestsTest, AChangeWithARevisionNeedsTheScheduleThatWasRead) {
  testing::TestBroker broker;
  const auto add = [&](const std::string& json, const std::string& revision) {
    admin::Request request;
    *request.mutable_add_schedule() = HourlyJob(json);
    for (const char* name : {"a", "b", "c", "d", "e"})
      (*request.mutable_add_schedule()->mutable_headers())[name] = "";
    request.set_if_revision(revision);
    return broker.admin().Ask(request);
  };
  const std::string first = Must(add(R"({"days": 1})", "")).schedules(0).revision();
  broker.Restart();
  EXPECT_EQ(Must(add(R"({"days": 1})", "")).schedules(0).revision(), first);
  EXPECT_THAT(add(R"({"days": 2})", ""), Fails(kAlreadyExists, "exists already"));
  const std::string second = Must(add(R"({"days": 2})", first)).schedules(0).revision();
  EXPECT_THAT(add(R"({"days": 3})", first), Fails(kAborted, "changed"));

  admin::Request remove;
  remove.mutable_change_schedule()->set_name("job");
  remove.mutable_change_schedule()->set_action(admin::ScheduleChange::REMOVE);
  remove.set_if_revision(first);
  EXPECT_THAT(broker.admin().Ask(remove), Fails(kAborted, "changed"));
  remove.set_if_revision(second);
  EXPECT_THAT(broker.admin().Ask(remove), IsOk());
}

TEST(ScheduleRequestsTest, BadInputChangesNothing) {
  testing::TestBroker broker;
  const Schedules schedules(broker.Connect("Operator"));
  const auto add = [&](const ScheduleOptions& options) { return schedules.Add("job", "Work", "", options); };
  EXPECT_THAT(add({.cron = "@daily", .zone = "Mars/Olympus"}), Fails(kInvalidArgument, "no time zone"));
  EXPECT_THAT(add({.cron = "\xff"}), Fails(kInvalidArgument, "not ASCII"));
  EXPECT_THAT(add({.every = absl::Milliseconds(1)}), Fails(kInvalidArgument, "100ms"));
  EXPECT_THAT(add({.every = absl::InfiniteDuration()}), Fails(kInvalidArgument, "100 years"));
  EXPECT_THAT(schedules.Add("job", "Work", std::string(65'537, 'x'), {.cron = "@daily"}),
              Fails(kInvalidArgument, "limit"));
  const auto add_header = [&](const std::string& name, const std::string& value) {
    return add({.cron = "@daily", .headers = {{name, value}}});
  };
  EXPECT_THAT(add_header("Schedule-Time", ""), Fails(kInvalidArgument, "sets the header"));
  EXPECT_THAT(add_header("note", "\xff"), Fails(kInvalidArgument, "not UTF-8"));
  EXPECT_THAT(add_header("note", std::string(16'380, 'x')), Fails(kInvalidArgument, "limit"));
  EXPECT_THAT(Must(schedules.List()), IsEmpty());
  EXPECT_THAT(schedules.Pause("job"), Fails(kNotFound, "no schedule"));
}

TEST(ScheduleRequestsTest, ManySchedulesAllFireAndAreListedInPages) {
  testing::TestBrokerOptions options;
  for (int i = 0; i < 1200; ++i)
    options.schedules.emplace_back(HourlyJob("")).set_name(absl::StrCat("job", i));
  testing::TestBroker broker(options);
  broker.Advance(absl::Hours(1));
  const std::vector<admin::ScheduleStatus> all = Must(Schedules(broker.Connect("Operator")).List());
  EXPECT_EQ(std::ranges::count_if(all, [](const auto& one) { return one.counts().started() == 1; }), 1200);
}

}  // namespace
}  // namespace waybill::schedules_test
