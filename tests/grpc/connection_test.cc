// Accepting connections and finding dead peers, on each kind of listener.
#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <list>

#include "tests/grpc/fixture.h"

namespace waybill::grpc_test {
namespace {

using test_support::Process;
using test_support::ProgramPath;
using ::testing::HasSubstr;

constexpr const char* kHealthCheck = "/grpc.health.v1.Health/Check";

struct ListenerKind {
  const char* name;
  const char* listen;
  bool has_tls = false;
};

void PrintTo(const ListenerKind& kind, std::ostream* out) { *out << kind.name; }

// A real broker with a short heartbeat. It also has a TCP port through which a test can use up its
// descriptors.
class ListenerTest : public ::testing::TestWithParam<ListenerKind> {
 protected:
  ListenerTest() {
    std::string config = "[broker]\nheartbeat_timeout = '1s'\n";
    if (GetParam().has_tls) {
      config += test_support::RunCli(
                    {"certs", folder_.path(), "--node", "local=127.0.0.1,localhost", "--admin", "ops"})
                    .out;
      options_.environment = {{"WAYBILL_CA", folder_.PathOf("ca.pem")},
                              {"WAYBILL_TOKEN", folder_.Read("accounts/ops.token")}};
    }
    folder_.Write("waybill.toml", config);
    const std::string listen = GetParam().listen;
    address_ = listen == "unix" ? "unix:" + folder_.PathOf("broker.sock")
                                : listen + port_.address().substr(port_.address().find(':'));
    options_.environment["WAYBILL_BROKER"] = address_;
    StartBroker();
  }

  void StartBroker() {
    broker_.emplace(
        std::vector<std::string>{ProgramPath("waybill"), "broker", "--config", "waybill.toml", "--listen",
                                 address_, "--listen", other_port_.address(), "--http", "127.0.0.1:0"},
        options_);
    broker_->AwaitLine("listening on ");
  }

  PlainClient NewPlainClient() const {
    const bool uses_tls = GetParam().has_tls && !address_.starts_with("unix:");
    return {address_, {.authority = uses_tls ? folder_.Read("ca.pem") : ""}};
  }

  test_support::Finished Cli(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), ProgramPath("waybill"));
    return test_support::RunToEnd(std::move(arguments), "", options_);
  }

  bool HasInstance(const std::string& application) const {
    return std::ranges::any_of(test_support::Lines(Cli({"app", "list", "--json"}).out),
                               [&](const std::string& line) {
                                 return line.find('"' + application + '"') != std::string::npos &&
                                        line.find(R"("instances":1)") != std::string::npos;
                               });
  }

  rlim_t OpenDescriptors() const {
    const std::filesystem::directory_iterator entries("/proc/" + std::to_string(broker_->pid()) + "/fd");
    return std::distance(begin(entries), end(entries));
  }

  // Returns the connections with which the broker has reached its limit. Each has sent `greeting`.
  std::list<test_support::Descriptor> UseUpDescriptors(std::string_view greeting) const {
    constexpr rlim_t kLimit = 80;
    const rlimit limit{.rlim_cur = kLimit, .rlim_max = kLimit};
    test_support::Checked(prlimit(broker_->pid(), RLIMIT_NOFILE, &limit, nullptr), "prlimit");
    std::list<test_support::Descriptor> connections;
    while (connections.size() < kLimit + 10)
      connections.emplace_back(test_support::ConnectToLoopback(other_port_.address())).Send(greeting);
    EXPECT_TRUE(Eventually([&] { return OpenDescriptors() >= kLimit; }));
    return connections;
  }

  test_support::ScratchFolder folder_;
  test_support::LoopbackPort port_;
  test_support::LoopbackPort other_port_;
  test_support::ProcessOptions options_{.directory = folder_.path()};
  std::string address_;
  std::optional<Process> broker_;
};

TEST_P(ListenerTest, AcceptsAgainAfterRunningOutOfDescriptors) {
  // The first byte of a TLS handshake or of HTTP/2, after which gRPC waits for more.
  auto connections = UseUpDescriptors(GetParam().has_tls ? "\x16" : "P");
  const Process sender({ProgramPath("waybill"), "send", "Inbox", "during"}, options_);
  connections.clear();
  EXPECT_EQ(sender.Wait(), 0) << sender.err();
  EXPECT_THAT(NewPlainClient().Call(kHealthCheck, ""), IsOk());
}

TEST_P(ListenerTest, SilentConnectionsCannotShutOthersOut) {
  const auto connections = UseUpDescriptors("");
  EXPECT_THAT(NewPlainClient().Call(kHealthCheck, ""), IsOk());
}

TEST_P(ListenerTest, AFrozenInstanceIsDisconnectedAndAnIdleOneIsNot) {
  const Process idle({ProgramPath("waybill"), "receive", "Idle"}, options_);
  ASSERT_TRUE(Eventually([&] { return HasInstance("Idle"); }));
  const Process frozen({ProgramPath("waybill"), "receive", "Frozen"}, options_);
  ASSERT_TRUE(Eventually([&] { return HasInstance("Frozen"); }));
  frozen.Signal(SIGSTOP);
  ASSERT_TRUE(Eventually([&] { return !HasInstance("Frozen"); }));
  EXPECT_TRUE(HasInstance("Idle"));
}

TEST_P(ListenerTest, IsRefusedToASecondBrokerAndTakenOverFromAKilledOne) {
  EXPECT_THAT(test_support::RunCli({"broker", "--listen", address_}).err,
              HasSubstr("is another broker running?"));
  EXPECT_THAT(NewPlainClient().Call(kHealthCheck, ""), IsOk());
  broker_->Signal(SIGKILL);
  broker_->Wait();
  StartBroker();
  EXPECT_THAT(NewPlainClient().Call(kHealthCheck, ""), IsOk());
}

INSTANTIATE_TEST_SUITE_P(Grpc, ListenerTest,
                         ::testing::Values(ListenerKind{"Tcp", "127.0.0.1"}, ListenerKind{"Unix", "unix"},
                                           ListenerKind{"TlsByHostName", "localhost", true},
                                           ListenerKind{"UnixBesideTls", "unix", true}),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace waybill::grpc_test
