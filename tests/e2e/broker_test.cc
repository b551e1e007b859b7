// `waybill broker` and `waybill bench`.
#include <csignal>
#include <filesystem>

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

TEST(BenchTest, RemovesItsOwnBroker) {
  const ScratchFolder folder;
  const Finished run = test_support::RunToEnd({ProgramPath("waybill"), "bench", "--calls", "500"}, {},
                                              {.directory = folder.path()});
  EXPECT_THAT(run, Prints(HasSubstr(R"("calls":500,"in_flight":1024,"size":256)")));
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
