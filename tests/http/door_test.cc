// What the listener lets in: limits, slow clients, other sites, accounts and TLS.
#include <sys/resource.h>

#include <deque>
#include <filesystem>

#include "broker/gateways/http/bounds.h"
#include "broker/gateways/http/connection.h"
#include "tests/http/fixture.h"

namespace waybill::http_test {
namespace {

constexpr const char* kHealth = "GET /healthz HTTP/1.1\r\n\r\n";
constexpr size_t kBodyLimit = size_t{1} << 20;

std::string SendHead(const std::string& headers) {
  return "POST /api/v1/send/Inbox HTTP/1.1\r\nContent-Type: application/json\r\n" + headers + "\r\n\r\n";
}

class DoorTest : public HttpTest {
 protected:
  DoorTest() : HttpTest("[broker]\nmax_message_size = \"1MiB\"\nhttp_hosts = [\"ops.example\"]") {}

  // Before the broker starts, which inherits it.
  static void SetUpTestSuite() {
    rlimit files{};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }

  std::string Waiting() const { return web_.Get("/api/v1/status").At("applications 0 messages"); }
  std::string Poll() const {
    return "GET /api/v1/results/" + web_.Post("/api/v1/send/Inbox", "1").At("id") +
           "?wait=5m HTTP/1.1\r\n\r\n";
  }
};

TEST_F(DoorTest, ABodyPastTheLimitIsRefusedAlsoInChunks) {
  EXPECT_TRUE(IsError(web_.Post("/api/v1/send/Inbox", std::string(8 * kBodyLimit, 'x'), {"Expect:"}), 413,
                      "1048576"));
  EXPECT_TRUE(IsError(Wire(broker_, SendHead("Content-Length: 1048577")).Next(), 413, "1048576"));
  Wire chunked(broker_, SendHead("Transfer-Encoding: chunked"));
  for (int i = 0; i < 17; ++i) chunked.Send("10000\r\n" + std::string(0x10000, 'x') + "\r\n");
  EXPECT_TRUE(IsError(chunked.Next(), 413, "1048576"));
  EXPECT_EQ(web_.Post("/api/v1/send/Inbox", std::string(kBodyLimit, 'x')).status, 202);
  EXPECT_EQ(Waiting(), "1");
}

TEST_F(DoorTest, LargeBodiesShareABudgetThatSmallOnesDoNotNeed) {
  std::deque<Wire> uploads;
  for (size_t i = 0; i < http::kLargestBodiesAtOnce; ++i)
    uploads.emplace_back(broker_, SendHead("Content-Length: 1048576") + std::string(kBodyLimit - 1, 'x'));
  const std::string large(2 * http::kSmallBodyBytes, 'x');
  // A probe may crowd an upload out, so a new one takes its place.
  EXPECT_TRUE(Eventually([&] {
    if (web_.Post("/api/v1/send/Inbox", large).status == 429) return true;
    uploads.emplace_back(broker_, SendHead("Content-Length: 1048576") + std::string(kBodyLimit - 1, 'x'));
    return false;
  }));
  EXPECT_EQ(web_.Post("/api/v1/send/Inbox", "1").status, 202);
  uploads.clear();
  EXPECT_TRUE(Eventually([&] { return web_.Post("/api/v1/send/Inbox", large).status == 202; }));
}

TEST_F(DoorTest, AMalformedOrOversizedHeadIsRefused) {
  std::string many = "A: 1";
  for (size_t i = 0; i < http::kMaxHeaders; ++i) many += "\r\nA: 1";
  const std::string endless(2 * http::kMaxHeadBytes, 'x');
  const std::vector<std::tuple<std::string, int, std::string>> heads{
      {SendHead(many), 431, "100 headers"},
      {SendHead("A: " + endless), 431, "32768 bytes"},
      {SendHead("Transfer-Encoding: chunked") + "1;" + endless, 431, "32768 bytes"},
      {SendHead("Content-Length: -1"), 400, "Content-Length"},
      {SendHead("Content-Length: 1\r\nTransfer-Encoding: chunked"), 400, "Transfer-Encoding"},
      {SendHead("Transfer-Encoding: gzip"), 400, "chunked"},
      {SendHead("Host: localhost\r\nHost: other"), 400, "twice"},
      {"hello\r\n\r\n", 400, "not valid HTTP"}};
  for (const auto& [head, status, cause] : heads) {
    Wire wire(broker_, head);
    EXPECT_TRUE(IsError(wire.Next(), status, cause));
    EXPECT_EQ(wire.Next().status, 0);
  }
}

TEST_F(DoorTest, OneConnectionCarriesChunkedInvitedAndPipelinedRequests) {
  Wire wire(broker_, SendHead("Transfer-Encoding: chunked\r\nExpect: 100-continue"));
  EXPECT_EQ(wire.Next().status, 100);
  wire.Send("1\r\na\r\n1\r\nb\r\n0\r\nwaybill-as: Trailer\r\n\r\n" + std::string(kHealth) +
            SendHead("Content-Length: 1") + "c");
  EXPECT_EQ(wire.Next().status, 202);
  const std::string first = web_.Admin(R"({"peek": {"application": "Inbox"}})").At("messages 0");
  EXPECT_EQ(JsonAt(first, "payload_text"), "ab");
  EXPECT_EQ(JsonAt(first, "source"), "http");
  EXPECT_EQ(wire.Next().At("status"), "ok");
  EXPECT_EQ(wire.Next().status, 202);
  wire.Send(kHealth);
  wire.StopSending();
  EXPECT_EQ(wire.Next().status, 200);
  EXPECT_EQ(wire.Next().status, 0);
}

TEST_F(DoorTest, SlowClientsMakeRoomAndAreSentAway) {
  std::deque<Wire> slow;
  for (size_t i = 0; i < http::kMaxConnections + 10; ++i) slow.emplace_back(broker_, "GET /healthz HT");
  Wire half_sent(broker_, SendHead("Content-Length: 2") + "1");
  EXPECT_EQ(web_.Post("/api/v1/send/Inbox", "1").status, 202);
  EXPECT_TRUE(IsError(half_sent.Next(), 408, "behind"));
  EXPECT_EQ(Waiting(), "1");
}

TEST_F(DoorTest, LongPollsHoldNoThreadAndLeaveRoom) {
  const std::string poll = Poll();
  const std::string probe = "/api/v1/results/local.0123456789abcdef.1";
  std::deque<Wire> polls;
  // A probe may take a poll's place, so there is one more with each.
  while (polls.size() < http::kMaxWaits) polls.emplace_back(broker_, poll);
  EXPECT_TRUE(Eventually([&] {
    polls.emplace_back(broker_, poll);
    return web_.Get(probe).status == 429;
  }));
  const std::filesystem::directory_iterator threads("/proc/" + std::to_string(broker_.process().pid()) +
                                                    "/task");
  EXPECT_LT(std::distance(threads, {}), 200);
  EXPECT_EQ(web_.Post("/api/v1/send/Inbox", "2").status, 202);

  polls.erase(polls.begin() + 1, polls.end());
  EXPECT_TRUE(Eventually([&] { return web_.Get(probe).status == 404; }));
  EXPECT_EQ(broker_.Stop(), 0);
  EXPECT_EQ(polls.front().Next().status, 202);
}

TEST_F(DoorTest, APageOnAnotherSiteCannotDriveTheApi) {
  const auto send = [&](const Texts& headers) { return web_.Post("/api/v1/send/Inbox", "1", headers); };
  EXPECT_TRUE(IsError(send({"Host: rebound.example", "Origin: http://rebound.example"}), 403, "http_hosts"));
  EXPECT_TRUE(IsError(web_.Get("/api/v1/status", {"Host: 127.0.0.1.rebound.example"}), 403, "http_hosts"));
  for (const std::string origin :
       {"https://other.example", "null", "http://127.0.0.1", "http://127.0.0.1:1", "http://ops.example:81"})
    EXPECT_TRUE(IsError(send({"Origin: " + origin}), 403, origin));
  EXPECT_TRUE(IsError(web_.Post("/api/v1/retry", "", {"Origin: null"}), 403, "Origin"));
  for (const std::string type :
       {"", " Text/Plain; x=application/json", " multipart/form-data", " application/x-www-form-urlencoded"})
    EXPECT_TRUE(IsError(send({"Content-Type:" + type}), 415, "Content-Type"));
  EXPECT_TRUE(IsError(web_.Post("/api/v1/admin", "{}", {"Content-Type: text/xml"}), 415, "application/json"));
  EXPECT_EQ(Waiting(), "(absent)");

  EXPECT_EQ(send({"Origin: " + web_.url, "Content-Type: Application/JSON; charset=utf-8"}).status, 202);
  EXPECT_EQ(send({"Host: OPS.example:8080", "Origin: https://ops.example:8080"}).status, 202);
  EXPECT_EQ(send({"Host: [::1]:1"}).status, 202);
  broker_.Reload("[broker]\nhttp_hosts = [\"new.example\"]");
  EXPECT_TRUE(Eventually([&] { return send({"Host: new.example"}).status == 202; }));
}

// A connection without a socket, so that its alarms can be read and rung without waiting for them.
class PatienceTest : public ::testing::Test, http::Connection::Socket, http::Listener::Handler {
 protected:
  using Clock = http::Connection::Clock;

