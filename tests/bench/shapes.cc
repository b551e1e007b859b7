// One shape of shapes.sh: persistent raw calls through broker processes, with callers and handlers in this
// one.

#include <algorithm>
#include <atomic>
#include <deque>
#include <iostream>
#include <map>
#include <optional>
#include <random>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "google/protobuf/wrappers.pb.h"
#include "tests/bench/trial.h"
#include "tests/security/vault.h"
#include "tests/support/broker_process.h"
#include "tests/support/eventually.h"
#include "waybill/client.h"

namespace waybill::bench {
namespace {

using test_support::BrokerProcess;

struct Shape {
  uint64_t calls = 500'000;
  size_t bytes = 256;
  size_t in_flight = 1024;
  int hops = 0;
  int keys = 0;
  bool stateful = false;
  bool tls = false;
  int applications = 1;
  int callers = 1;
  // Times direct calls to another application meanwhile, on the first caller's connection.
  bool probes = false;
};

class ShapeRun {
 public:
  explicit ShapeRun(const Shape& shape) : shape_(shape) {
    std::string settings;
    if (shape.tls) {
      vault_.emplace();
      settings = vault_->TlsTable() + vault_->AccountTable("ops", "role = 'admin'");
    }
    brokers_.emplace_back(settings);
    // Each node dials the one before it.
    for (int hop = 1; hop <= shape.hops; ++hop) {
      const std::string node = absl::StrCat("n", hop);
      const std::string before = hop == 1 ? "local" : absl::StrCat("n", hop - 1);
      Require(brokers_.back().Cli({"node", "add", node, "--link", before}).exit_code == 0,
              "cannot add a node");
      brokers_.emplace_back(
          absl::StrFormat("[broker]\nnode = '%1$s'\n[[node]]\nname = '%1$s'\n[[node]]\nname = "
                          "'%2$s'\naddress = '%3$s'\nlinks = ['%1$s']\n",
                          node, before, brokers_.back().address()));
    }
    for (int i = 0; i < shape.callers; ++i) callers_.push_back(Connect(brokers_.front(), "Caller"));
    for (int i = 0; i < shape.applications; ++i) AddInstance(absl::StrCat("Sink", i));
  }

  std::string Measure() {
    std::vector<absl::Duration> probes;
    std::jthread prober;
    if (shape_.probes) prober = std::jthread([&](const std::stop_token& stop) { probes = Probe(stop); });
    const absl::Time start = absl::Now();
    Send();
    AwaitCount([this] { return handled_.load(); }, shape_.calls);
    const double rate = static_cast<double>(shape_.calls) / absl::ToDoubleSeconds(absl::Now() - start);
    prober = {};
    Require(handled_ == shape_.calls, "some calls were handled twice");

    std::string json = absl::StrFormat(R"("calls_per_second": %.0f, "megabytes_per_second": %.0f)", rate,
                                       rate * static_cast<double>(shape_.bytes) / 1e6);
    std::ranges::sort(probes);
    for (const size_t percent : {50, 99}) {
      if (probes.empty()) break;
      absl::StrAppendFormat(&json, R"(, "direct_p%d_ms": %.1f)", percent,
                            absl::ToDoubleMilliseconds(probes[probes.size() * percent / 100]));
    }
    return json;
  }

 private:
  Client Connect(const BrokerProcess& broker, const std::string& application) const {
    if (vault_) return vault_->Connect(broker, "ops", application);
    return Must(Client::Connect(application, {.broker = broker.address(), .max_pending_bytes = SIZE_MAX}));
  }

  void AddInstance(const std::string& application) {
    const Client& instance = instances_.emplace_back(Connect(brokers_.back(), application));
    Must(instance.OnMessage([this](Context& context, const std::string& /*payload*/) {
      if (context.delivery() == Delivery::kDirect) return "";
      if (shape_.stateful) {
        auto& count = context.State<google::protobuf::Int64Value>();
        count.set_value(count.value() + 1);
      }
      ++handled_;
      return "";
    }));
    const Address& sink = sinks_.emplace_back(application + "@" + instance.node());
    Require(test_support::Eventually([&] { return callers_.front().Request(sink, "").ok(); }),
            "no path is up");
  }

  void Send() {
    // It repeats only at a distance that no compressor in the store looks back to.
    constexpr size_t kPeriod = size_t{16} << 20;
    std::deque<Call<std::string>> unconfirmed;
    for (uint64_t i = 0; i < shape_.calls; ++i) {
      unconfirmed.push_back(callers_[i % callers_.size()].Start(
          sinks_[i % sinks_.size()], {.payload = noise_.substr(i * shape_.bytes % kPeriod, shape_.bytes)},
          {.key = shape_.keys == 0 ? "" : absl::StrCat(i % shape_.keys)}));
      if (unconfirmed.size() < shape_.in_flight) continue;
      Must(unconfirmed.front().Accepted());
      unconfirmed.pop_front();
    }
  }

  std::vector<absl::Duration> Probe(const std::stop_token& stop) const {
    const Client echo = Connect(brokers_.front(), "Echo");
    Must(echo.OnMessage([](Context& /*context*/, const std::string& /*payload*/) { return ""; }));
    std::vector<absl::Duration> times;
    for (; !stop.stop_requested(); absl::SleepFor(absl::Milliseconds(2))) {
      const absl::Time start = absl::Now();
      Must(callers_.front().Request("Echo", ""));
      times.push_back(absl::Now() - start);
    }
    return times;
  }

  static std::string Noise() {
    std::string noise(size_t{32} << 20, 0);
    std::ranges::generate(noise, [random = std::mt19937()]() mutable { return static_cast<char>(random()); });
    return noise;
  }

  const Shape shape_;
  const std::string noise_ = Noise();
  std::atomic<uint64_t> handled_ = 0;
  std::optional<security_test::Vault> vault_;
  std::deque<BrokerProcess> brokers_;
  std::vector<Client> callers_;
  std::vector<Client> instances_;
  std::vector<Address> sinks_;
};

}  // namespace
}  // namespace waybill::bench

int main(int argc, char** argv) {
  const std::map<std::string, waybill::bench::Shape> shapes = {
      {"plain", {}},
      {"tls", {.tls = true}},
      {"hops", {.hops = 3}},
      {"keyed", {.keys = 10'000}},
      {"stateful", {.calls = 200'000, .keys = 10'000, .stateful = true}},
      {"64KiB", {.calls = 20'000, .bytes = 64 << 10, .in_flight = 128}},
      {"16MiB", {.calls = 80, .bytes = 16 << 20, .in_flight = 4}},
      {"applications", {.calls = 100'000, .applications = 1000}},
      {"clients", {.calls = 100'000, .callers = 1000}},
      {"bulk", {.calls = 2000, .bytes = 1 << 20, .in_flight = 32, .probes = true}}};
  if (argc != 2 || !shapes.contains(argv[1])) {
    std::cerr << "usage: shapes_bench SHAPE, with a shape that shapes.sh names\n";
    return 2;
  }
  try {
    const std::string figures = waybill::bench::ShapeRun(shapes.at(argv[1])).Measure();
    std::cout << R"({"shape": ")" << argv[1] << "\", " << figures << "}\n";
  } catch (const std::exception& failure) {
    std::cerr << "shapes_bench: " << failure.what() << "\n";
    return 1;
  }
}
