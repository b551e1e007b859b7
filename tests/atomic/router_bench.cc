// Fills a queue at the default broker, then times a router that empties it. Prints one JSON object.
#include <atomic>
#include <chrono>
#include <cstdint>
#include <future>
#include <iostream>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "waybill/admin.h"
#include "waybill/transactional_router.h"

namespace {

constexpr size_t kPayloadBytes = 100;

absl::Status Fill(const waybill::Client& client, uint64_t messages) {
  const std::string payload(kPayloadBytes, 'x');
  for (uint64_t i = 1; i < messages; ++i) client.Start("In", {.payload = payload});
  return client.Send("In", payload).status();
}

absl::StatusOr<uint64_t> Length(const waybill::Client& client, const std::string& application) {
  waybill::admin::Request request;
  request.mutable_status();
  const auto response = waybill::Admin(client).Ask(request);
  if (!response.ok()) return response.status();
  for (const auto& queue : response->status().applications()) {
    if (queue.settings().name() == application) return queue.messages();
  }
  return 0;
}

// Gives the seconds from the router's start until the broker has committed its last move.
absl::StatusOr<double> Measure(int batch_size, uint64_t messages) {
  const auto client = waybill::Client::Connect("Bench");
  if (!client.ok()) return client.status();
  if (absl::Status filled = Fill(*client, messages); !filled.ok()) return filled;

  std::atomic<uint64_t> seen = 0;
  std::promise<void> all_seen;
  const auto route = [&](const waybill::RoutedMessage&) -> std::vector<waybill::Address> {
    if (++seen == messages) all_seen.set_value();
    return {"Out"};
  };
  waybill::TransactionalRouter router("In", route, {.batch_size = batch_size});
  const auto start = std::chrono::steady_clock::now();
  if (absl::Status started = router.Start(); !started.ok()) return started;
  if (all_seen.get_future().wait_for(std::chrono::hours(1)) != std::future_status::ready) {
    return absl::DeadlineExceededError("the router did not get every message");
  }
  if (absl::Status stopped = router.Shutdown(); !stopped.ok()) return stopped;
  const absl::StatusOr<uint64_t> moved = Length(*client, "Out");
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  if (!moved.ok()) return moved.status();
  if (*moved != messages) return absl::DataLossError(absl::StrFormat("%d of %d arrived", *moved, messages));
  return seconds.count();
}

}  // namespace

int main(int argc, char** argv) {
  int batch_size = 0;
  uint64_t messages = 0;
  if (argc != 3 || !absl::SimpleAtoi(argv[1], &batch_size) || !absl::SimpleAtoi(argv[2], &messages) ||
      messages == 0) {
    std::cerr << "usage: router_bench BATCH_SIZE MESSAGES\n";
    return 2;
  }
  const absl::StatusOr<double> seconds = Measure(batch_size, messages);
  if (!seconds.ok()) {
    std::cerr << seconds.status().message() << '\n';
    return 1;
  }
  std::cout
      << absl::StrFormat(
             R"({"batch_size":%d,"messages":%d,"payload_bytes":%d,"seconds":%.3f,"messages_per_second":%.0f})",
             batch_size, messages, kPayloadBytes, *seconds, static_cast<double>(messages) / *seconds)
      << '\n';
}