  // Whether the step sets the alarm that far ahead.
  bool Allows(Clock::duration time, const std::function<void()>& step) {
    const Clock::time_point before = Clock::now();
    step();
    return alarm_ >= before + time && alarm_ <= Clock::now() + time;
  }

  Clock::time_point alarm_;
  bool closed_ = false;
  uint64_t body_bytes_ = 0;
  http::Connection connection_{*this, *this, body_bytes_};

 private:
  void Write(std::string /*bytes*/) override {}
  void SetAlarm(Clock::time_point at) override { alarm_ = at; }
  void StopSending() override {}
  void Close() override { closed_ = true; }
  std::string CertifiedName() override { return ""; }
  std::shared_ptr<http::Exchange> NewExchange(uint64_t /*number*/) override { return nullptr; }

  uint64_t MaxBodyBytes() const override { return kBodyLimit; }
  std::optional<http::Response> Screen(const http::Request& /*head*/) const override {
    return http::Response{.body = std::string(8 * kBodyLimit, 'x')};
  }
  void Handle(http::Request /*request*/, std::shared_ptr<http::Exchange> /*exchange*/) override {}
};

TEST_F(PatienceTest, AnIdleConnectionIsClosed) {
  EXPECT_TRUE(Allows(http::kPatience, [&] { connection_.Start(); }));
  connection_.OnBytes(kHealth);
  EXPECT_TRUE(Allows(http::kIdleTime, [&] { connection_.OnWritten(); }));
  const Clock::time_point idle_until = alarm_;
  connection_.OnBytes("\r\n");
  EXPECT_EQ(alarm_, idle_until);
  connection_.OnAlarm();
  EXPECT_TRUE(closed_);
}

TEST_F(PatienceTest, AReaderEarnsTimeByWhatItTakesAndNotByTheAnswersSize) {
  connection_.Start();
  EXPECT_TRUE(Allows(http::kPatience, [&] { connection_.OnBytes(kHealth); }));
  const Clock::time_point first = alarm_;
  connection_.OnTaken(http::kSlowestBytesPerSecond);
  EXPECT_EQ(alarm_, first + std::chrono::seconds(1));
  EXPECT_TRUE(Allows(http::kIdleTime, [&] { connection_.OnTaken(4 * kBodyLimit); }));
  connection_.OnAlarm();
  EXPECT_TRUE(closed_);
}

#ifdef WAYBILL_SQL
TEST(HealthTest, ABrokerWithoutItsStoreAnswers503) {
  const test_support::LoopbackPort no_database;
  BrokerProcess broker("[broker]\nstorage = \"postgresql://waybill@" + no_database.address() + "/hub\"");
  const Browser web{.url = "http://" + broker.http_address()};
  EXPECT_TRUE(IsError(web.Get("/healthz"), 503, "store"));
  EXPECT_TRUE(IsError(web.Post("/api/v1/send/Inbox", "1"), 503, "store"));
  EXPECT_EQ(broker.Stop(), 0);
}
#endif

class TlsTest : public ::testing::Test {
 protected:
  std::string Issue(const std::string& folder) const {
    return test_support::RunCli({"certs", files_.PathOf(folder), "--node", "local", "--admin", "ops",
                                 "--reader", "watch", "--application", "Shop"})
        .out;
  }
  Browser As(const std::string& account, const std::string& folder = "first") const {
    return {.url = "https://" + broker_.http_address(),
            .authority = files_.PathOf(folder + "/ca.pem"),
            .identity = account.empty() ? "" : files_.PathOf(folder + "/accounts/" + account)};
  }
  Texts TokenOf(const std::string& account) const {
    return {"Authorization: Bearer " +
            test_support::Lines(files_.Read("first/accounts/" + account + ".token") + "\n")[0]};
  }

