// What operators see of sensitive fields, and the API across nodes.
#include <csignal>
#include <deque>

#include "broker/gateways/http/worker_pool.h"
#include "tests/http/fixture.h"

namespace waybill::http_test {
namespace {

class MaskingTest : public HttpTest {
 protected:
  // Each secret holds 4242.
  static constexpr const char* kSlip = R"({"account": "a", "answers": {"pet4242": "4242"},
      "card": {"holder": "one", "card_number": "4242", "pin": 4242}, "spares": [{"holder": "two", "pin": 4242}],
      "by_holder": {"three": {"cardNumber": "4242"}},
      "attachment": {"@type": "type.googleapis.com/google.protobuf.Any", "value":
          {"@type": "type.googleapis.com/bank.Card", "holder": "four", "card_number": "4242"}}})";

  static void ExpectMasked(const std::string& slip) {
    EXPECT_THAT(slip, Not(HasSubstr("4242")));
    EXPECT_EQ(JsonAt(slip, "card"), R"({"holder":"one","card_number":"***","pin":"***"})");
    EXPECT_EQ(JsonAt(slip, "spares 0 holder"), "two");
    EXPECT_EQ(JsonAt(slip, "by_holder three card_number"), "***");
    EXPECT_EQ(JsonAt(slip, "attachment value holder"), "four");
    EXPECT_EQ(JsonAt(slip, "answers"), "***");
  }
};

TEST_F(MaskingTest, AWaitingPayloadIsMaskedAtAnyDepthButNotForItsReceiver) {
  RunBankOnce();
  ASSERT_EQ(Call("Teller/File", kSlip).status, 202);
  const Response peeked = http_.Admin(R"({"peek": {"application": "Bank"}})");
  ExpectMasked(peeked.At("messages 0 payload"));
  EXPECT_THAT(peeked.body, Not(HasSubstr("payload_")));
  ExpectMasked(JsonAt(broker_.Cli({"queue", "peek", "Bank", "--json"}).out, "payload"));
  EXPECT_THAT(broker_.Cli({"queue", "peek", "Bank"}).out, HasSubstr(R"({"account":"a")"));
  EXPECT_EQ(JsonAt(broker_.Cli({"receive", "Bank", "--count", "1"}).out, "card pin"), "4242");
}

TEST_F(MaskingTest, ASagasDataAndUndosAreMasked) {
  const Bank bank(broker_);
  ASSERT_EQ(Call("Loans/Open", kSlip, {"waybill-wait: result"}).status, 200);
  for (const std::string& entry : {http_.Admin(R"({"list_states": {"application": "Bank"}})").At("states 0"),
                                   broker_.Cli({"state", "list", "Bank", "--json"}).out}) {
    EXPECT_EQ(JsonAt(entry, "phase"), "OPENED");
    ExpectMasked(JsonAt(entry, "data"));
    ExpectMasked(JsonAt(entry, "state data"));
    EXPECT_EQ(JsonAt(entry, "state undos 0 payload"), "***");
  }
  ExpectMasked(JsonAt(broker_.Cli({"state", "show", "Bank", "a"}).out, "data"));
}

TEST_F(MaskingTest, BytesThatDoNotDecodeAreHidden) {
  RunBankOnce();
  const std::string other = broker_.folder().Write("other.proto", R"(
      syntax = "proto3";
      package bank;
      service Teller { rpc File(Slip) returns (Slip); }
      message Slip { string card = 4; })");
  for (const std::string application : {"Bank", "NeverRan"}) {
    broker_.Cli(
        {"call", application, "bank.Teller/File", R"({"card": "~secret"})", "--proto", other, "--no-wait"});
    const Response peeked = http_.Admin(R"({"peek": {"application": ")" + application + "\"}}");
    EXPECT_EQ(peeked.At("messages 0 payload_hidden_bytes"), "9");
    EXPECT_THAT(peeked.body, Not(HasSubstr("secret")));
    EXPECT_THAT(broker_.Cli({"queue", "peek", application}).out, HasSubstr("(9 hidden bytes)"));
  }
}

TEST_F(MaskingTest, AReplyIsMaskedForAnOperatorButNotForItsCaller) {
  const Bank bank(broker_);
  const Response own = Call("Teller/EchoLater", kSlip, {"waybill-as: Shop"});
  EXPECT_EQ(own.At("reply card pin"), "4242");
  const std::string result = "/api/v1/results/" + own.At("id");
  EXPECT_EQ(http_.Get(result, {"waybill-as: Shop"}).body, own.body);
  ExpectMasked(http_.Get(result).At("reply"));
}

TEST_F(MaskingTest, AReplyIsHiddenFromAnOperatorOnceItsCallHasLeftTheHistory) {
  BrokerProcess forgetful("[broker]\nkeep_history = \"0s\"");
  const HttpClient http{.url = "http://" + forgetful.http_address()};
  const Bank bank(forgetful);
  const std::string id = http.Post("/api/v1/call/Bank/bank.Teller/EchoLater",
                                   R"({"card": {"card_number": "4242"}})", {"waybill-as: Shop"})
                             .At("id");
  ASSERT_TRUE(Eventually([&] { return http.Get("/api/v1/trace/" + id).status == 404; }));
  EXPECT_EQ(http.Get("/api/v1/results/" + id).body,
            R"({"id":")" + id + R"(","reply_hidden_bytes":8})" + "\n");
  EXPECT_THAT(http.Get("/api/v1/results/" + id, {"waybill-as: Shop"}).At("reply_text"), HasSubstr("4242"));
}

