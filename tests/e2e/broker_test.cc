// `waybill broker` and `waybill bench`.
#include <sys/stat.h>

#include <csignal>
#include <filesystem>

#include "absl/strings/substitute.h"
#include "tests/e2e/fixture.h"

namespace waybill::e2e_test {
namespace {

using test_support::ScratchFolder;

std::vector<std::string> FilesIn(const std::string& folder) {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder))
    names.push_back(entry.path().filename());
  return names;
}

TEST(BrokerStartTest, FlagsOverrideTheFileAndEachAddressIsLogged) {
  const ScratchFolder folder;
  folder.Write("a.toml", "[broker]\nnode = 'edge'\nstorage = 'memory'\nlisten = 'unix:unused.sock'\n");
  const std::string socket = "unix:" + folder.PathOf("broker.sock");
  const Process broker({ProgramPath("waybill"), "broker", "--config", "a.toml", "--node", "hub", "--data",
                        "here", "--listen", "127.0.0.1:0", "--listen", socket},
                       {.directory = folder.path()});
  const std::string line = broker.AwaitLine("listening on 127.0.0.1:");
  broker.AwaitLine("listening on " + socket);

  for (const std::string& address : {line.substr(line.rfind(' ') + 1), socket}) {
    EXPECT_THAT(RunCli({"status", "--broker", address}), Prints(HasSubstr("node hub")));
  }
  EXPECT_THAT(FilesIn(folder.PathOf("here")), Not(IsEmpty()));
  broker.Signal(SIGINT);
  EXPECT_EQ(broker.Wait(), 0);
  EXPECT_THAT(broker.out(), IsEmpty());
}

TEST(BrokerStartTest, WarnsThatDataOverridesADatabase) {
  const ScratchFolder folder;
  const std::string file =
      folder.Write("a.toml", "broker.storage = 'postgresql://shop:hidden@127.0.0.1/orders'");
  std::vector<std::string> command{ProgramPath("waybill"), "broker",   "--config",    file,     "--data",
                                   folder.PathOf("here"),  "--listen", "127.0.0.1:0", "--http", "off"};
  const auto is_the_warning = AllOf(HasSubstr("warning: --data overrides storage"), Not(HasSubstr("hidden")));
  const Process broker(command, {.directory = folder.path()});
  broker.AwaitLine("listening on");
  EXPECT_THAT(broker.err(), is_the_warning);

  command.emplace_back("--check");
  EXPECT_THAT(test_support::RunToEnd(command).err, is_the_warning);
}

TEST(BrokerStartTest, WarnsOfEachFlagThatContradictsTheFile) {
  const ScratchFolder folder;
  const auto warnings = [&](const std::string& text) {
    return Lines(RunCli({"broker", "--check", "--config", folder.Write("a.toml", text), "--node", "hub",
                         "--data", folder.PathOf("here/"), "--listen", "127.0.0.1:7", "--http", "off"})
                     .err);
  };
  EXPECT_THAT(
      warnings("broker = { node = 'edge', data = 'there', listen = '127.0.0.1:8', http = '127.0.0.1:9' }"),
      ElementsAre(HasSubstr("overrides data in the file"),
                  HasSubstr("--node hub overrides node in the file, which is edge"),
                  HasSubstr("--listen 127.0.0.1:7 overrides"), HasSubstr("--http off overrides")));
  EXPECT_THAT(warnings("broker = { node = 'hub', data = './here', listen = '127.0.0.1:7', http = 'OFF' }"),
              IsEmpty());
  EXPECT_THAT(warnings("[broker]"), IsEmpty());
}

TEST(BrokerStartTest, RefusesAPipeOrADeviceInPlaceOfACertificate) {
  const ScratchFolder folder;
  ASSERT_EQ(mkfifo(folder.PathOf("pipe").c_str(), 0600), 0);
  for (const std::string path : {"pipe", "/dev/zero"}) {
    const std::string file = folder.Write(
        "a.toml", absl::Substitute("tls = { certificate = '$0', key = '$0', authority = '$0' }", path));
    EXPECT_THAT(RunCli({"broker", "--check", "--config", file}), Fails(1, "must be a regular file"));
  }
}

TEST(BrokerStartTest, CheckStartsNothing) {
  const ScratchFolder folder;
  const std::string file = folder.Write("a.toml", "\xEF\xBB\xBF[broker]\r\nnode = 'edge'\r\n");
  EXPECT_THAT(RunCli({"broker", "--config", file, "--check"}), Prints(HasSubstr("valid: node edge")));
  EXPECT_THAT(FilesIn(folder.path()), ElementsAre("a.toml"));
}

