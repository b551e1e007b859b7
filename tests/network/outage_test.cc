// Real broker processes that are killed, and links that fail, while numbered calls are under way.

#include <algorithm>
#include <deque>
#include <optional>
#include <random>

#include "tests/network/fixture.h"
#include "tests/support/broker_process.h"

namespace waybill::network_test {
namespace {

using test_support::BrokerProcess;

constexpr int kCalls = 100'000;
constexpr int kBurst = 2000;
constexpr int kKeys = 50;
// Each fault must strike this often with calls under way.
constexpr int kHitsEach = 2;
constexpr int kMaxRounds = 200;

// Calls go from node 0 to node 3. The first of a pair dials the second, whose number is higher.
constexpr int kNodes = 4;
using Shape = std::vector<std::pair<int, int>>;

std::string KeyOf(int number) { return number % 2 == 0 ? "" : absl::StrCat("key-", number / 2 % kKeys); }

struct Fault {
  enum Kind : uint8_t { kKill, kCut, kHalfOpen };
  Kind kind;
  // A node, or a link.
  size_t target;
};

class OutageTest : public ::testing::TestWithParam<Shape> {
 protected:
  OutageTest() {
    for (int node = kNodes - 1; node >= 0; --node) brokers_[node].emplace(Configure(node));
    sender_ = Must(Client::Connect("Sender", {.broker = brokers_.front()->address()}));
  }

  // Sends all calls in bursts, and strikes in the middle of each. A fault that finds no call under way
  // does not count, and is tried again.
  void SendThroughFaults() {
    std::deque<Fault> owed = Deck();
    for (int round = 0; !owed.empty(); ++round) {
      ASSERT_LT(round, kMaxRounds) << owed.size() << " faults never struck while calls were under way";
      ASSERT_TRUE(Eventually([&] { return AllLinksAreUp(); }));
      const Fault fault = owed.front();
      owed.pop_front();
      Send(kBurst);
      Must(unconfirmed_[random_() % unconfirmed_.size()].Accepted(kPatience));
      Send(kBurst / 4);
      Strike(fault);
      if (!CallsAreUnderWay()) owed.push_back(fault);
      Send(kBurst / 2);
      Heal(fault);
      AwaitAccepted();
    }
    Send(kCalls - sent_);
    AwaitAccepted();
  }

  // No instance has run so far, so a repeat can only be the transport's.
  std::vector<int> ReceiveAll() {
    EXPECT_TRUE(Eventually([&] {
      return Till().messages() >= static_cast<uint64_t>(sent_) && Backlog() == 0;
    })) << Till().messages()
        << " of " << sent_ << " arrived";
    std::vector<int> numbers;
    const Client till = Must(Client::Connect("Till", {.broker = brokers_.back()->address()}));
    for (uint64_t left = Till().messages(); left > 0; --left) {
      Received call = Must(till.Receive(kPatience));
      numbers.push_back(std::stoi(call.payload()));
      call.Acknowledge();
    }
    return numbers;
  }

  int sent() const { return sent_; }

 private:
  std::string Configure(int node) {
    std::string config = absl::StrCat("[broker]\nnode = 'n", node, "'\nheartbeat_timeout = '1s'\n");
    for (size_t link = 0; link < GetParam().size(); ++link) {
      const auto [dialler, listener] = GetParam()[link];
      if (node != dialler && node != listener) continue;
      absl::StrAppend(&config, "[[node]]\nname = 'n", dialler + listener - node, "'\nlinks = ['n", node,
                      "']\n");
      if (node == listener) continue;
      const LinkProxy& proxy = proxies_.try_emplace(link, brokers_[listener]->address()).first->second;
      absl::StrAppend(&config, "address = '", proxy.address(), "'\n");
    }
    return config;
  }