  const test_support::ScratchFolder files_;
  BrokerProcess broker_{Issue("first")};
};

TEST_F(TlsTest, ATokenOrACertificateProvesTheAccountAndItsRoleHolds) {
  const Browser nobody = As("");
  EXPECT_EQ(nobody.Get("/healthz").status, 200);
  EXPECT_NE(nobody.Get("/").status, 401);
  EXPECT_THAT(nobody.Get("/").headers.at("content-security-policy"), StartsWith("default-src 'self';"));
  for (const char* path : {"/api/v1/whoami", "/api/v1/services", "/api/v1/openapi.json", "/metrics"}) {
    EXPECT_TRUE(IsError(nobody.Get(path), 401, "token"));
    EXPECT_TRUE(IsError(nobody.Get(path, {"Authorization: Bearer wrong"}), 401, "not that of any account"));
  }
  EXPECT_EQ(nobody.Get("/api/v1/whoami", TokenOf("watch")).body,
            "{\"account\":\"watch\",\"role\":\"reader\",\"has_accounts\":true,\"node\":\"local\"}\n");
  EXPECT_EQ(As("ops").Get("/api/v1/whoami").At("role"), "admin");

  EXPECT_THAT(As("watch").Get("/metrics").headers.at("content-type"),
              StartsWith("text/plain; version=0.0.4"));
  EXPECT_TRUE(IsError(As("Shop").Get("/metrics"), 403, "reader"));
  EXPECT_TRUE(IsError(As("Shop").Post("/api/v1/send/Inbox", "1", {"waybill-as: ops"}), 403, "Shop"));
  EXPECT_TRUE(IsError(As("watch").Post("/api/v1/retry", ""), 403, "admin"));
  EXPECT_EQ(As("ops").Post("/api/v1/send/Inbox", std::string(kBodyLimit, 'x')).status, 202);
  EXPECT_EQ(Browser{.url = "http://" + broker_.http_address()}.Get("/healthz").status, 0);
}

TEST_F(TlsTest, FollowsChangedFilesAndKeepsTheLastGoodOnes) {
  Issue("second");
  Browser stranger = As("ops", "second");
  stranger.authority = As("").authority;
  EXPECT_EQ(stranger.Get("/api/v1/whoami").status, 0);

  files_.Write("first/nodes/local.key", "half written");
  ASSERT_TRUE(Eventually([&] {
    EXPECT_EQ(As("").Get("/healthz").status, 200);
    return broker_.process().err().find("the earlier certificate stays in use") != std::string::npos;
  }));
  for (const std::string name : {"/nodes/local.key", "/nodes/local.pem", "/ca.pem"})
    files_.Write("first" + name, files_.Read("second" + name));
  EXPECT_TRUE(Eventually([&] { return As("ops", "second").Get("/api/v1/whoami").status == 200; }));
}

}  // namespace
}  // namespace waybill::http_test
