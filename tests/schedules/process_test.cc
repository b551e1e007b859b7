// Schedules in real brokers: the command line, HTTP, accounts, crashes and links.

#include <filesystem>
#include <fstream>

#include "tests/schedules/fixture.h"
#include "tests/support/broker_process.h"

namespace waybill::schedules_test {
namespace {

using test_support::BrokerProcess;
using ::testing::Not;

Client ConnectTo(const std::string& address, const std::string& name, const std::string& token = "") {
  return Must(
      Client::Connect(name, {.broker = address, .token = token, .connect_timeout = absl::Seconds(60)}));
}

std::string Curl(const BrokerProcess& broker, const std::string& path, const std::string& json = "") {
  Texts command{"/usr/bin/env", "curl", "--silent", "--noproxy", "*", broker.http_address() + path};
  if (!json.empty()) command.insert(command.end(), {"--json", json});
  return test_support::RunToEnd(command).out;
}

TEST(ScheduleProcessTest, EachFiringHappensOnceThroughKills) {
  BrokerProcess broker(
      "[[schedule]]\nname = 'tick'\nevery = '100ms'\nto = 'Work'\noverlap = 'queue'\ncatch_up = 'all'");
  const auto started = [&] {
    return Must(Schedules(ConnectTo(broker.address(), "Operator")).Get("tick")).counts().started();
  };
  for (int kills = 0; kills < 3; ++kills) {
    const uint64_t before = started();
    ASSERT_TRUE(Eventually([&] { return started() > before; }));
    broker.Kill();
    broker.Start();
  }
  ASSERT_EQ(broker.Cli({"schedule", "pause", "tick"}).out, "paused tick\n");
  const uint64_t count = started();
  const Receiver receiver(ConnectTo(broker.address(), "Work"));
  ASSERT_TRUE(Eventually([&] { return receiver.times.all().size() == count; }));
  const Texts times = receiver.times.all();
  for (size_t i = 1; i < times.size(); ++i) EXPECT_EQ(std::stoll(times[i]) - std::stoll(times[i - 1]), 100);
}

TEST(ScheduleProcessTest, LearnsOfAFailureOnAnotherNode) {
  const BrokerProcess hub(
      "broker.node = 'hub'\n[[node]]\nname = 'edge'\nlinks = ['hub']\n[[node]]\nname = 'hub'");
  const BrokerProcess edge(
      "broker.node = 'edge'\n[[node]]\nname = 'edge'\nlinks = ['hub']\n[[node]]\nname = 'hub'\n"
      "address = '" +
      hub.address() + "'");
  Receiver receiver(ConnectTo(hub.address(), "Work"));
  receiver.fails = true;
  const Schedules schedules(ConnectTo(hub.address(), "Operator"), "edge");
  ASSERT_TRUE(Eventually(
      [&] { return schedules.Add("job", "Work@hub", "", {.every = absl::Milliseconds(100)}).ok(); }));
  EXPECT_TRUE(Eventually([&] { return Must(schedules.Get("job")).counts().failed() >= 2; }));
  EXPECT_THAT(hub.Cli({"dead", "list"}).out, HasSubstr("a bad night"));
}

std::string AccountsWhereShopCalls(const std::string& list, const test_support::ScratchFolder& tokens) {
  std::string text;
  for (const auto& [name, keys] : {std::pair<std::string, std::string>{"Shop", "call = " + list},
                                   {"Other", "call = ['*']"},
                                   {"Viewer", "role = 'reader'"}}) {
    std::ofstream(tokens.PathOf(name)) << "a-long-enough-token-for-" << name;
    std::filesystem::permissions(tokens.PathOf(name), std::filesystem::perms::owner_all);
    absl::StrAppend(&text, "[[account]]\nname = '", name, "'\ntoken_file = '", tokens.PathOf(name), "'\n",
                    keys, "\n");
  }
  return text;
}

TEST(ScheduleProcessTest, AScheduleHasOnlyItsOwnersRights) {
  const test_support::ScratchFolder tokens;
  const BrokerProcess broker(AccountsWhereShopCalls("['Work']", tokens));
  const auto as = [&](const std::string& name) {
    return Schedules(ConnectTo(broker.address(), name, "a-long-enough-token-for-" + name));
  };
  const ScheduleOptions often{.every = absl::Milliseconds(100), .overlap = ScheduleSettings::QUEUE};
  EXPECT_THAT(as("Shop").Add("job", "Vault", "", often), Fails(kPermissionDenied, "may not call"));
  EXPECT_THAT(as("Shop").Add("job", "Work", "", {.cron = "@daily", .from = "waybill"}),
              Fails(kPermissionDenied, "may not send as"));
  Must(as("Shop").Add("job", "Work", "", often));
  EXPECT_THAT(Must(as("Other").List()), IsEmpty());
  EXPECT_THAT(as("Other").Run("job"), Fails(kNotFound, "no schedule"));
  EXPECT_THAT(as("Other").Add("job", "Work", "", often), Fails(kPermissionDenied, "another account"));
  const Schedules viewer = as("Viewer");
  EXPECT_EQ(Must(viewer.Get("job")).settings().from(), "Shop");
  EXPECT_THAT(viewer.Pause("job"), Fails(kPermissionDenied, "admin"));

  broker.Reload(AccountsWhereShopCalls("['Mail']", tokens));
  EXPECT_TRUE(Eventually(
      [&] { return Must(viewer.Get("job")).problem().find("may not call") != std::string::npos; }));
}

TEST(ScheduleProcessTest, AZoneThatGoesMissingLosesNothing) {
  const test_support::ScratchFolder folder;
  const test_support::LoopbackPort port;
  const auto install = [&] {
    std::filesystem::copy_file("/usr/share/zoneinfo/Asia/Tokyo", folder.PathOf("Tokyo"));
  };
  std::optional<test_support::Process> broker;
  const auto restart = [&] {
    broker.reset();
    broker.emplace(
        Texts{test_support::ProgramPath("waybill"), "broker", "--listen", port.address(), "--http", "off"},
        test_support::ProcessOptions{.directory = folder.path(), .environment = {{"TZDIR", folder.path()}}});
    return Schedules(ConnectTo(port.address(), "Operator"));
  };
  install();
  Must(restart().Add("job", "Work", "", {.cron = "0 9 * * *", .zone = "Tokyo"}));
  std::filesystem::remove(folder.PathOf("Tokyo"));
  const Schedules schedules = restart();
  broker->AwaitLine("its schedules wait until it can");
  EXPECT_THAT(Must(schedules.Get("job")).problem(), HasSubstr("no time zone"));
  install();
  ASSERT_TRUE(Eventually([&] { return Must(schedules.Get("job")).problem().empty(); }));
  EXPECT_THAT(Minute(Must(schedules.Next("job")).at(0)), ::testing::EndsWith("00:00"));
}

TEST(ScheduleProcessTest, AReloadChangesTheFilesSchedules) {
  const BrokerProcess broker("[[schedule]]\nname = 'old'\ncron = '@daily'\nto = 'Work'\n");
  broker.Reload(
      "[[schedule]]\nname = 'new'\ncron = '@daily'\nto = 'Work'\n"
      "[[schedule]]\nname = 'elsewhere'\nnode = 'hub'\ncron = '@daily'\nto = 'Work'\n");
  const Schedules schedules(ConnectTo(broker.address(), "Operator"));
  ASSERT_TRUE(Eventually([&] { return schedules.Get("new").ok(); }));
  EXPECT_EQ(Must(schedules.List()).size(), 1);
}

TEST(ScheduleProcessTest, HttpAddsAndRunsAndNothingShowsASensitiveField) {
  const BrokerProcess broker;
  const std::string added = Curl(broker, "/api/v1/admin", R"({"add_schedule": {"name": "job", "every": "1h",
      "to": "Work", "method": "waybill.schedules_test.Jobs/Run", "catch_up": "none", "key": "k1",
      "payload": {"days": 7, "password": "hunter2"}}})");
  EXPECT_THAT(added, HasSubstr("payload_hidden_bytes"));
  NotingJobs jobs;
  ServiceApplication application("Work", {.broker = broker.address()});
  Must(application.Add(jobs).Start());
  const std::string ran =
      Curl(broker, "/api/v1/admin", R"({"change_schedule": {"name": "job", "action": "run"}})");
  for (const std::string& shown :
       {ran, broker.Cli({"schedule", "show", "job"}).out, broker.Cli({"schedule", "list", "--json"}).out}) {
    ASSERT_THAT(shown, HasSubstr("days"));
    EXPECT_THAT(added + shown, Not(HasSubstr("hunter2")));
  }
  ASSERT_TRUE(Eventually([&] { return !jobs.calls.all().empty(); }));
  EXPECT_THAT(jobs.calls.all()[0], HasSubstr("k1 7 schedule@local"));
  EXPECT_THAT(Curl(broker, "/metrics"), HasSubstr("waybill_schedule_runs_total 1"));
}

