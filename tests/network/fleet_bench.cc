// The program behind tests/bench/fleet.sh.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <deque>
#include <fstream>
#include <iostream>
#include <optional>
#include <span>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "tests/bench/trial.h"
#include "tests/network/site.h"
#include "tests/support/broker_process.h"
#include "tests/support/eventually.h"

namespace waybill::network_test {
namespace {

using bench::Must;
using bench::Require;
using test_support::Eventually;
using Clock = std::chrono::steady_clock;

constexpr int kMaxShops = 1000;
constexpr size_t kPayloadBytes = 256;
constexpr size_t kInFlight = 8192;
constexpr const char* kHubConfig = "[broker]\nnode = 'hub'\n[[node]]\nname = 'shop-*'\nlinks = ['hub']\n";

std::string Payload(int number) {
  std::string payload = std::to_string(number);
  payload.resize(kPayloadBytes, ' ');
  return payload;
}

// A leaf node with one instance, which expects numbered messages in order.
class Shop {
 public:
  Shop(int number, const std::string& hub) : site_(absl::StrCat("shop-", number)) {
    site_.DeclareNeighbour("hub", hub);
    Open();
  }
  ~Shop() { Close(); }

  void Open() {
    site_.Start();
    till_ = site_.Connect("Till");
    Must(till_->OnMessage([this](Context& /*context*/, const std::string& payload) {
      if (payload != Payload(received_)) in_order_ = false;
      ++received_;
      return std::string();
    }));
  }

  void Close() {
    till_.reset();
    site_.Stop();
  }

  Address address() const { return "Till@" + site_.name(); }
  int received() const { return received_; }
  bool in_order() const { return in_order_; }

 private:
  Site site_;
  std::atomic<int> received_ = 0;
  std::atomic<bool> in_order_ = true;
  std::optional<Client> till_;
};

using Shops = std::span<const std::unique_ptr<Shop>>;

void AwaitLinksUp(const std::string& hub, size_t count) {
  const auto links_up = [&] {
    const admin::NodeStatus status = StatusAt(hub);
    return static_cast<size_t>(std::ranges::count_if(status.links(), &admin::LinkStatus::up));
  };
  Require(Eventually([&] { return links_up() == count; }),
          absl::StrCat("the hub never had ", count, " links up"));
}

void SendToAll(const std::string& hub, Shops shops, int each) {
  const Client client = Must(Client::Connect("Prices", {.broker = hub}));
  std::deque<Call<std::string>> calls;
  for (int number = 0; number < each; ++number) {
    for (const auto& shop : shops)
      calls.push_back(client.Start(shop->address(), {.payload = Payload(number)}));
    for (; calls.size() > kInFlight; calls.pop_front()) Must(calls.front().Accepted(absl::Minutes(1)));
  }
  for (const auto& call : calls) Must(call.Accepted(absl::Minutes(1)));
}

uint64_t Received(Shops shops) {
  uint64_t sum = 0;
  for (const auto& shop : shops) sum += shop->received();
  return sum;
}

// Waits until these shops have everything, and gives the seconds since `start`.
double AwaitReceived(Shops shops, int each, Clock::time_point start) {
  bench::AwaitCount([&] { return Received(shops); }, shops.size() * each);
  return std::chrono::duration<double>(Clock::now() - start).count();
}

uint64_t PeakResidentBytes(const test_support::Process& process) {
  std::ifstream status(absl::StrCat("/proc/", process.pid(), "/status"));
  uint64_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:" && status >> kibibytes) return kibibytes * 1024;
  }
  throw std::runtime_error("the hub has gone: " + process.err());
}

void Run(int size, int each) {
  const test_support::BrokerProcess hub(kHubConfig);
  std::vector<std::unique_ptr<Shop>> shops;
  for (int number = 1; number <= size; ++number)
    shops.push_back(std::make_unique<Shop>(number, hub.address()));
  AwaitLinksUp(hub.address(), shops.size());
  const Shops online = Shops(shops).first(size / 2);
  const Shops offline = Shops(shops).subspan(size / 2);
  for (const auto& shop : offline) shop->Close();
  AwaitLinksUp(hub.address(), online.size());

  const Clock::time_point start = Clock::now();
  SendToAll(hub.address(), shops, each);
  const double online_seconds = AwaitReceived(online, each, start);

  const Clock::time_point returned = Clock::now();
  for (const auto& shop : offline) shop->Open();
  const double catch_up_seconds = AwaitReceived(offline, each, returned);
  Require(Eventually([&] { return BacklogIn(StatusAt(hub.address())) == 0; }),
          "the hub still holds messages");
  for (const auto& shop : shops) {
    Require(shop->in_order() && shop->received() == each,
            shop->address().ToString() + " got other messages than were sent");
  }

  std::cout << absl::StrCat(R"({"shops": )", size, R"(, "offline": )", offline.size(),
                            R"(, "messages_each": )", each, R"(, "online_messages_per_second": )",
                            static_cast<int64_t>(static_cast<double>(Received(online)) / online_seconds),
                            R"(, "offline_received_on_return": )", Received(offline),
                            R"(, "catch_up_seconds": )", catch_up_seconds, R"(, "hub_peak_resident_bytes": )",
                            PeakResidentBytes(hub.process()), "}\n");
}

}  // namespace
}  // namespace waybill::network_test

int main(int argc, char** argv) {
  using waybill::network_test::kMaxShops;
  int shops = 0;
  int each = 0;
  if (argc != 3 || !absl::SimpleAtoi(argv[1], &shops) || !absl::SimpleAtoi(argv[2], &each) || shops < 2 ||
      shops > kMaxShops || each < 1) {
    std::cerr << "usage: fleet_bench SHOPS MESSAGES_EACH, with 2 to " << kMaxShops << " shops\n";
    return 2;
  }
  try {
    waybill::network_test::Run(shops, each);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