TEST(BrokerStartTest, RefusesABrokenConfiguration) {
  const ScratchFolder folder;
  const std::string file = folder.Write("a.toml", "[broker]\nnoed = 'edge'\n");
  const Finished run = RunCli({"broker", "--config", file, "--listen", "127.0.0.1:0"});
  EXPECT_THAT(run, AllOf(Fails(1, "a.toml:2"), Fails(1, R"(did you mean "node"?)")));
  EXPECT_THAT(Lines(RunCli({"broker", "--check", "--config", folder.Write("b.toml", "a = 1\nb = 2")}).err),
              ElementsAre(HasSubstr("b.toml:1: unknown key"), HasSubstr("b.toml:2: unknown key")));
  EXPECT_THAT(RunCli({"broker", "--config", "absent.toml", "--check"}), Fails(1, "absent.toml"));
  EXPECT_THAT(RunCli({"broker", "--listen", "0.0.0.0:0", "--check"}), Fails(1, "insecure = true"));
  EXPECT_THAT(RunCli({"broker", "--listen", "127.0.0.1:99999", "--check"}), Fails(2, "--listen: "));
}

TEST_F(BrokerTest, ATakenPortIsOneClearLine) {
  const Finished second = RunCli({"broker", "--listen", broker_.address()});
  EXPECT_THAT(second, Fails(1, "cannot listen on " + broker_.address()));
  EXPECT_THAT(Lines(second.err), SizeIs(1));
}

TEST_F(BrokerTest, ASecondBrokerLeavesTheDataAlone) {
  CliLine({"send", "Inbox", "kept"});
  EXPECT_THAT(Cli({"broker", "--listen", "127.0.0.1:0"}), Fails(1, "another broker"));
  EXPECT_THAT(Cli({"receive", "Inbox", "--count", "1"}), Prints("kept\n"));
}

TEST_F(BrokerTest, StopsCleanlyAndKeepsOnlyPersistentMessages) {
  CliLine({"send", "Inbox", "transient", "--delivery", "Transient"});
  CliLine({"send", "Inbox", "persistent"});
  const Client connected = Connect("Bystander");
  EXPECT_EQ(broker_.Stop(), 0);

  broker_.Start();
  EXPECT_EQ(StatusOf("Inbox").messages(), 1);
  EXPECT_THAT(Cli({"receive", "Inbox", "--count", "1"}), Prints("persistent\n"));
}

TEST_F(BrokerTest, ReloadsOnSighupAndKeepsItsSettingsIfTheFileIsBroken) {
  broker_.Reload("[[application]]\nname = 'Mail'\n");
  broker_.process().AwaitLine("reloaded waybill.toml");
  EXPECT_THAT(Cli({"send", "Mial", "hi"}), Fails(1, R"(did you mean "Mail"?)"));

  broker_.Reload("[[application]\n");
  EXPECT_THAT(broker_.process().AwaitLine("the old settings stay"), HasSubstr("waybill.toml:1"));
  EXPECT_THAT(Cli({"send", "Mial", "hi"}), Fails(1, R"(did you mean "Mail"?)"));
  EXPECT_EQ(Cli({"send", "Mail", "hi"}).exit_code, 0);
}

