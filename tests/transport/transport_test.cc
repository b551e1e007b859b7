// What every protocol must do, with and without further threads.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <tuple>

#include "tests/support/loopback.h"
#include "tests/support/relay.h"
#include "tests/transport/peer.h"

namespace waybill::transport {
namespace {

using std::chrono::milliseconds;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

class TransportTest : public ::testing::TestWithParam<std::tuple<Protocol, int>> {
 protected:
  static constexpr milliseconds kHeartbeat{1000};

  void Connect(const std::string& address) {
    client_.Dial(
        {.address = address, .protocol = std::get<Protocol>(GetParam()), .heartbeat_timeout = kHeartbeat});
    client_.Send("first");
    ASSERT_TRUE(Run([&] { return !server_.received.empty(); }));
    server_.received.clear();
  }
  bool Run(const std::function<bool()>& condition) { return RunUntil({&client_, &server_}, condition); }
  void RunForHeartbeats(int count) {
    const auto end = std::chrono::steady_clock::now() + count * kHeartbeat;
    Run([&] { return std::chrono::steady_clock::now() > end; });
  }

  Peer server_{{.heartbeat_timeout = kHeartbeat,
                .max_frame_bytes = 8 << 20,
                .socket_threads = std::get<int>(GetParam())}};
  const std::string address_ = server_.Listen();
  Peer client_;
};

TEST_P(TransportTest, FramesOfAnySizeArriveInOrderBothWays) {
  Connect(address_);
  std::vector<std::string> payloads;
  for (const size_t size : {1, 5'000'000, 0, 300'000, 2'097'152, 7})
    payloads.emplace_back(size, 'a' + payloads.size());
  for (const std::string& payload : payloads) {
    client_.Send(payload);
    server_.Send(payload);
  }
  ASSERT_TRUE(Run([&] { return client_.received.size() + server_.received.size() == 2 * payloads.size(); }));
  EXPECT_TRUE(client_.received == payloads);
  EXPECT_TRUE(server_.received == payloads);
}

TEST_P(TransportTest, ClosingDeliversWhatWasSentAndTellsEachEndOnce) {
  Connect(address_);
  server_.Send(std::string(6'000'000, 'x'));
  server_.Send("last");
  server_.transport->Close(server_.stream);
  client_.Send("unread");
  ASSERT_TRUE(Run([&] { return !client_.closed.empty() && !server_.closed.empty(); }));
  ASSERT_EQ(client_.received.size(), 2);
  EXPECT_EQ(client_.received[1], "last");
  RunForHeartbeats(1);
  EXPECT_EQ(client_.closed.size() + server_.closed.size(), 2);
}

TEST_P(TransportTest, AFrameOverTheLimitEndsItsStream) {
  Connect(address_);
  client_.Send(std::string(9 << 20, 'x'));
  ASSERT_TRUE(Run([&] { return !server_.closed.empty(); }));
  EXPECT_THAT(server_.closed[0].message(), ::testing::HasSubstr("over the limit of 8388608 bytes"));
  EXPECT_THAT(server_.received, IsEmpty());
}

TEST_P(TransportTest, BothEndsNoticeASilentNetwork) {
  test_support::Relay relay(address_);
  Connect(relay.address());
  RunForHeartbeats(2);
  EXPECT_THAT(client_.closed, IsEmpty());
  relay.Swallow();
  EXPECT_TRUE(Run([&] { return !client_.closed.empty() && !server_.closed.empty(); }));
}

TEST_P(TransportTest, APausedReaderHoldsItsPeerBackAndKeepsTheStream) {
  // gRPC widens its window by the bandwidth and delay that it measures, to at most 1 GiB.
  const size_t max_frames = std::get<Protocol>(GetParam()) == Protocol::kGrpc ? 1200 : 100;
  Connect(address_);
  server_.transport->PauseReading(true);
  size_t frames = 0;
  do {
    for (int i = 0; i < 100; ++i, ++frames) {
      client_.Send(std::string(1'000'000, 'x'));
      // Under a sanitizer, the whole loop outlasts a heartbeat.
      for (const Peer* peer : {&client_, &server_}) peer->transport->Poll(milliseconds(0), nullptr);
    }
    RunForHeartbeats(2);
  } while (frames < max_frames && client_.transport->IsIdle(client_.stream));
  EXPECT_THAT(server_.received, IsEmpty());
  EXPECT_FALSE(client_.transport->IsIdle(client_.stream));
  server_.transport->PauseReading(false);
  EXPECT_TRUE(Run([&] { return server_.received.size() == frames || !client_.closed.empty(); }));
  EXPECT_THAT(client_.closed, IsEmpty());
}

TEST_P(TransportTest, ADialToNobodyCloses) {
  const test_support::LoopbackPort port;
  client_.Dial({.address = port.address(), .protocol = std::get<Protocol>(GetParam())});
  ASSERT_TRUE(Run([&] { return !client_.closed.empty(); }));
  EXPECT_TRUE(absl::IsUnavailable(client_.closed[0])) << client_.closed[0];
}

TEST_P(TransportTest, AHostNameIsLookedUp) {
  Connect("localhost" + address_.substr(address_.rfind(':')));
  server_.Send("hello");
  ASSERT_TRUE(Run([&] { return !client_.received.empty(); }));
  EXPECT_THAT(client_.received, ElementsAre("hello"));
}

INSTANTIATE_TEST_SUITE_P(Protocols, TransportTest,
                         ::testing::Values(std::tuple(Protocol::kFramed, 0), std::tuple(Protocol::kFramed, 2),
                                           std::tuple(Protocol::kGrpc, 0)));

}  // namespace
}  // namespace waybill::transport
