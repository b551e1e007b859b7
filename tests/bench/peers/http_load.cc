#include "tests/bench/peers/http_load.h"

#include <algorithm>
#include <fstream>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tests/bench/peers/peer.h"
#include "tests/support/scratch_folder.h"

namespace waybill::peers {
namespace {

std::string LoadJson() {
  std::string filler(kPayloadBytes, 0);
  std::ifstream("/dev/urandom").read(filler.data(), kPayloadBytes);
  return absl::StrCat(R"({"number":1,"filler":")", absl::Base64Escape(filler), R"("})");
}

// The log has a line for each request: its start, its status and its duration, with times in microseconds.
std::string FiguresOfLog(const std::string& path, int calls) {
  std::ifstream log(path);
  std::vector<int64_t> latencies;
  int64_t first = INT64_MAX, last = 0;
  for (int64_t start = 0, status = 0, latency = 0; log >> start >> status >> latency;) {
    Require(status == 200, absl::StrCat("a request has got the status ", status).c_str());
    first = std::min(first, start);
    last = std::max(last, start + latency);
    latencies.push_back(latency);
  }
  Require(std::ssize(latencies) == calls, "a request has got no answer");
  std::ranges::sort(latencies);
  const auto percentile = [&](int64_t percent) { return latencies[((calls * percent) + 99) / 100 - 1]; };
  return absl::StrFormat(R"({"calls_per_second":%.0f,"p50_us":%d,"p99_us":%d,"calls":%d})",
                         1e6 * calls / static_cast<double>(last - first), percentile(50), percentile(99),
                         calls);
}

}  // namespace

std::string PostMany(const std::string& url, const Words& headers, int calls) {
  const test_support::ScratchFolder folder;
  Words command{"/usr/bin/h2load",
                "--h1",
                absl::StrCat("--clients=", kHttpConnections),
                absl::StrCat("--requests=", calls),
                "--data=" + folder.Write("load.json", LoadJson()),
                "--log-file=" + folder.PathOf("log"),
                "--header=content-type: application/json",
                url};
  for (const std::string& header : headers) command.push_back("--header=" + header);
  OutputOf(command);
  return FiguresOfLog(folder.PathOf("log"), calls);
}

}  // namespace waybill::peers
