// Calls, results and the admin API.
#include "tests/http/fixture.h"

namespace waybill::http_test {
namespace {

using ApiTest = HttpTest;

TEST_F(ApiTest, ADirectCallAnswersWithTheReplyOrTheHandlersError) {
  const Bank bank(broker_);
  const Response response = Call("Teller/Echo", R"({"account": "a", "cents": 9007199254740993})");
  EXPECT_EQ(response.status, 200);
  EXPECT_EQ(response.At("reply cents"), "9007199254740993");
  EXPECT_EQ(response.headers.at("waybill-id"), response.At("id"));
  EXPECT_THAT(bank.AwaitCalls(1), ElementsAre("9007199254740993 from http key a headers "));

  const Response refused = Call("Teller/Echo", R"({"refusal": "no \"funds\"\r\nX: <b>"})");
  EXPECT_TRUE(IsError(refused, 400, "no \"funds\"\r\nX: <b>"));
  EXPECT_EQ(refused.At("error code"), "FAILED_PRECONDITION");
  EXPECT_EQ(refused.At("error progress"), "ran");
  EXPECT_EQ(http_.Post("/api/v1/call/Bank%40local/waybill.Instance%2FPing", "").At("reply application"),
            "Bank");
}

TEST_F(ApiTest, HeadersSetTheOptionsAndPassTheTraceContextOn) {
  const Bank bank(broker_);
  const std::string parent = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01";
  Call(
      "Teller/Echo", "{}",
      {"Waybill-Key: k", "waybill-as: Shop", "traceparent: " + parent, "tracestate: a=1", "tracestate: b=2"});
  Call("Teller/Echo", "{}", {"traceparent: nonsense", "tracestate: a=1", "Cookie: c"});
  EXPECT_THAT(bank.AwaitCalls(2),
              ElementsAre("0 from Shop key k headers traceparent:" + parent + " tracestate:a=1,b=2",
                          "0 from http key  headers "));

  const Strings once{"waybill-idempotency-key: 7"};
  const std::string first = Call("Teller/EchoLater", R"({"cents": 7})", once).body;
  EXPECT_EQ(JsonAt(first, "reply cents"), "7");
  EXPECT_EQ(Call("Teller/EchoLater", R"({"cents": 7})", once).body, first);
  EXPECT_TRUE(IsError(Call("Teller/EchoLater", R"({"cents": 8})", once), 409, "idempotency"));
  EXPECT_EQ(Traced(Call("Teller/File", "{}", {"waybill-delay: 1h"}).At("id"), "state"), "delayed");
}

TEST_F(ApiTest, AnInvalidTraceParentIsNotPassedOn) {
  const Bank bank(broker_);
  const std::string trace(32, 'a');
  const std::string span(16, 'b');
  const std::string rest = "-" + trace + "-" + span + "-01";
  const Strings invalid{"ff" + rest,
                        "00" + rest + "-more",
                        "01" + rest + "x",
                        "00-" + std::string(32, '0') + "-" + span + "-01",
                        "00-" + trace + "-" + std::string(16, '0') + "-01",
                        "00-" + std::string(32, 'A') + "-" + span + "-01"};
  for (const std::string& parent : invalid) Call("Teller/Echo", "{}", {"traceparent: " + parent});
  EXPECT_THAT(bank.AwaitCalls(invalid.size()), ::testing::Each("0 from http key  headers "));
  Call("Teller/Echo", "{}", {"traceparent: 01" + rest + "-more"});
  EXPECT_THAT(bank.AwaitCalls(invalid.size() + 1).back(), HasSubstr(trace));
}

TEST_F(ApiTest, EveryFormOfTheIdempotencyKeyMeansTheSame) {
  const auto send = [&](const Strings& headers) { return http_.Post("/api/v1/send/Inbox", "1", headers); };
  const std::string id = send({R"(waybill-idempotency-key: a"b)"}).At("id");
  for (const std::string header : {R"(Idempotency-Key: a"b)", R"(idempotency-key: "a\"b")",
                                   R"(Idempotency-Key: "a\"b";v=1)", R"(X-Idempotency-Key: a"b)"})
    EXPECT_EQ(send({header}).At("id"), id) << header;
  for (const std::string value : {R"("")", R"("a)", R"("a"b)", R"("a\n")", R"("a\)"})
    EXPECT_TRUE(IsError(send({"Idempotency-Key: " + value}), 400, "badly quoted")) << value;
  EXPECT_TRUE(IsError(send({"Idempotency-Key: a", "Idempotency-Key: b"}), 400, "two idempotency keys"));
  EXPECT_TRUE(IsError(send({"Idempotency-Key: a", "waybill-idempotency-key: b"}), 400, "two idempotency"));
  EXPECT_EQ(http_.Get("/api/v1/status").At("applications 0 messages"), "1");
}

TEST_F(ApiTest, AnIdempotencyKeyHoldsForDirectMethodsEventsAndTasks) {
  const Bank bank(broker_);
  const Strings once{"Idempotency-Key: 7"};
  for (int i = 0; i < 2; ++i) EXPECT_EQ(Call("Teller/Echo", R"({"cents": 7})", once).At("reply cents"), "7");
  EXPECT_EQ(bank.AwaitCalls(1).size(), 1);
  EXPECT_TRUE(IsError(Call("Teller/Echo", "{}", {once[0], "waybill-delivery: direct"}), 400, "direct"));

  http_.Admin(R"({"subscribe": {"application": "Audit", "pattern": "news"}})");
  const auto id_of = [&](const std::string& path, const std::string& body) {
    return http_.Post("/api/v1/" + path, body, once).headers.at("waybill-id");
  };
  EXPECT_EQ(id_of("publish/news", "1"), id_of("publish/news", "1"));
  const std::string task = R"({"Data": {"MessageType": "Audit", "Data": "x"}})";
  EXPECT_EQ(id_of("enqueue", task), id_of("enqueue", task));
}

TEST_F(ApiTest, ARawPayloadKeepsItsContentType) {
  http_.Admin(R"({"subscribe": {"application": "Inbox", "pattern": "news"}})");
  http_.Post("/api/v1/send/Inbox", "1", {"Content-Type: application/json; charset=utf-8"});
  http_.Post("/api/v1/publish/news", "<a/>", {"Content-Type: text/xml"});
  http_.Post("/api/v1/enqueue", R"({"Data": {"MessageType": "Inbox", "Data": {"a": 1}}})");
  http_.Post("/api/v1/enqueue", R"({"Data": {"MessageType": "Inbox", "Data": "text"}})");
  const Response queue = http_.Admin(R"({"peek": {"application": "Inbox"}})");
  EXPECT_EQ(queue.At("messages 0 headers"),
            R"([{"name":"content-type","value":"application/json; charset=utf-8"}])");
  EXPECT_EQ(queue.At("messages 1 headers 0 value"), "text/xml");
  EXPECT_EQ(queue.At("messages 2 headers 0 value"), "application/json");
  EXPECT_EQ(queue.At("messages 3 payload_text"), "text");
  EXPECT_EQ(queue.At("messages 3 headers 0"), "(absent)");
}

TEST_F(ApiTest, CancelRemovesAMessage) {
  const std::string id = http_.Post("/api/v1/send/Inbox", "1").At("id");
  EXPECT_TRUE(IsError(http_.Post("/api/v1/cancel/" + id + "?application=", ""), 400, "empty"));
  EXPECT_TRUE(IsError(http_.Post("/api/v1/cancel/" + id + "?queue=Inbox", ""), 400, "application"));
  EXPECT_EQ(http_.Post("/api/v1/cancel/" + id, "").At("cancelled"), "1");
  EXPECT_EQ(Traced(id, "state"), "cancelled");
}

TEST_F(ApiTest, CancelWithAnApplicationRemovesOnlyThatCopy) {
  for (const std::string name : {"Audit", "Billing"})
    http_.Admin(R"({"subscribe": {"pattern": "news", "application": ")" + name + "\"}}");
  const std::string id = http_.Post("/api/v1/publish/news", "1").At("id");
  EXPECT_EQ(http_.Post("/api/v1/cancel/" + id + "?application=Billing", "").At("cancelled"), "1");
  const Response status = http_.Get("/api/v1/status");
  EXPECT_EQ(status.At("applications 0 messages"), "1");
  EXPECT_EQ(status.At("applications 1 messages"), "0");
}