TEST_F(MaskingTest, TheRequestInsideAFaultIsMaskedWhole) {
  const Bank bank(broker_);
  ASSERT_EQ(http_.Admin(R"({"add_application": {"name": "Bank", "faults": "Bank"}})").status, 200);
  const std::string id = Call("Teller/File", R"({"refusal": "no", "card": {"pin": 4242}})").At("id");
  std::string fault;
  ASSERT_TRUE(Eventually([&] {
    const Response dead = http_.Admin(R"({"list_dead": {}})");
    fault = dead.At(dead.At("messages 0 id") == id ? "messages 1 payload" : "messages 0 payload");
    return fault != "(absent)";
  }));
  EXPECT_EQ(JsonAt(fault, "id"), id);
  EXPECT_EQ(JsonAt(fault, "letter message payload"), "***");
}

// Bank's home is the node "local", and requests go to the node "edge".
class TwoNodesTest : public MaskingTest {
 protected:
  TwoNodesTest() {
    http_.Admin(R"({"add_node": {"name": "edge", "links": ["local"]}})");
    RunBankOnce();
    EXPECT_TRUE(Eventually([&] { return edge_.Get("/api/v1/services").At("applications") != "[]"; }));
  }

  std::string PostSlip() const {
    return edge_
        .Post("/api/v1/call/Bank/bank.Teller/EchoLater", kSlip,
              {"waybill-as: Shop", "waybill-wait: accepted"})
        .At("id");
  }
  bool Becomes(const std::string& id, const std::string& state) const {
    return Eventually([&] { return edge_.Get("/api/v1/trace/" + id).At("state") == state; });
  }

  BrokerProcess edge_broker_{R"(
      broker.node = "edge"
      broker.heartbeat_timeout = "1m"
      application = [{name = "Bank", nodes = ["local"]}]
      task = [{name = "Filing", address = "Bank", method = "bank.Teller/File"}]
      [[node]]
      name = "local"
      links = ["edge"]
      address = ")" + broker_.address() +
                             "\""};
  const HttpClient edge_{.url = "http://" + edge_broker_.http_address()};
};

TEST_F(TwoNodesTest, TraceAndAdminReachTheOtherNode) {
  const std::string id = PostSlip();
  ASSERT_TRUE(Becomes(id, "no_instance"));
  const Response trace = edge_.Get("/api/v1/trace/" + id);
  EXPECT_EQ(trace.At("node"), "local");
  EXPECT_EQ(trace.At("trail 0 node"), "edge");
  EXPECT_EQ(edge_.Get("/api/v1/status?node=local").At("applications 0 messages"), "1");
  ExpectMasked(edge_.Admin(R"({"peek": {"application": "Bank"}, "node": "local"})").At("messages 0 payload"));

  ASSERT_EQ(broker_.Stop(), 0);
  ASSERT_TRUE(Eventually([&] { return edge_.Get("/api/v1/status").At("links 0 up") == "false"; }));
  EXPECT_EQ(edge_.Get("/api/v1/trace/" + id).At("unreachable 0 node"), "local");
  EXPECT_TRUE(IsError(edge_.Get("/api/v1/status?node=local"), 503, "local"));
}

TEST_F(TwoNodesTest, ASilentNodeDelaysOnlyTheRequestsThatAskIt) {
  broker_.process().Signal(SIGSTOP);
  std::deque<RawConnection> stuck;
  while (stuck.size() < 2 * http::WorkerPool::kMaxThreads)
    stuck.emplace_back(edge_broker_, "GET /api/v1/status?node=local HTTP/1.0\r\n\r\n");
  EXPECT_TRUE(IsError(stuck.back().ReadResponse(), 429, "wait to ask local"));

  EXPECT_EQ(edge_.Get("/api/v1/status").At("links 0 up"), "true");
  EXPECT_EQ(edge_.Get("/metrics").status, 200);
  EXPECT_THAT(PostSlip(), StartsWith("edge."));
  broker_.process().Signal(SIGCONT);
  EXPECT_EQ(stuck.front().ReadResponse().At("node"), "local");
}

TEST_F(TwoNodesTest, ACallAndItsResultKeepTheirSecretsOnTheirWay) {
  ASSERT_EQ(broker_.Stop(), 0);
  const std::string id = PostSlip();
  ExpectMasked(edge_.Admin(R"({"peek": {"application": "Bank@local/keyed"}})").At("messages 0 payload"));
  broker_.Start();
  ASSERT_TRUE(Becomes(id, "no_instance"));

  ASSERT_EQ(edge_broker_.Stop(), 0);
  const Bank bank(broker_);
  Response homeward;
  ASSERT_TRUE(Eventually([&] {
    homeward = http_.Admin(R"({"peek": {"application": "results/edge"}})");
    return homeward.At("messages 0") != "(absent)";
  }));
  EXPECT_NE(homeward.At("messages 0 payload_hidden_bytes"), "(absent)");

  edge_broker_.Start();
  ExpectMasked(edge_.Get("/api/v1/results/" + id).At("reply"));
  broker_.Kill();
  EXPECT_EQ(edge_.Get("/api/v1/results/" + id, {"waybill-as: Shop"}).At("reply card pin"), "4242");
}

TEST_F(TwoNodesTest, RetryFindsTasksWhereTheyHaveGone) {
  const Bank bank(broker_);
  const std::string id =
      edge_.Post("/api/v1/enqueue", R"({"Data": {"MessageType": "Filing", "Data": {"refusal": "no"}}})")
          .headers.at("waybill-id");
  for (const std::string queue : {"Filing", "Bank", "Bank@local"}) {
    ASSERT_TRUE(Becomes(id, "dead"));
    EXPECT_EQ(edge_.Post("/api/v1/retry/" + queue, "").At("retried"), "1") << queue;
  }
  bank.AwaitCalls(4);
}

}  // namespace
}  // namespace waybill::http_test