  std::deque<Fault> Deck() {
    std::deque<Fault> deck;
    for (int hit = 0; hit < kHitsEach; ++hit) {
      for (size_t node = 0; node < kNodes; ++node) deck.push_back({Fault::kKill, node});
      for (size_t link = 0; link < proxies_.size(); ++link) {
        deck.push_back({Fault::kCut, link});
        deck.push_back({Fault::kHalfOpen, link});
      }
    }
    std::ranges::shuffle(deck, random_);
    return deck;
  }

  void Strike(const Fault& fault) {
    if (fault.kind == Fault::kKill) return brokers_[fault.target]->Kill();
    LinkProxy& proxy = proxies_.at(fault.target);
    connections_before_ = proxy.connections();
    fault.kind == Fault::kCut ? proxy.Cut() : proxy.Swallow();
  }

  void Heal(const Fault& fault) {
    if (fault.kind == Fault::kKill) return brokers_[fault.target]->Start();
    LinkProxy& proxy = proxies_.at(fault.target);
    AwaitAccepted();
    proxy.Repair();
    EXPECT_TRUE(Eventually([&] { return proxy.connections() > connections_before_; }));
  }

  void Send(int count) {
    for (; count > 0; --count, ++sent_)
      unconfirmed_.push_back(
          sender_->Start("Till@n3", {.payload = std::to_string(sent_)}, {.key = KeyOf(sent_)}));
  }

  void AwaitAccepted() {
    for (const auto& call : std::exchange(unconfirmed_, {})) Must(call.Accepted(kPatience));
  }

  bool CallsAreUnderWay() const {
    return !unconfirmed_.back().Accepted(absl::ZeroDuration()).ok() || Backlog() > 0;
  }

  uint64_t Backlog() const {
    uint64_t messages = 0;
    for (const auto& broker : brokers_) {
      if (broker->process().running()) messages += BacklogIn(StatusAt(broker->address()));
    }
    return messages;
  }

  bool AllLinksAreUp() const {
    return NodeIn(StatusAt(brokers_.front()->address()), "n3").reachable() &&
           std::ranges::all_of(brokers_, [](const auto& broker) {
             const admin::NodeStatus status = StatusAt(broker->address());
             return std::ranges::all_of(status.links(), &admin::LinkStatus::up);
           });
  }

  admin::ApplicationStatus Till() const {
    return ApplicationIn(StatusAt(brokers_.back()->address()), "Till");
  }

  std::mt19937 random_{static_cast<uint32_t>(::testing::UnitTest::GetInstance()->random_seed())};
  std::map<size_t, LinkProxy> proxies_;
  std::array<std::optional<BrokerProcess>, kNodes> brokers_;
  std::optional<Client> sender_;
  std::vector<Call<std::string>> unconfirmed_;
  int sent_ = 0;
  int connections_before_ = 0;
};

TEST_P(OutageTest, NumberedCallsArriveOnceWithKeysInOrder) {
  SCOPED_TRACE(absl::StrCat("--gtest_random_seed=", ::testing::UnitTest::GetInstance()->random_seed()));
  ASSERT_NO_FATAL_FAILURE(SendThroughFaults());
  ASSERT_GE(sent(), kCalls);

  std::vector<int> copies(sent());
  std::map<std::string, int> last_of_key;
  for (const int number : ReceiveAll()) {
    ASSERT_EQ(++copies.at(number), 1) << "call " << number << " came twice";
    if (KeyOf(number).empty()) continue;
    ASSERT_LT(std::exchange(last_of_key[KeyOf(number)], number), number) << "out of order";
  }
  EXPECT_EQ(std::ranges::count(copies, 0), 0) << "calls were lost";
}

INSTANTIATE_TEST_SUITE_P(Shapes, OutageTest,
                         ::testing::Values(Shape{{0, 1}, {1, 2}, {2, 3}},
                                           Shape{{0, 1}, {0, 2}, {1, 3}, {2, 3}}),
                         [](const auto& test) { return test.index == 0 ? "Chain" : "Diamond"; });

}  // namespace
}  // namespace waybill::network_test
