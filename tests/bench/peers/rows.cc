#include "tests/bench/peers/rows.h"

#include <algorithm>
#include <chrono>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tests/bench/peers/http_load.h"
#include "tests/bench/peers/peer.h"
#include "tests/bench/peers/run.h"

namespace waybill::peers {
namespace {

struct Shape {
  const char* workload;
  const char* delivery;
  int in_flight;
  size_t size = kPayloadBytes;
};

constexpr Shape kPersistent{"persistent", "persistent", 1024};
constexpr Shape kDirect{"direct", "direct", 256};
constexpr Shape kPersistentLone{"persistent-lone", "persistent", 1};
constexpr Shape kDirectLone{"direct-lone", "direct", 1};

// The numbers of calls below make each run last one to three seconds on two cores.
int Scaled(const Contest& contest, int calls, int at_least) {
  return std::max(static_cast<int>(calls * contest.scale), at_least);
}

Run StartRun(const Contest& contest, const char* workload, const char* system) {
  return {workload, system, contest.servers.broker_pid()};
}

Words BenchCommand(const Contest& contest, const Shape& shape, int calls, const Words& flags) {
  Words command{test_support::ProgramPath("waybill"),
                "bench",
                "--delivery",
                shape.delivery,
                "--calls",
                std::to_string(Scaled(contest, calls, shape.in_flight)),
                "--in-flight",
                std::to_string(shape.in_flight),
                "--size",
                std::to_string(shape.size)};
  command.insert(command.end(), flags.begin(), flags.end());
  if (std::ranges::count(flags, "--broker") == 0)
    command.insert(command.end(), {"--broker", contest.servers.broker().address()});
  return command;
}

void RunWaybill(const Contest& contest, const Shape& shape, const char* system, int calls,
                const Words& flags = {}) {
  const Run run = StartRun(contest, shape.workload, system);
  run.Finish(OutputOf(BenchCommand(contest, shape, calls, flags)));
}

void RunPeer(const Contest& contest, const Shape& shape, const char* system, int calls, const char* peer,
             const std::string& port) {
  const Run run = StartRun(contest, shape.workload, system);
  run.Finish(
      OutputOf({test_support::ProgramPath("peer_bench"), peer, port,
                std::to_string(Scaled(contest, calls, shape.in_flight)), std::to_string(shape.in_flight)}));
}

void Persistent(Contest& contest) {
  RunWaybill(contest, kPersistent, "Waybill", 600'000);
  RunPeer(contest, kPersistent, "Redis Streams", 150'000, "redis", contest.servers.RedisPort());
}

void Direct(Contest& contest) {
  RunWaybill(contest, kDirect, "Waybill", 400'000);
  RunPeer(contest, kDirect, "NATS", 400'000, "nats", contest.servers.NatsPort());
}

void PersistentLone(Contest& contest) {
  RunWaybill(contest, kPersistentLone, "Waybill", 2500);
  RunPeer(contest, kPersistentLone, "Redis Streams", 2500, "redis", contest.servers.RedisPort());
}

void DirectLone(Contest& contest) {
  RunWaybill(contest, kDirectLone, "Waybill", 8000);
  RunPeer(contest, kDirectLone, "NATS", 8000, "nats", contest.servers.NatsPort());
}

void TransientLone(Contest& contest) {
  RunWaybill(contest, {"transient-lone", "transient", 1}, "Waybill", 6000);
  RunWaybill(contest, {"transient-lone", "direct", 1}, "Waybill, direct", 6000);
}

// For dd, each 64 KiB counts as a call.
void Large(Contest& contest) {
  constexpr Shape kLarge{"large", "persistent", 128, size_t{64} << 10};
  constexpr int kCalls = 6400;
  constexpr int kCallsInBlock = 64;
  RunWaybill(contest, kLarge, "Waybill", kCalls);

  const int blocks = Scaled(contest, kCalls, kLarge.in_flight) / kCallsInBlock;
  const std::string file = contest.servers.folder().PathOf("dd");
  const Run run = StartRun(contest, kLarge.workload, "dd");
  const Clock::time_point start = Clock::now();
  OutputOf({"/bin/dd", "if=/dev/zero", "of=" + file, "bs=4M", absl::StrCat("count=", blocks), "oflag=dsync"});
  const std::chrono::duration<double> elapsed = Clock::now() - start;
  const int calls = blocks * kCallsInBlock;
  run.Finish(absl::StrFormat(R"({"calls_per_second":%.0f,"calls":%d})", calls / elapsed.count(), calls));
  std::filesystem::remove(file);
}

void Connections(Contest& contest) {
  constexpr Shape kShape{"connections", "direct", 1000};
  RunWaybill(contest, kShape, "Waybill", 100'000, {"--connections", "1000", "--inline-caller"});
  RunPeer(contest, kShape, "NATS", 100'000, "nats-connections", contest.servers.NatsPort());
}

void Results(Contest& contest) {
  constexpr Shape kShape{"results", "persistent", 1024};
  RunWaybill(contest, kShape, "Waybill", 200'000, {"--results", "--idempotent"});
  RunWaybill(contest, kShape, "Waybill, plain persistent", 400'000);
}

// An untimed load comes first, for the sake of Node.js's compiler. Returns the number of calls, with those.
int RunHttp(const Contest& contest, const char* system, int calls, const std::string& url,
            const Words& headers) {
  const int untimed = Scaled(contest, 1500, kHttpConnections);
  const int timed = Scaled(contest, calls, kHttpConnections);
  PostMany(url, headers, untimed);
  const Run run = StartRun(contest, "http", system);
  run.Finish(PostMany(url, headers, timed));
  return untimed + timed;
}

void Http(Contest& contest) {
  {
    const SinkService sink(contest.servers.broker().address());
    const std::string url = absl::StrCat("http://", contest.servers.broker_http(), "/api/v1/call/",
                                         SinkService::kApplication, "/waybill.bench.Sink/Answer");
    sink.RequireHandled(
        RunHttp(contest, "Waybill", 25'000, url, {"waybill-delivery: persistent", "waybill-wait: result"}));
  }
  const Restate restate(contest.restate);
  RunHttp(contest, "Restate", 3000, Restate::kCallUrl, {});
}

void Grpc(Contest& contest) {
  constexpr Shape kShape{"grpc", "direct", 256};
  constexpr int kCalls = 25'000;
  const SinkService sink(contest.servers.broker().address());
  RunPeer(contest, kShape, "Waybill", kCalls, "grpc-waybill", PortOf(contest.servers.broker()));
  sink.RequireHandled(Scaled(contest, kCalls, kShape.in_flight));
  RunPeer(contest, kShape, "gRPC (no broker)", kCalls, "grpc", contest.servers.GrpcPort());
}

// The CPU time of filling the queue does not count.
void Drain(const Contest& contest, const char* system, const Words& flags) {
  Run run = StartRun(contest, "backlog", system);
  const test_support::Process bench(BenchCommand(contest, kPersistent, 150'000, flags));
  bench.AwaitLine("draining the backlog");
  run.RestartCounting();
  const int exit_code = bench.Wait();
  Require(exit_code == 0, ("draining has failed: " + bench.err()).c_str());
  run.Finish(bench.out());
}

void Backlog(Contest& contest) {
  Drain(contest, "Waybill", {"--backlog", "--keys", "10000"});
  Drain(contest, "Waybill, 20 keys", {"--backlog", "--keys", "20"});
  Drain(contest, "Waybill, no keys", {"--backlog"});
}

void Variants(Contest& contest) {
  for (const Shape& shape : {kDirect, kDirectLone}) {
    const int calls = shape.in_flight == 1 ? 4000 : 200'000;
    RunWaybill(contest, shape, "Waybill, inline", calls, {"--inline"});
    RunWaybill(contest, shape, "Waybill, Unix socket", calls, {"--broker", contest.servers.broker_socket()});
    RunWaybill(contest, shape, "Waybill, gRPC transport", calls, {"--grpc"});
  }
}

void Others(Contest& contest) {
  Servers& servers = contest.servers;
  RunPeer(contest, kPersistent, "RabbitMQ quorum queue", 30'000, "rabbitmq-quorum", servers.RabbitMqPort());
  RunPeer(contest, kPersistent, "NATS JetStream (no fsync)", 100'000, "jetstream", servers.NatsPort());
  RunPeer(contest, kPersistentLone, "RabbitMQ quorum queue", 1500, "rabbitmq-quorum", servers.RabbitMqPort());
  RunPeer(contest, kPersistentLone, "NATS JetStream (no fsync)", 4000, "jetstream", servers.NatsPort());
  RunPeer(contest, kDirect, "RabbitMQ direct reply-to", 30'000, "rabbitmq-reply-to", servers.RabbitMqPort());
  RunPeer(contest, kDirect, "gRPC (no broker)", 30'000, "grpc", servers.GrpcPort());
  RunPeer(contest, kDirectLone, "RabbitMQ direct reply-to", 3000, "rabbitmq-reply-to",
          servers.RabbitMqPort());
  RunPeer(contest, kDirectLone, "gRPC (no broker)", 6000, "grpc", servers.GrpcPort());
}

}  // namespace

const std::vector<Row>& AllRows() {
  static const std::vector<Row> rows = {{"persistent", true, Persistent},
                                        {"direct", true, Direct},
                                        {"persistent-lone", true, PersistentLone},
                                        {"direct-lone", true, DirectLone},
                                        {"transient-lone", true, TransientLone},
                                        {"large", true, Large},
                                        {"connections", true, Connections},
                                        {"results", true, Results},
                                        {"http", true, Http},
                                        {"grpc", false, Grpc},
                                        {"backlog", false, Backlog},
                                        {"variants", false, Variants},
                                        {"others", false, Others}};
  return rows;
}

}  // namespace waybill::peers