TEST_F(ApiTest, AnUnseenFailureIsRetriedOnlyByItsReason) {
  const Bank bank(broker_);
  const std::string id =
      Call("Teller/EchoLater", R"({"refusal": "no"})", {"waybill-wait: accepted"}).At("id");
  ASSERT_TRUE(Eventually([&] { return http_.Get("/api/v1/status").At("applications 0 unseen") == "1"; }));
  EXPECT_EQ(http_.Admin(R"({"list_dead": {"reason": "unseen"}})").At("messages 0 id"), id);
  EXPECT_EQ(http_.Admin(R"({"list_dead": {"reason": "failed"}})").At("messages"), "[]");
  EXPECT_TRUE(IsError(http_.Post("/api/v1/retry?reason=unsen", ""), 400, "unseen"));
  EXPECT_EQ(http_.Post("/api/v1/retry", "").At("retried"), "0");
  EXPECT_EQ(http_.Post("/api/v1/retry/Bank?reason=unseen", "").At("retried"), "1");
  EXPECT_EQ(bank.AwaitCalls(2).size(), 2);
}

TEST_F(ApiTest, AQueuedCallOutlivesItsRequestAndTheBroker) {
  RunBankOnce();
  EXPECT_TRUE(IsError(Call("Teller/Echo", "{}"), 503, "Bank"));
  const Response left = Call("Teller/Echo", R"({"cents": 1})", {"waybill-wait: accepted"});
  const Response timed_out = Call("Teller/EchoLater", R"({"cents": 2})", {"waybill-timeout: 3s"});
  ASSERT_EQ(left.status, 202);
  ASSERT_EQ(timed_out.status, 202);
  EXPECT_EQ(http_.Get(left.headers.at("location") + "?wait=1s").status, 202);

  broker_.Kill();
  broker_.Start();
  RawConnection poll(broker_,
                     "GET " + left.headers.at("location") + "?wait=1m HTTP/1.1\r\nHost: localhost\r\n\r\n");
  const Bank bank(broker_);
  EXPECT_EQ(poll.ReadResponse().At("reply cents"), "1");
  EXPECT_EQ(http_.Get(timed_out.headers.at("location")).At("reply cents"), "2");
  EXPECT_TRUE(IsError(http_.Get("/api/v1/results/local.0123456789abcdef.1"), 404, "neither"));
}

