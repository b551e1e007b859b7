// The listener alone, with short timeouts and a handler that misbehaves.
#include <atomic>
#include <stdexcept>

#include "broker/gateways/http/listener.h"
#include "broker/gateways/http/rate_deadline.h"
#include "broker/gateways/http/request_context.h"
#include "broker/gateways/http/response_stream.h"
#include "tests/http/fixture.h"

namespace waybill::http_test {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

TEST(RateDeadlineTest, BytesEarnTimeUpToABound) {
  const http::RateDeadline::Clock::time_point now;
  http::RateDeadline deadline(now + seconds(10), seconds(75));
  deadline.OnTransferred(http::kMinBytesPerSecond, now);
  EXPECT_EQ(deadline.at(), now + seconds(11));
  deadline.OnTransferred(1000 * http::kMinBytesPerSecond, now);
  EXPECT_EQ(deadline.at(), now + seconds(75));
}

class ConnectionTest : public ::testing::Test, http::Listener::Handler {
 protected:
  static constexpr size_t kLargeBytes = size_t{32} << 20;

  void Listen(http::Timeouts timeouts = {}) {
    listener_ = http::Listener::Open("127.0.0.1:0", std::nullopt, *this, timeouts).value();
  }
  RawConnection Connect(const std::string& bytes) const {
    return {"127.0.0.1:" + std::to_string(listener_->port()), bytes};
  }
  RawConnection Get(const std::string& path) const {
    return Connect("GET " + path + " HTTP/1.1\r\nHost: localhost\r\n\r\n");
  }
  void StopListening() { listener_.reset(); }

  // The body of /stream.
  const std::shared_ptr<http::ResponseStream> stream_ = std::make_shared<http::ResponseStream>(
      http::ResponseStream::Options{.heartbeat = "beat", .on_listener_stop = "stopped"});

 private:
  uint64_t MaxBodyBytes() const override { return http::kMinBodyLimit; }
  std::optional<http::Response> HandleHead(const http::Request& head) const override {
    if (head.target.path == "/throw-in-listener") throw std::runtime_error("a bug");
    return std::nullopt;
  }
  void Handle(http::Request request, std::shared_ptr<http::ResponseWriter> writer) override {
    if (request.target.path == "/stream")
      return writer->Write({.stream = http::ResponseStream::ForConnection(stream_)});
    http::PostRequestJob(workers_, "", writer, [path = request.target.path, writer] {
      if (path == "/throw-in-worker") throw std::runtime_error("a bug");
      writer->Write({.body = path == "/large" ? std::string(kLargeBytes, 'x') : path});
      writer->Write({.body = "a second response"});
      return absl::OkStatus();
    });
  }

  http::WorkerPool workers_;
  std::unique_ptr<http::Listener> listener_;
};

TEST_F(ConnectionTest, AConnectionWithoutAFirstRequestIsClosed) {
  Listen({.lag = milliseconds(50), .idle = std::chrono::hours(1)});
  EXPECT_EQ(Connect("").ReadToEnd(), "");
}

TEST_F(ConnectionTest, AnIdleConnectionIsClosedEvenIfItSendsLineBreaks) {
  Listen({.lag = seconds(2), .idle = milliseconds(50)});
  RawConnection connection = Get("/a");
  EXPECT_EQ(connection.ReadResponse().body, "/a");
  EXPECT_TRUE(Eventually([&] { return !connection.Send("\r\n"); }));
}

TEST_F(ConnectionTest, AClientThatDoesNotReadIsClosedAndDelaysNoOther) {
  Listen({.lag = seconds(2), .idle = seconds(2)});
  RawConnection stalled = Get("/large");
  EXPECT_EQ(Get("/a").ReadResponse().body, "/a");
  EXPECT_TRUE(Eventually([&] { return !stalled.Send("\r\n"); }));
  EXPECT_LT(stalled.ReadToEnd().size(), kLargeBytes);
}

TEST_F(ConnectionTest, AnExceptionEndsOnlyItsOwnRequest) {
  Listen();
  EXPECT_EQ(Get("/throw-in-listener").ReadToEnd(), "");
  EXPECT_TRUE(IsError(Get("/throw-in-worker").ReadResponse(), 500, "a bug"));
  EXPECT_EQ(Get("/a").ReadResponse().body, "/a");
}

TEST_F(ConnectionTest, ASecondResponseDoesNotAnswerTheNextRequest) {
  Listen();
  RawConnection connection = Get("/a");
  connection.Send("GET /b HTTP/1.0\r\n\r\n");
  EXPECT_EQ(connection.ReadResponse().body, "/a");
  EXPECT_EQ(connection.ReadResponse().body, "/b");
}

TEST_F(ConnectionTest, ACompleteStreamEndsWithTheLastChunkAndKeepsItsConnection) {
  Listen();
  stream_->End("all", http::ResponseStream::Ending::kComplete);
  RawConnection connection = Get("/stream");
  EXPECT_EQ(connection.ReadResponse().headers["transfer-encoding"], "chunked");
  connection.Send("GET /b HTTP/1.0\r\n\r\n");
  EXPECT_THAT(connection.ReadToEnd(), ::testing::StartsWith("3\r\nall\r\n0\r\n\r\nHTTP/1.1 200"));
}

TEST_F(ConnectionTest, AStreamHasNoChunksInHttp10) {
  Listen();
  stream_->End("all", http::ResponseStream::Ending::kComplete);
  EXPECT_THAT(Connect("GET /stream HTTP/1.0\r\n\r\n").ReadToEnd(), ::testing::EndsWith("\r\n\r\nall"));
}

TEST_F(ConnectionTest, ASilentStreamGetsHeartbeatsUntilItsClientLeaves) {
  Listen({.heartbeat = milliseconds(5)});
  const auto is_closed = std::make_shared<std::atomic<bool>>();
  stream_->SetCallbacks({.on_closed = [is_closed] { *is_closed = true; }});
  RawConnection connection = Get("/stream");
  EXPECT_EQ(connection.ReadResponse().status, 200);
  connection.StopSending();
  EXPECT_THAT(connection.ReadToEnd(), ::testing::EndsWith("4\r\nbeat\r\n"));
  EXPECT_TRUE(Eventually([&] { return is_closed->load(); }));
}

TEST_F(ConnectionTest, AListenerThatStopsSaysSoAndLeavesAStreamUnfinished) {
  Listen();
  RawConnection connection = Get("/stream");
  EXPECT_EQ(connection.ReadResponse().status, 200);
  StopListening();
  EXPECT_EQ(connection.ReadToEnd(), "7\r\nstopped\r\n");
}

}  // namespace
}  // namespace waybill::http_test
