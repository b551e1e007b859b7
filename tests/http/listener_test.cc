// What a broker's HTTP port accepts: limits, slow clients, other sites, accounts and TLS.
#include <sys/resource.h>

#include <deque>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "broker/gateways/http/limits.h"
#include "tests/http/fixture.h"

namespace waybill::http_test {
namespace {

constexpr const char* kHealth = "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n";
constexpr size_t kBodyLimit = size_t{1} << 20;

std::string Head(const std::string& method_and_target) {
  return method_and_target + " HTTP/1.1\r\nHost: localhost\r\n\r\n";
}

std::string SendHead(const std::string& headers) {
  return "POST /api/v1/send/Inbox HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n" +
         headers + "\r\n\r\n";
}

class ListenerTest : public HttpTest {
 protected:
  ListenerTest() : HttpTest("[broker]\nmax_message_size = \"1MiB\"\nhttp_hosts = [\"ops.example\"]") {}

  // Before the broker starts, which inherits it.
  static void SetUpTestSuite() {
    rlimit files{};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }

  std::string Waiting() const { return http_.Get("/api/v1/status").At("applications 0 messages"); }
  std::string Poll() const {
    return "GET /api/v1/results/" + http_.Post("/api/v1/send/Inbox", "1").At("id") +
           "?wait=5m HTTP/1.1\r\nHost: localhost\r\n\r\n";
  }
};

TEST_F(ListenerTest, ABodyPastTheLimitIsRefusedAlsoInChunks) {
  EXPECT_TRUE(IsError(http_.Post("/api/v1/send/Inbox", std::string(8 * kBodyLimit, 'x'), {"Expect:"}), 413,
                      "1048576"));
  EXPECT_TRUE(
      IsError(RawConnection(broker_, SendHead("Content-Length: 1048577")).ReadResponse(), 413, "1048576"));
  RawConnection chunked(broker_, SendHead("Transfer-Encoding: chunked"));
  for (int i = 0; i < 17; ++i) chunked.Send("10000\r\n" + std::string(0x10000, 'x') + "\r\n");
  EXPECT_TRUE(IsError(chunked.ReadResponse(), 413, "1048576"));
  EXPECT_EQ(http_.Post("/api/v1/send/Inbox", std::string(kBodyLimit, 'x')).status, 202);
  EXPECT_EQ(Waiting(), "1");
}

TEST_F(ListenerTest, LargeBodiesShareABudgetThatSmallOnesDoNotNeed) {
  std::deque<RawConnection> uploads;
  for (size_t i = 0; i < http::kMaxFullBodies; ++i)
    uploads.emplace_back(broker_, SendHead("Content-Length: 1048576") + std::string(kBodyLimit - 1, 'x'));
  const std::string large(2 * http::kSmallBodyBytes, 'x');
  // A probe may crowd an upload out, so a new one takes its place.
  EXPECT_TRUE(Eventually([&] {
    if (http_.Post("/api/v1/send/Inbox", large).status == 429) return true;
    uploads.emplace_back(broker_, SendHead("Content-Length: 1048576") + std::string(kBodyLimit - 1, 'x'));
    return false;
  }));
  EXPECT_EQ(http_.Post("/api/v1/send/Inbox", "1").status, 202);
  uploads.clear();
  EXPECT_TRUE(Eventually([&] { return http_.Post("/api/v1/send/Inbox", large).status == 202; }));
}

TEST_F(ListenerTest, AMalformedOrOversizedHeadIsRefused) {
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
      {SendHead("Host: other"), 400, "twice"},
      {"GET /healthz HTTP/1.1\r\n\r\n", 400, "no Host"},
      {"GET http://localhost/healthz HTTP/1.1\r\n\r\n", 400, "no Host"},
      {"GET /healthz HTTP/1.1\r\nHost: a b\r\n\r\n", 400, "HOST:PORT"},
      {"GET /healthz HTTP/1.1\r\nHost: me@localhost\r\n\r\n", 400, "HOST:PORT"},
      {SendHead("Content-Length : 1"), 400, "not valid HTTP"},
      {SendHead("Transfer-Encoding: gzip, chunked"), 501, "chunked"},
      {"POST /api/v1/send/A HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n", 400, "HTTP/1.0"},
      {Head("GET /" + endless), 414, "32768 bytes"},
      {Head("GET healthz"), 400, "neither a path"},
      {Head("GET /healthz#part"), 400, "neither a path"},
      {Head("GET ftp://localhost/healthz"), 400, "neither a path"},
      {Head("GET http://me@localhost/healthz"), 400, "without a user"},
      {Head("GET *"), 400, "OPTIONS"},
      {Head("BREW /healthz"), 501, "BREW"},
      {Head("CONNECT localhost:1"), 501, "CONNECT"},
      {"hello\r\n\r\n", 400, "not valid HTTP"}};
  for (const auto& [head, status, cause] : heads) {
    RawConnection connection(broker_, head);
    EXPECT_TRUE(IsError(connection.ReadResponse(), status, cause));
    EXPECT_EQ(connection.ReadResponse().status, 0);
  }
}

TEST_F(ListenerTest, OneConnectionCarriesChunkedContinuedAndPipelinedRequests) {
  RawConnection connection(broker_, SendHead("Transfer-Encoding: chunked\r\nExpect: 100-continue"));
  EXPECT_EQ(connection.ReadResponse().status, 100);
  connection.Send("1\r\na\r\n1\r\nb\r\n0\r\nwaybill-as: Trailer\r\n\r\n" + std::string(kHealth) +
                  SendHead("Content-Length: 1") + "c");
  EXPECT_EQ(connection.ReadResponse().status, 202);
  const std::string first = http_.Admin(R"({"peek": {"application": "Inbox"}})").At("messages 0");
  EXPECT_EQ(JsonAt(first, "payload_text"), "ab");
  EXPECT_EQ(JsonAt(first, "source"), "http");
  EXPECT_EQ(connection.ReadResponse().At("status"), "ok");
  EXPECT_EQ(connection.ReadResponse().status, 202);
  connection.Send(kHealth);
  connection.StopSending();
  EXPECT_EQ(connection.ReadResponse().status, 200);
  EXPECT_EQ(connection.ReadResponse().status, 0);
}

TEST_F(ListenerTest, AnAbsoluteTargetIsServedAndItsHostCounts) {
  RawConnection connection(broker_,
                           "GET HTTP://ops.example:1/api/v1/status?node=local HTTP/1.1\r\n"
                           "Host: other.example\r\n\r\n");
  EXPECT_EQ(connection.ReadResponse().At("node"), "local");
  connection.Send(Head("GET http://[::1]?a=b"));
  EXPECT_EQ(connection.ReadResponse().body, http_.Get("/").body);
  connection.Send(Head("GET http://10.0.0.1.other.example/api/v1/status"));
  EXPECT_TRUE(IsError(connection.ReadResponse(), 403, "other.example"));
}

TEST_F(ListenerTest, Http10NeedsNoHostAndGetsNoContinue) {
  RawConnection connection(broker_,
                           "POST /api/v1/send/Inbox HTTP/1.0\r\nContent-Type: application/json\r\n"
                           "Expect: 100-continue\r\nContent-Length: 1\r\n\r\n1");
  EXPECT_THAT(connection.ReadToEnd(), AllOf(StartsWith("HTTP/1.1 202"), HasSubstr("Connection: close")));
}

TEST_F(ListenerTest, HeadGetsNoBodyAndAllowListsTheMethods) {
  for (const char* rest : {"Host: localhost\r\nConnection: close\r\n\r\n", "\r\n"}) {
    EXPECT_THAT(RawConnection(broker_, std::string("HEAD /api/v1/status HTTP/1.1\r\n") + rest).ReadToEnd(),
                AllOf(::testing::ContainsRegex("Content-Length: [1-9]"), ::testing::EndsWith("\r\n\r\n")));
  }
  EXPECT_EQ(http_.Post("/api/v1/status", "").headers.at("allow"), "GET, HEAD");
  EXPECT_EQ(RawConnection(broker_, Head("OPTIONS *")).ReadResponse().status, 200);
}

TEST_F(ListenerTest, PipelinedRequestsAreAnsweredAfterTheClientStopsSending) {
  const std::string send = SendHead("Content-Length: 1") + "1";
  RawConnection connection(broker_, send + send + send);
  connection.StopSending();
  for (const int status : {202, 202, 202, 0}) EXPECT_EQ(connection.ReadResponse().status, status);
}

TEST_F(ListenerTest, ThePortAcceptsAgainAfterTheDescriptorsRanOut) {
  ASSERT_EQ(http_.Get("/api/v1/status").status, 200);
  rlimit before{};
  ASSERT_EQ(prlimit(broker_.process().pid(), RLIMIT_NOFILE, nullptr, &before), 0);
  // Every descriptor that it has is above this limit, so closing some makes no room.
  const rlimit none{.rlim_cur = 1, .rlim_max = before.rlim_max};
  RawConnection idle(broker_, kHealth);
  ASSERT_EQ(idle.ReadResponse().status, 200);
  ASSERT_EQ(prlimit(broker_.process().pid(), RLIMIT_NOFILE, &none, nullptr), 0);
  RawConnection waiting(broker_, kHealth);
  EXPECT_EQ(idle.ReadToEnd(), "");
  ASSERT_EQ(prlimit(broker_.process().pid(), RLIMIT_NOFILE, &before, nullptr), 0);
  EXPECT_EQ(waiting.ReadResponse().status, 200);
}

TEST(DescriptorsTest, HttpClientsLeaveMostOfThemToTheRestOfTheBroker) {
  const test_support::ScratchFolder folder;
  const test_support::LoopbackPort port;
  const test_support::LoopbackPort http_port;
  const test_support::ProcessOptions options{.directory = folder.path(),
                                             .environment = {{"WAYBILL_BROKER", port.address()}}};
  const std::string waybill = test_support::ProgramPath("waybill");
  const test_support::Process broker({"/usr/bin/prlimit", "--nofile=200:200", waybill, "broker", "--listen",
                                      port.address(), "--http", http_port.address()},
                                     options);
  broker.AwaitLine("listening on ");
  std::deque<RawConnection> clients;
  while (clients.size() < 300)
    ASSERT_EQ(clients.emplace_back(http_port.address(), kHealth).ReadResponse().status, 200);
  const std::filesystem::directory_iterator open("/proc/" + std::to_string(broker.pid()) + "/fd");
  EXPECT_LT(std::distance(open, {}), 150);
  EXPECT_EQ(test_support::RunToEnd({waybill, "send", "Inbox", "1"}, "", options).exit_code, 0);
}

TEST_F(ListenerTest, SlowClientsMakeRoomAndTimeOut) {
  std::deque<RawConnection> slow;
  for (size_t i = 0; i < http::MaxConnections() + 10; ++i) slow.emplace_back(broker_, "GET /healthz HT");
  RawConnection half_sent(broker_, SendHead("Content-Length: 2") + "1");
  EXPECT_EQ(http_.Post("/api/v1/send/Inbox", "1").status, 202);
  EXPECT_TRUE(IsError(half_sent.ReadResponse(), 408, "behind"));
  EXPECT_EQ(Waiting(), "1");
}

TEST_F(ListenerTest, LongPollsHoldNoThreadAndLeaveRoom) {
  const std::string poll = Poll();
  const std::string probe = "/api/v1/results/local.0123456789abcdef.1";
  std::deque<RawConnection> polls;
  // A probe may take a poll's place, so there is one more with each.
  while (polls.size() < http::MaxWaitingRequests()) polls.emplace_back(broker_, poll);
  EXPECT_TRUE(Eventually([&] {
    polls.emplace_back(broker_, poll);
    return http_.Get(probe).status == 429;
  }));
  const std::filesystem::directory_iterator threads("/proc/" + std::to_string(broker_.process().pid()) +
                                                    "/task");
  EXPECT_LT(std::distance(threads, {}), 200);
  EXPECT_EQ(http_.Post("/api/v1/send/Inbox", "2").status, 202);

  polls.erase(polls.begin() + 1, polls.end());
  EXPECT_TRUE(Eventually([&] { return http_.Get(probe).status == 404; }));
  EXPECT_EQ(broker_.Stop(), 0);
  EXPECT_EQ(polls.front().ReadResponse().status, 202);
}

TEST_F(ListenerTest, APageOnAnotherSiteCannotDriveTheApi) {
  const auto send = [&](const Strings& headers) { return http_.Post("/api/v1/send/Inbox", "1", headers); };
  EXPECT_TRUE(IsError(send({"Host: rebound.example", "Origin: http://rebound.example"}), 403, "http_hosts"));
  EXPECT_TRUE(IsError(http_.Get("/api/v1/status", {"Host: 127.0.0.1.rebound.example"}), 403, "http_hosts"));
  for (const std::string origin :
       {"https://other.example", "null", "http://127.0.0.1", "http://127.0.0.1:1", "http://ops.example:81"})
    EXPECT_TRUE(IsError(send({"Origin: " + origin}), 403, origin));
  EXPECT_TRUE(IsError(http_.Post("/api/v1/retry", "", {"Origin: null"}), 403, "Origin"));
  for (const std::string type :
       {"", " Text/Plain; x=application/json", " multipart/form-data", " application/x-www-form-urlencoded"})
    EXPECT_TRUE(IsError(send({"Content-Type:" + type}), 415, "Content-Type"));
  EXPECT_TRUE(
      IsError(http_.Post("/api/v1/admin", "{}", {"Content-Type: text/xml"}), 415, "application/json"));
  EXPECT_EQ(Waiting(), "(absent)");

  EXPECT_EQ(send({"Origin: " + http_.url, "Content-Type: Application/JSON; charset=utf-8"}).status, 202);
  EXPECT_EQ(send({"Host: OPS.example:8080", "Origin: https://ops.example:8080"}).status, 202);
  EXPECT_EQ(send({"Host: [::1]:1"}).status, 202);
  broker_.Reload("[broker]\nhttp_hosts = [\"new.example\"]");
  EXPECT_TRUE(Eventually([&] { return send({"Host: new.example"}).status == 202; }));
}

#ifdef WAYBILL_SQL
TEST(HealthTest, ABrokerWithoutItsStoreAnswers503) {
  const test_support::LoopbackPort no_database;
  BrokerProcess broker("[broker]\nstorage = \"postgresql://waybill@" + no_database.address() + "/hub\"");
  const HttpClient http{.url = "http://" + broker.http_address()};
  EXPECT_TRUE(IsError(http.Get("/healthz"), 503, "store"));
  EXPECT_TRUE(IsError(http.Post("/api/v1/send/Inbox", "1"), 503, "store"));
  EXPECT_EQ(broker.Stop(), 0);
}

// A standby is in this same state: its store is not open yet.
TEST(HealthTest, ABrokerThatWaitsForItsDatabaseGivesMetricsToReaders) {
  const test_support::LoopbackPort no_database;
  const test_support::ScratchFolder tokens;
  std::string config = "[broker]\nstorage = 'postgresql://waybill@" + no_database.address() + "/hub'\n";
  for (const std::string role : {"reader", "application"}) {
    tokens.Write(role, role + "-0123456789abcdef");
    absl::StrAppend(&config, "[[account]]\nname = '", role, "'\nrole = '", role, "'\ntoken_file = '",
                    tokens.PathOf(role), "'\n");
  }
  const BrokerProcess broker(config);
  const HttpClient http{.url = "http://" + broker.http_address()};
  const Response metrics = http.Get("/metrics", {"Authorization: Bearer reader-0123456789abcdef"});
  EXPECT_EQ(metrics.status, 200);
  EXPECT_THAT(metrics.body, HasSubstr("\nwaybill_active{node=\"local\"} 0\n"));
  EXPECT_TRUE(IsError(http.Get("/metrics"), 401, "token"));
  EXPECT_TRUE(
      IsError(http.Get("/metrics", {"Authorization: Bearer application-0123456789abcdef"}), 403, "reader"));
}
#endif

class TlsTest : public ::testing::Test {
 protected:
  std::string Issue(const std::string& folder) const {
    return test_support::RunCli({"certs", files_.PathOf(folder), "--node", "local", "--admin", "ops",
                                 "--reader", "watch", "--application", "Shop"})
        .out;
  }
  HttpClient As(const std::string& account, const std::string& folder = "first") const {
    return {.url = "https://" + broker_.http_address(),
            .authority = files_.PathOf(folder + "/ca.pem"),
            .identity = account.empty() ? "" : files_.PathOf(folder + "/accounts/" + account)};
  }
  Strings TokenOf(const std::string& account) const {
    return {"Authorization: Bearer " +
            test_support::Lines(files_.Read("first/accounts/" + account + ".token") + "\n")[0]};
  }

  const test_support::ScratchFolder files_;
  BrokerProcess broker_{Issue("first")};
};

TEST_F(TlsTest, ATokenOrACertificateProvesTheAccountAndItsRoleHolds) {
  const HttpClient nobody = As("");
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
  EXPECT_EQ(HttpClient{.url = "http://" + broker_.http_address()}.Get("/healthz").status, 0);
}

TEST_F(TlsTest, FollowsChangedFilesAndKeepsTheLastGoodOnes) {
  Issue("second");
  HttpClient stranger = As("ops", "second");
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