TEST_F(ApiTest, RawMessagesAndEventsArriveUnchanged) {
  const Response sent =
      http_.Post("/api/v1/send/Inbox", "\xFF\xFE", {"Content-Type: application/octet-stream"});
  EXPECT_EQ(sent.status, 202);
  EXPECT_EQ(http_.Admin(R"({"peek": {"application": "Inbox"}})").At("messages 0 payload_base64"), "//4=");

  const test_support::Process receiver(
      {test_support::ProgramPath("waybill"), "receive", "Desk", "--reply", "thanks"},
      broker_.process_options());
  EXPECT_EQ(http_.Post("/api/v1/send/Desk", "1", {"waybill-wait: result"}).At("reply_text"), "thanks");

  const Bank bank(broker_);
  EXPECT_EQ(http_.Post("/api/v1/publish/news", "1").At("subscribers"), "0");
  EXPECT_EQ(http_.Post("/api/v1/publish/cards.new?type=bank.Card", R"({"holder": "h"})").At("subscribers"),
            "1");
  EXPECT_THAT(bank.AwaitCalls(1), ElementsAre("card of h"));
}

TEST_F(ApiTest, BadRequestsNameTheirCauseAndSendNothing) {
  RunBankOnce();
  std::string deep;
  for (int i = 0; i < 100'000; ++i) deep += R"({"card":)";
  std::string many = R"({"spares": [)";
  for (int i = 0; i < 1'000'000; ++i) many += "{},";
  const std::vector<std::pair<std::string, std::string>> bodies{
      {"{\n\"cents\": 1,}", "line 2"},
      {"{} {}", "expected end of input"},
      {deep, "nested more than 64 deep"},
      {many + "{}]}", "more than 1000000 values"},
      {R"({"card": {"holdr": ""}})", R"("holdr" in bank.Card; did you mean "holder")"},
      {R"({"cents": "many"})", "cents"},
      {R"({"cents": 1, "cents": 2})", "twice"},
      {"{\"account\": \"\xE9\"}", "UTF-8"},
      {"[]", "bank.Slip"},
      {"7", "bank.Slip"}};
  for (const auto& [body, cause] : bodies) EXPECT_TRUE(IsError(Call("Teller/File", body), 400, cause));
  EXPECT_TRUE(IsError(Call("Teller/File", "{}", {"waybill-at: soon"}), 400, "soon"));
  EXPECT_TRUE(IsError(Call("Teller/File", "{}", {"waybill-dely: 1s"}), 400, "did you mean"));
  EXPECT_TRUE(IsError(Call("Teller/File", "{}", {"waybill-timeout: 1h"}), 400, "5m"));
  EXPECT_TRUE(IsError(Call("Teller/File?delay=1s", "{}"), 400, "delay"));
  EXPECT_TRUE(IsError(Call("Teller/Fil", "{}"), 404, "did you mean \"File\""));
  EXPECT_TRUE(IsError(Call("Teller/Watch", R"({"nope": 1})"), 400, "nope"));
  EXPECT_TRUE(IsError(http_.Post("/api/v1/call/Bank", "{}"), 400, "ADDRESS/pkg.Service/Method"));
  EXPECT_TRUE(IsError(http_.Post("/api/v1/send/a%0D%0Ab", "{}"), 400, "a\\r\\nb"));
  EXPECT_TRUE(IsError(http_.Get("/api/v1/trace/%zz"), 400, "hex digits"));
  EXPECT_TRUE(IsError(http_.Get("/api/v1/admin"), 405, "POST"));
  EXPECT_TRUE(IsError(http_.Get("/api/v2/status"), 404, "openapi.json"));
  EXPECT_EQ(http_.Get("/api/v1/status").At("applications 0 accepted"), "0");
}

TEST_F(ApiTest, TheAdminApiPagesAndTakesIdsAsText) {
  const std::string first = http_.Post("/api/v1/send/Inbox", "1").At("id");
  const std::string second = http_.Post("/api/v1/send/Inbox", "2").At("id");
  const Response page = http_.Admin(R"({"peek": {"application": "Inbox", "limit": 1}})");
  EXPECT_EQ(page.At("messages 0 id"), first);
  EXPECT_EQ(page.At("messages 1"), "(absent)");
  EXPECT_EQ(http_.Admin(R"({"peek": {"application": "Inbox", "cursor": ")" + page.At("cursor") + "\"}}")
                .At("messages 0 id"),
            second);
  EXPECT_EQ(http_.Admin(R"({"cancel": ")" + first + "\"}").At("affected"), "1");
  EXPECT_EQ(Traced(first, "reports 0 state"), "cancelled");
  EXPECT_EQ(http_.Admin(R"({"status": {}})").At("status applications 0 messages"), "1");

  EXPECT_TRUE(IsError(http_.Admin(R"({"peak": {}})"), 400, "did you mean \"peek\""));
  EXPECT_TRUE(IsError(http_.Admin(R"({"cancel": "7"})"), 400, "\"7\""));
  EXPECT_TRUE(IsError(http_.Admin("{}"), 400, "nothing"));
  EXPECT_TRUE(IsError(http_.Admin(R"({"backup": {}})"), 400, "waybill backup"));
}

