// One row of streams.sh. This process is the reader; each server and broker has a process of its own.
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <fstream>
#include <functional>
#include <iostream>
#include <map>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "source.waybill.h"
#include "tests/bench/report.h"
#include "tests/bench/streams/chunks.h"
#include "tests/bench/streams/plain_grpc.h"
#include "tests/support/broker_process.h"
#include "tests/support/eventually.h"

namespace waybill::bench {
namespace {

using stream_bench::Chunk;
using stream_bench::Order;
using stream_bench::SourceProxy;
using test_support::BrokerProcess;
using test_support::Process;
using Seconds = std::chrono::duration<double>;
using std::chrono::steady_clock;

class SourceService final : public stream_bench::SourceSkeleton {
  absl::Status Fetch(Context& /*context*/, const Order& order, StreamWriter<Chunk>& replies) override {
    WriteChunks(order, [&](const Chunk& chunk) { return replies.Write(chunk).ok(); });
    return absl::OkStatus();
  }
};

Order OrderOf(double count, uint64_t bytes) {
  Order order;
  order.set_count(std::max<uint64_t>(1, static_cast<uint64_t>(count)));
  order.set_bytes(bytes);
  return order;
}

// With `per_second`, it pauses first, and then reads no faster than that.
void Fetch(const SourceProxy& source, const Order& order, std::optional<double> per_second = std::nullopt) {
  const ReplyStream<Chunk> chunks = source.Fetch(order);
  const auto start = steady_clock::now() + std::chrono::seconds(3);
  ChunkCounter counter(order);
  while (const std::optional<Chunk> chunk = chunks.Read()) {
    counter.Add(*chunk);
    if (per_second)
      std::this_thread::sleep_until(start + Seconds(static_cast<double>(counter.count()) / *per_second));
  }
  Must(chunks.Finish());
  counter.Finish();
}

// A line of brokers, with the reader at the first and the service at the last.
class BrokerLine {
 public:
  explicit BrokerLine(int hops) {
    for (int node = 0; node <= hops; ++node) {
      std::string config = absl::StrFormat("[broker]\nnode = 'n%1$d'\n[[node]]\nname = 'n%1$d'\n", node);
      constexpr char kNeighbour[] = "[[node]]\nname = 'n%d'\nlinks = ['n%d']\n";
      if (node < hops) absl::StrAppendFormat(&config, kNeighbour, node + 1, node);
      if (node > 0) {
        absl::StrAppendFormat(&config, kNeighbour, node - 1, node);
        absl::StrAppend(&config, "address = '", brokers_.back().address(), "'\n");
      }
      brokers_.emplace_back(config);
    }
    service_.emplace(std::vector<std::string>{test_support::ProgramPath("streams_bench"), "serve"},
                     brokers_.back().process_options());
    source_.emplace(Must(Client::Connect("Reader", {.broker = brokers_.front().address()})),
                    absl::StrCat("Source@n", hops));
    Require(test_support::Eventually([&] { return source_->Fetch(OrderOf(1, 1)).Finish().ok(); }),
            "the service cannot be reached");
  }

  const SourceProxy& source() const { return *source_; }

  std::map<std::string, pid_t> processes() const {
    std::map<std::string, pid_t> all = {{"reader", getpid()}, {"writer", service_->pid()}};
    for (size_t i = 0; i < brokers_.size(); ++i)
      all[absl::StrCat("broker_", i)] = brokers_[i].process().pid();
    return all;
  }

 private:
  std::deque<BrokerProcess> brokers_;
  std::optional<Process> service_;
  std::optional<SourceProxy> source_;
};

// The median of three runs of about two seconds each. A short run first finds how many items that takes.
double ItemsPerSecond(Order order, double scale, const std::function<void(const Order&)>& fetch) {
  const auto run = [&](double count) {
    order.set_count(OrderOf(count * scale, 0).count());
    const auto start = steady_clock::now();
    fetch(order);
    return static_cast<double>(order.count()) / Seconds(steady_clock::now() - start).count();
  };
  const double count = 2 * run(100'000);
  std::vector<double> rates = {run(count), run(count), run(count)};
  std::ranges::sort(rates);
  return rates[1];
}

Report MeasureRate(double scale) {
  Order order = OrderOf(1, 256);
  const BrokerLine line(/*hops=*/0);
  const double own = ItemsPerSecond(order, scale, [&](const Order& one) { Fetch(line.source(), one); });

  const Process server({test_support::ProgramPath("streams_bench"), "serve-grpc"});
  const std::string listening = server.AwaitLine("listening on ");
  const auto fetch = [&](const Order& one) {
    FetchWithPlainGrpc(listening.substr(listening.rfind(' ') + 1), one);
  };
  const double plain = ItemsPerSecond(order, scale, fetch);
  order.set_buffer_hint(true);
  const double buffered = ItemsPerSecond(order, scale, fetch);

  Report report;
  report.Add("items_per_second", static_cast<uint64_t>(own));
  report.Add("grpc_items_per_second", static_cast<uint64_t>(plain));
  report.Add("grpc_with_buffer_hint_items_per_second", static_cast<uint64_t>(buffered));
  report.AddAtMost("best_grpc_rate_over_ours", std::max(plain, buffered) / own, 2);
  return report;
}

// `field` is a line of the process's status in /proc, such as "VmRSS:".
double MegabytesOf(pid_t process, const std::string& field) {
  std::ifstream status(absl::StrCat("/proc/", process, "/status"));
  for (std::string word; status >> word;) {
    if (double kibibytes = 0; word == field && status >> kibibytes) return kibibytes * 1024 / 1e6;
  }
  throw std::runtime_error("a process has ended");
}

Report MeasureMemory(double scale) {
  constexpr uint64_t kChunkBytes = 10'000;
  constexpr double kBytesPerSecond = 50e6;
  const BrokerLine line(/*hops=*/2);
  std::map<std::string, double> before;
  for (const auto& [name, process] : line.processes()) before[name] = MegabytesOf(process, "VmRSS:");
  const Order order = OrderOf(scale * 1e9 / kChunkBytes, kChunkBytes);
  Fetch(line.source(), order, kBytesPerSecond / kChunkBytes);

  Report report;
  report.Add("bytes", order.count() * kChunkBytes);
  for (const auto& [name, process] : line.processes())
    report.AddAtMost(name + "_rise_mb", MegabytesOf(process, "VmHWM:") - before[name], 50);
  return report;
}

int Main(const std::vector<std::string>& arguments, char** argv) {
  const std::string row = arguments.empty() ? "" : arguments[0];
  if (row == "serve") {
    SourceService source;
    return ServiceApplication("Source").Add(source).Run(1, argv);
  }
  if (row == "serve-grpc") {
    ServePlainGrpc();
    return 0;
  }
  Require(arguments.size() == 2 && (row == "rate" || row == "memory"),
          "usage: streams_bench rate|memory SCALE");
  const double scale = std::stod(arguments[1]);
  Require(scale > 0 && scale <= 1000, "the scale must be above 0, and at most 1000");
  const Report report = row == "rate" ? MeasureRate(scale) : MeasureMemory(scale);
  std::cout << R"({"row": ")" << row << '"' << report.fields() << "}\n";
  return report.meets_targets() ? 0 : 1;
}

}  // namespace
}  // namespace waybill::bench

int main(int argc, char** argv) {
  try {
    return waybill::bench::Main({argv + 1, argv + argc}, argv);
  } catch (const std::exception& failure) {
    std::cerr << "streams_bench: " << failure.what() << "\n";
    return 1;
  }
}