TEST(ScheduleProcessTest, RunsHaveTheHeadersOfTheFileTheCommandLineAndHttp) {
  const BrokerProcess broker(
      "[[schedule]]\nname = 'file'\ncron = '@yearly'\nto = 'Work'\nheaders = { content-type = 'text/file' "
      "}\n");
  ASSERT_EQ(
      broker.Cli({"schedule", "add", "cli", "Work", "--every", "1h", "--header", "content-type=text/cli"})
          .exit_code,
      0);
  EXPECT_THAT(Curl(broker, "/api/v1/admin", R"({"add_schedule": {"name": "http", "every": "1h", "to": "Work",
      "headers": {"content-type": "text/http"}}})"),
              HasSubstr("text/http"));
  Notes types;
  const Client work = ConnectTo(broker.address(), "Work");
  Must(work.OnMessage([&](Context& context, const std::string&) {
    types.Add(context.headers().at("content-type"));
    return std::string();
  }));
  for (const char* name : {"file", "cli", "http"}) Must(Schedules(work).Run(name));
  ASSERT_TRUE(Eventually([&] { return types.all().size() == 3; }));
  EXPECT_THAT(types.all(), ::testing::UnorderedElementsAre("text/file", "text/cli", "text/http"));
  Must(work.Close());
}

TEST(ScheduleProcessTest, TheCommandLineReplacesAScheduleOnlyOnRequest) {
  const BrokerProcess broker;
  EXPECT_EQ(broker.Cli({"schedule", "add", "job", "Work", "first", "--every", "1h"}).exit_code, 0);
  EXPECT_EQ(broker.Cli({"schedule", "add", "job", "Work", "first", "--every", "1h"}).exit_code, 0);
  const test_support::Finished second =
      broker.Cli({"schedule", "add", "job", "Work", "second", "--every", "1h"});
  EXPECT_EQ(second.exit_code, 1);
  EXPECT_THAT(second.err, HasSubstr("--replace"));
  EXPECT_THAT(broker.Cli({"schedule", "show", "job"}).out, HasSubstr("first"));
  EXPECT_EQ(broker.Cli({"schedule", "add", "job", "Work", "second", "--every", "1h", "--replace"}).exit_code,
            0);
  EXPECT_THAT(broker.Cli({"schedule", "show", "job"}).out, HasSubstr("second"));
}

}  // namespace
}  // namespace waybill::schedules_test