TEST_F(ApiTest, DescribesServicesForFormsAndInOpenApi) {
  RunBankOnce();
  const std::string bank = http_.Get("/api/v1/services").At("applications 0");
  EXPECT_THAT(
      JsonAt(bank, "services"),
      AllOf(HasSubstr(R"("name":"bank.Teller","version":"","comment":"Keeps accounts.")"),
            HasSubstr(R"({"name":"Echo","comment":"Answers with what it was given.","request":"bank.Slip",)"
                      R"("response":"bank.Slip","delivery":"direct","one_way":false,"bulk":false,)")));
  EXPECT_EQ(
      JsonAt(bank, "types bank.Slip fields 5"),
      R"({"name":"by_holder","type":"message","type_name":"bank.Card","comment":"","map_key":"string"})");
  EXPECT_EQ(JsonAt(bank, "types bank.Card fields 2 sensitive"), "true");
  EXPECT_EQ(JsonAt(bank, "enums bank.Slip.Phase"), R"(["OPENED"])");

  const Response api = http_.Get("/api/v1/openapi.json");
  EXPECT_EQ(api.At("paths /api/v1/call/Bank@local/bank.Teller/Echo post requestBody content application/json "
                   "schema $ref"),
            "#/components/schemas/proto.bank.Slip");
  const std::string mark = R"("$ref":"#/)";
  for (size_t at = api.body.find(mark); at != std::string::npos; at = api.body.find(mark, at)) {
    at += mark.size();
    std::string path = api.body.substr(at, api.body.find('"', at) - at);
    std::ranges::replace(path, '/', ' ');
    ASSERT_NE(api.At(path), "(absent)") << path;
  }
}

TEST(CurlSampleTest, RunsToItsEnd) {
  const test_support::Finished run =
      test_support::RunToEnd({WAYBILL_SOURCE_DIR "/samples/curl/run.sh", test_support::ProgramPath("")});
  EXPECT_EQ(run.exit_code, 0) << run;
  EXPECT_THAT(run.out,
              AllOf(HasSubstr(R"("reply":{"valid":true})"), HasSubstr(R"("state":"no_instance")"),
                    HasSubstr(R"("reply":{"content":"W0ludm9pY2UgN10="})"), HasSubstr(R"("affected":"1")"),
                    HasSubstr(R"("subscribers":1)"), HasSubstr(R"("cancelled":1)"),
                    HasSubstr("SMS from http to +15550100: Shipped!")));
}

}  // namespace
}  // namespace waybill::http_test
