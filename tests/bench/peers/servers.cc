#include "tests/bench/peers/servers.h"

#include <ifaddrs.h>
#include <net/if.h>

#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "tests/bench/peers/peer.h"
#include "tests/support/eventually.h"

namespace waybill::peers {
namespace {

using test_support::ProgramPath;

constexpr const char* kQueues = R"("queues": [
  {"vhost": "/", "name": "quorum", "durable": true, "auto_delete": false, "arguments": {"x-queue-type": "quorum"}},
  {"vhost": "/", "name": "classic", "durable": false, "auto_delete": false, "arguments": {}}])";

// All else is at its default, the ports included: nothing else in this network namespace takes those.
constexpr const char* kRestateSettings = R"(disable-telemetry = true
bind-ip = "127.0.0.1"
advertised-host = "127.0.0.1"
listen-mode = "tcp"
node-name = "bench"
)";

void AwaitListener(const test_support::LoopbackPort& port) {
  Require(
      test_support::Eventually([&] { return test_support::ConnectToLoopback(port.address()).get() >= 0; }),
      "a server has not started");
}

bool HasOnlyLoopback() {
  ifaddrs* interfaces = nullptr;
  if (getifaddrs(&interfaces) != 0) return false;
  bool only = true;
  for (const ifaddrs* entry = interfaces; entry != nullptr; entry = entry->ifa_next) {
    if ((entry->ifa_flags & IFF_UP) != 0 && (entry->ifa_flags & IFF_LOOPBACK) == 0) only = false;
  }
  freeifaddrs(interfaces);
  return only;
}

// npm installs only the one for this processor.
std::string RestateProgram(const std::string& installation) {
  const std::string packages = installation + "/node_modules/@restatedev/restate-server-linux-";
  return packages + (std::filesystem::exists(packages + "arm64") ? "arm64" : "x64") + "/bin/restate-server";
}

bool Post(const std::string& url, const std::string& json) {
  return test_support::RunToEnd(
             {"/usr/bin/curl", "--fail", "--noproxy", "*", "--max-time", "30", "--json", json, url})
             .exit_code == 0;
}

}  // namespace

std::string PortOf(const test_support::LoopbackPort& port) {
  return port.address().substr(port.address().find(':') + 1);
}

Servers::Servers()
    : waybill_({ProgramPath("waybill"), "broker", "--http", http_port_.address(), "--listen",
                waybill_port_.address(), "--listen", socket_},
               {.directory = folder_.path()}) {
  waybill_.AwaitLine("listening on " + socket_);
  AwaitListener(http_port_);
}

std::string Servers::RedisPort() {
  if (!redis_) {
    redis_.emplace(std::vector<std::string>{"/usr/bin/redis-server", "--bind", "127.0.0.1", "--port",
                                            PortOf(redis_port_), "--save", "", "--appendonly", "yes",
                                            "--appendfsync", "always", "--auto-aof-rewrite-percentage", "0"},
                   test_support::ProcessOptions{.directory = folder_.path()});
    AwaitListener(redis_port_);
  }
  return PortOf(redis_port_);
}

std::string Servers::NatsPort() {
  if (!nats_) {
    nats_.emplace(std::vector<std::string>{"/usr/sbin/nats-server", "--addr", "127.0.0.1", "--port",
                                           PortOf(nats_port_), "--jetstream", "--store_dir", folder_.path()});
    AwaitListener(nats_port_);
  }
  return PortOf(nats_port_);
}

std::string Servers::RabbitMqPort() {
  if (!rabbitmq_) rabbitmq_.emplace(kQueues);
  return std::to_string(rabbitmq_->port());
}

SinkService::SinkService(const std::string& broker)
    : broker_(broker), process_({ProgramPath("waybill"), "bench-service", kApplication, "--broker", broker}) {
  process_.AwaitLine("serving as ");
}

void SinkService::RequireHandled(int calls) const {
  const test_support::Finished tally =
      test_support::RunToEnd({ProgramPath("waybill"), "call", kApplication, "waybill.bench.Sink/AwaitTally",
                              "{}", "--broker", broker_});
  Require(absl::StrContains(tally.out, absl::StrCat(R"("calls":")", calls, "\"")),
          absl::StrCat("the service has not handled ", calls, " calls: ", tally.out, tally.err).c_str());
}

Restate::Restate(const std::string& installation) {
  Require(HasOnlyLoopback(), "Restate runs only in a network namespace without a way out; use peers.sh");
  server_.emplace(std::vector<std::string>{RestateProgram(installation), "--config-file",
                                           folder_.Write("restate.toml", kRestateSettings)},
                  test_support::ProcessOptions{.directory = folder_.path()});
  service_.emplace(std::vector<std::string>{"/usr/bin/env", "node", installation + "/service.js", "9080"});
  service_->AwaitLine("listening");
  const bool answers =
      test_support::Eventually(
          [] { return Post("http://127.0.0.1:9070/deployments", R"({"uri":"http://127.0.0.1:9080"})"); }) &&
      test_support::Eventually([] { return Post(kCallUrl, R"({"number":1})"); });
  Require(
      answers,
      absl::StrCat("Restate has not started:\n", server_->out(), server_->err(), service_->err()).c_str());
}

}  // namespace waybill::peers