TEST_F(BrokerTest, SurvivesAReloadOfADeeplyNestedOrEndlessFile) {
  std::string key = "a";
  for (int i = 0; i < 100'000; ++i) key += ".a";
  broker_.Reload(key + " = 1");
  EXPECT_THAT(broker_.process().AwaitLine("nested too deeply"), HasSubstr("the old settings stay"));

  const std::string file = broker_.folder().PathOf("waybill.toml");
  std::filesystem::remove(file);
  ASSERT_EQ(mkfifo(file.c_str(), 0600), 0);
  broker_.process().Signal(SIGHUP);
  EXPECT_EQ(Cli({"send", "Inbox", "hi"}).exit_code, 0);
  EXPECT_THAT(broker_.process().AwaitLine("has not ended within 5s"), HasSubstr("the old settings stay"));
  EXPECT_EQ(broker_.Stop(), 0);
}

TEST_F(BrokerTest, AReloadTurnsAccountsOnButNeverOff) {
  const std::string token(32, 't');
  broker_.folder().Write("ops.token", token);
  broker_.Reload("[[account]]\nname = 'ops'\nrole = 'admin'\ntoken_file = 'ops.token'\n");
  ASSERT_TRUE(Eventually([&] { return Cli({"status"}).exit_code == 1; }));
  broker_.Reload("");
  EXPECT_THAT(broker_.process().AwaitLine("the old settings stay"), HasSubstr("no [[account]]"));
  EXPECT_THAT(Cli({"status"}), Fails(1, "WAYBILL_TOKEN"));
  EXPECT_EQ(Cli({"status", "--token", token}).exit_code, 0);
}

TEST_F(BrokerTest, AReloadNamesWhatItRemovesAndWhatNeedsARestart) {
  broker_.Reload("[[application]]\nname = 'Audit'\nsubscribe = 'orders.*'\n");
  broker_.process().AwaitLine("reloaded waybill.toml");
  broker_.Reload("broker.heartbeat_timeout = '9s'\n[[application]]\nname = 'Audit'\n");
  broker_.process().AwaitLine(R"(warning: the file no longer has the subscription to orders.* of "Audit")");
  broker_.process().AwaitLine("warning: these change only with a restart: heartbeat_timeout");
}

TEST_F(BrokerTest, BenchTakesAListOfBrokers) {
  const std::string brokers = "unix:" + broker_.folder().PathOf("absent.sock") + "," + broker_.address();
  EXPECT_EQ(JsonAt(CliLine({"bench", "--broker", brokers, "--calls", "10"}), "calls"), "10");
}

TEST_F(BrokerTest, BenchLeavesAGivenBrokerAsItWas) {
  const std::string before = Cli({"app", "list", "--json"}).out;
  for (const std::string delivery : {"persistent", "transient", "direct"}) {
    const std::string result = CliLine({"bench", "--broker", broker_.address(), "--delivery", delivery,
                                        "--calls", "500", "--in-flight", "16", "--size", "1KiB"});
    EXPECT_EQ(JsonAt(result, "delivery"), delivery);
    EXPECT_EQ(JsonAt(result, "size"), "1024");
    EXPECT_GT(std::stod(JsonAt(result, "calls_per_second")), 0);
    EXPECT_LE(std::stod(JsonAt(result, "p50_us")), std::stod(JsonAt(result, "p99_us")));
  }
  EXPECT_EQ(Cli({"app", "list", "--json"}).out, before);
}

// A run succeeds only if the service has handled each call exactly once.
TEST_F(BrokerTest, BenchRunsEachKindOfWorkload) {
  const std::string before = Cli({"app", "list", "--json"}).out;
  const std::vector<std::vector<std::string>> workloads = {
      {"--results", "--idempotent"},
      {"--results", "--delivery", "direct", "--inline"},
      {"--grpc", "--delivery", "transient", "--keys", "3"},
      {"--connections", "8", "--delivery", "direct", "--inline-caller"},
      {"--connections", "8", "--idempotent"}};
  for (std::vector<std::string> command : workloads) {
    command.insert(command.begin(),
                   {"bench", "--broker", broker_.address(), "--calls", "200", "--in-flight", "16"});
    EXPECT_THAT(Cli(command), Prints(HasSubstr(R"("calls":200,)"))) << testing::PrintToString(command);
  }
  EXPECT_EQ(Cli({"app", "list", "--json"}).out, before);
}

TEST_F(BrokerTest, BenchDrainsAKeyedBacklog) {
  const Finished run =
      Cli({"bench", "--broker", broker_.address(), "--calls", "300", "--backlog", "--keys", "7"});
  EXPECT_THAT(run, Prints(HasSubstr(R"("keys":7)")));
  EXPECT_THAT(run.err, HasSubstr("draining the backlog"));
}

TEST_F(BrokerTest, BenchOpensAsManyConnectionsAsAsked) {
  const Process bench({ProgramPath("waybill"), "bench", "--broker", broker_.address(), "--delivery", "direct",
                       "--calls", "10000000", "--in-flight", "40", "--connections", "40", "--inline-caller"});
  EXPECT_TRUE(
      Eventually([&] { return std::stoi(JsonAt(CliLine({"status", "--json"}), "connections")) > 40; }));
  bench.Signal(SIGINT);
  EXPECT_EQ(bench.Wait(), 1);
}

TEST(BenchTest, RefusesFlagsThatDoNotFitTogether) {
  EXPECT_THAT(RunCli({"bench", "--connections", "9", "--in-flight", "8"}), Fails(2, "--connections"));
  EXPECT_THAT(RunCli({"bench", "--connections", "5001", "--in-flight", "6000"}), Fails(2, "at most 5000"));
  EXPECT_THAT(RunCli({"bench", "--delivery", "direct", "--idempotent"}), Fails(2, "not for direct calls"));
  EXPECT_THAT(RunCli({"bench", "--delivery", "direct", "--backlog"}), Fails(2, "not for direct calls"));
  EXPECT_THAT(RunCli({"bench", "--backlog", "--results"}), Fails(2, "not with --results"));
}

TEST(BenchTest, RemovesItsOwnBroker) {
  const ScratchFolder folder;
  const Finished run = test_support::RunToEnd({ProgramPath("waybill"), "bench", "--calls", "500"}, {},
                                              {.directory = folder.path()});
  EXPECT_THAT(run, Prints(HasSubstr(R"("calls":500,"in_flight":1024,"size":256,)")));
  EXPECT_THAT(run.err, IsEmpty());
  EXPECT_THAT(FilesIn(folder.path()), IsEmpty());
}

TEST(BenchTest, CleansUpWhenInterrupted) {
  const ScratchFolder folder;
  const Process bench({ProgramPath("waybill"), "bench", "--in-flight", "1"}, {.directory = folder.path()});
  ASSERT_TRUE(Eventually([&] { return !FilesIn(folder.path()).empty(); }));
  bench.Signal(SIGINT);
  EXPECT_EQ(bench.Wait(), 1);
  EXPECT_THAT(bench.err(), HasSubstr("interrupted"));
  EXPECT_THAT(FilesIn(folder.path()), IsEmpty());
}

}  // namespace
}  // namespace waybill::e2e_test
