#include <algorithm>
#include <filesystem>

#include "tests/endpoints/fixture.h"

namespace waybill::endpoints {
namespace {

using enum absl::StatusCode;
using Report = admin::MessageReport;
using story::Fails;
using story::FailsHaving;
using story::IsOk;
using story::IsRefused;
using story::Must;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ContainsRegex;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::IsSupersetOf;
using ::testing::Not;
using ::testing::Pair;

const CallOptions kQueued{.delivery = Delivery::kPersistent};

class WebhookTest : public EndpointTest {
 protected:
  void Serve(std::vector<std::string> flags = {}, const std::vector<std::string>& arguments = {}) {
    hook_.Start(arguments);
    flags.insert(flags.end(), {"--endpoint", url_});
    AddApplication(flags);
    AwaitInstances(1);
  }

  MessageId Send(const std::string& script, const CallOptions& options = {}) const {
    return Must(client_.Send("Mail", script, options));
  }

  Server hook_{"webhook.py"};
  const std::string url_ = hook_.UrlWith("http") + "/hook?token=hush";
};

TEST_F(WebhookTest, AWebhookThatFailsHangsAndRecoversGetsEveryMessage) {
  Serve({"--endpoint-timeout", "500ms", "--attempts", "unlimited"});
  std::vector<std::string> scripts{"500;503;429;ok", "hang;hang;ok", "drop;ok", "hang;502;drop;ok", "ok"};
  for (const std::string& script : scripts) Send(script, {.key = "one"});
  AwaitHandled(scripts.size());
  std::vector<std::string> bodies = hook_.FieldValues("body");
  EXPECT_GE(bodies.size(), 14);
  bodies.erase(std::unique(bodies.begin(), bodies.end()), bodies.end());
  EXPECT_EQ(bodies, scripts);

  hook_.Kill();
  std::vector<std::string> ids;
  ids.reserve(50);
  for (int i = 0; i < 50; ++i) ids.push_back(Send("500;ok").ToString());
  AwaitInstances(0);
  broker_.Kill();
  broker_.Start();
  hook_.Start();
  AwaitHandled(scripts.size() + ids.size());
  EXPECT_THAT(hook_.FieldValues("waybill-id"), IsSupersetOf(ids));
  EXPECT_EQ(Status().dead(), 0);
}

TEST_F(WebhookTest, WhileOneIsDownTheOthersTakeTheWorkAndNoAttemptIsUsed) {
  Server other("webhook.py");
  hook_.Start();
  other.Start();
  AddApplication({"--endpoint", url_, "--endpoint", other.UrlWith("http"), "--attempts", "1"});
  AwaitInstances(2);
  hook_.Kill();
  for (int i = 0; i < 30; ++i) Send("ok");
  AwaitHandled(30);
  EXPECT_EQ(other.requests().size(), 30);
  EXPECT_THAT(broker_.Cli({"status"}).out,
              AllOf(ContainsRegex("Mail +http[^ ]*hush +down"), ContainsRegex("Mail +http[0-9:/.]* +up")));

  other.Kill();
  EXPECT_THAT(client_.Request("Mail", "ok"), IsRefused(kUnavailable, "cannot reach the endpoint"));
  EXPECT_THAT(client_.Request("Mail", "ok"), IsRefused(kUnavailable, "no instance"));
  const MessageId id = Send("late");
  EXPECT_EQ(AwaitState(id, Report::NO_INSTANCE).attempts(), 0);
  hook_.Start();
  EXPECT_EQ(AwaitState(id, Report::HANDLED).attempts(), 1);
  EXPECT_THAT(broker_.process().err(), AllOf(HasSubstr("of Mail is down"), Not(HasSubstr("hush"))));
}

TEST_F(WebhookTest, TheStatusDecidesWhatBecomesOfTheMessage) {
  Serve({"--attempts", "2"});
  EXPECT_EQ(Must(client_.Request("Mail", "work")), "did work");
  EXPECT_EQ(Must(client_.Request("Mail", "201", kQueued)), "because");
  const std::map<std::string, absl::StatusCode> retried{
      {"408", kDeadlineExceeded}, {"409", kAborted},       {"425", kUnavailable}, {"429", kResourceExhausted},
      {"500", kInternal},         {"501", kUnimplemented}, {"503", kUnavailable}, {"504", kDeadlineExceeded}};
  for (const auto& [status, code] : retried) {
    EXPECT_THAT(client_.Request("Mail", status), Fails(code, "HTTP " + status + ": because"));
    EXPECT_THAT(client_.Request("Mail", status + ";ok", kQueued), IsOk());
  }
  const std::map<std::string, absl::StatusCode> final_statuses{
      {"301", kFailedPrecondition}, {"307", kFailedPrecondition}, {"400", kInvalidArgument},
      {"401", kUnauthenticated},    {"403", kPermissionDenied},   {"404", kNotFound}};
  for (const auto& [status, code] : final_statuses)
    EXPECT_THAT(client_.Request("Mail", status + ";ok", kQueued), Fails(code, "HTTP " + status));
  EXPECT_EQ(AwaitState(Send("422"), Report::DEAD).reason(), Report::FAILED_FINALLY);
  EXPECT_EQ(AwaitState(Send("500"), Report::DEAD).reason(), Report::EXHAUSTED);
  EXPECT_EQ(AwaitState(Send("501"), Report::DEAD).reason(), Report::SKIPPED);
  EXPECT_THAT(hook_.FieldValues("path"), Each("/hook?token=hush"));
}

TEST_F(WebhookTest, RetryAfterSetsThePause) {
  Serve();
  EXPECT_LE(AwaitRetryDelay(Send("500 date"), absl::Minutes(110)), absl::Minutes(121));
  EXPECT_LE(AwaitRetryDelay(Send("403 999999999999"), absl::Hours(23)), absl::Hours(25));
  for (const char* script : {"503 soon;ok", "503 -5;ok", "503 0;ok"})
    EXPECT_EQ(AwaitState(Send(script), Report::HANDLED).attempts(), 2);
  EXPECT_LE(AwaitRetryDelay(Send("429 3600"), absl::Minutes(50)), absl::Minutes(61));
}

TEST_F(WebhookTest, A503WithRetryAfterHoldsBackTheBacklogAndUsesNoAttempt) {
  for (int i = 0; i < 299; ++i) Send("503 60");
  const MessageId last = Send("503 60");
  Serve();
  ASSERT_TRUE(test_support::Eventually([&] { return Status().throttled() > 0 && Status().running() == 0; }));
  EXPECT_LE(hook_.requests().size(), 8);
  EXPECT_EQ(Status().retried(), 0);
  EXPECT_THAT(AwaitState(last, Report::QUEUED).waiting_for(), HasSubstr("pause"));
}

TEST_F(WebhookTest, ARateKeepsABacklogWithinTheQuotaOfAWebhook) {
  for (int i = 0; i < 100; ++i) Send("quota");
  Serve({"--rate", "60/s", "--attempts", "1"});
  AwaitHandled(100);
  EXPECT_EQ(Status().dead(), 0);
}

TEST_F(WebhookTest, AnswersOf429AloneKeepABacklogWithinTheQuotaOfAWebhook) {
  for (int i = 0; i < 30; ++i) Send("quota");
  Serve({"--attempts", "1"});
  AwaitHandled(30);
  EXPECT_EQ(Status().dead(), 0);
}

TEST_F(WebhookTest, ADirectCallIsNotSentAgainWhenAKeptConnectionEnds) {
  Serve({"--endpoint-concurrency", "1"});
  Must(client_.Request("Mail", "ok"));
  EXPECT_THAT(client_.Request("Mail", "drop"), FailsHaving(Progress::kMayHaveRun));
  EXPECT_THAT(hook_.FieldValues("body"), ElementsAre("ok", "drop"));
}

TEST_F(WebhookTest, AReplyMustBeWholeAndWithinTheLimitOnlyIfSomeoneWantsIt) {
  Serve({"--endpoint-max-reply-size", "6B"});
  EXPECT_EQ(Must(client_.Request("Mail", "cut;ok", kQueued)), "did ok");
  EXPECT_THAT(client_.Request("Mail", "yes;ok", kQueued), Fails(kResourceExhausted, "limit of 6 bytes"));
  EXPECT_THAT(client_.Request("Mail", "endless"), Fails(kResourceExhausted, "limit of 6 bytes"));
  for (const char* script : {"endless", "cut"})
    EXPECT_EQ(AwaitState(Send(script), Report::HANDLED).attempts(), 1);
}

TEST_F(WebhookTest, HeadersDescribeTheMessageAndInjectNothing) {
  Serve({"--subscribe", "orders.*"});
  const Headers headers{{"traceparent", kTraceparent},
                        {"tracestate", "a=1, b=2"},
                        {"Content-Type", "text/csv"},
                        {"empty", ""},
                        {"note", std::string("a\r\nevil: 1\0\xff", 12)},
                        {"x\r\nevil", "1"},
                        {"Host", "evil"},
                        {"Content-Length", "1"},
                        {"Transfer-Encoding", "evil"},
                        {"X_Forwarded_For", "evil"},
                        {"waybill-source", "evil"},
                        {"webhook-signature", "evil"}};
  const MessageId id = Must(client_.Publish("orders.new", "a,b", {.key = "7%\n", .headers = headers})).id;
  AwaitHandled(1);
  Request request = hook_.requests().at(0);
  EXPECT_THAT(request, IsSupersetOf(Request{{"body", "a,b"},
                                            {"content-type", "text/csv"},
                                            {"content-length", "3"},
                                            {"waybill-id", id.ToString()},
                                            {"waybill-source", "Shop@local"},
                                            {"waybill-attempt", "1"},
                                            {"waybill-key", "7%25%0A"},
                                            {"waybill-topic", "orders.new"},
                                            {"traceparent", kTraceparent},
                                            {"tracestate", "a=1, b=2"},
                                            {"empty", ""},
                                            {"note", "a%0D%0Aevil:%201%00%FF"}}));
  request.erase("note");
  EXPECT_THAT(request, Each(Pair(Not(HasSubstr("evil")), Not(HasSubstr("evil")))));

  Must(client_.Start("Mail", {.method = "sample.Mail/Render", .payload = std::string("\0\1", 2)}).Result());
  Send("");
  AwaitHandled(3);
  EXPECT_THAT(
      hook_.requests(),
      AllOf(Contains(IsSupersetOf(Request{{"waybill-method", "sample.Mail/Render"},
                                          {"content-type", "application/x-protobuf"},
                                          {"body", R"(\x00\x01)"}})),
            Contains(IsSupersetOf(Request{{"content-type", "application/octet-stream"}, {"body", ""}}))));
}

TEST_F(WebhookTest, AnInvalidTraceparentIsDroppedWithItsTracestate) {
  Serve();
  const std::string trace(32, 'a');
  const std::string parent(16, 'b');
  const std::string ids = "-" + trace + "-" + parent;
  const std::map<std::string, bool> is_valid{{"00" + ids + "-01", true},
                                             {"01" + ids + "-01-more", true},
                                             {"", false},
                                             {"00-ab-cd-01", false},
                                             {"00" + ids + "-01-more", false},
                                             {"00" + ids + "-0A", false},
                                             {"ff" + ids + "-01", false},
                                             {"00-" + std::string(32, '0') + "-" + parent + "-01", false},
                                             {"00-" + trace + "-" + std::string(16, '0') + "-01", false}};
  for (const auto& [value, valid] : is_valid) {
    Must(client_.Request("Mail", "ok", {.headers = {{"TraceParent", value}, {"tracestate", "a=1"}}}));
    const Request request = hook_.requests().back();
    EXPECT_EQ(request.contains("traceparent"), valid) << value;
    EXPECT_EQ(request.contains("tracestate"), valid) << value;
  }
}

TEST_F(WebhookTest, TheContentTypeIsTheMessages) {
  Serve();
  for (const char* type : {"application/json", " text/csv; charset=utf-8 ", "a\r\nevil: 1"})
    Must(client_.Request("Mail", "ok", {.headers = {{"content-type", type}}}));
  EXPECT_THAT(hook_.FieldValues("content-type"),
              ElementsAre("application/json", "text/csv; charset=utf-8", "application/octet-stream"));
}

TEST_F(WebhookTest, AnErrorsBodyIsCutBetweenCharacters) {
  Serve();
  EXPECT_THAT(std::string(client_.Request("Mail", "euros").status().message()), EndsWith("\u20ac"));
}

TEST_F(WebhookTest, ADirectCallThatDidNotRunGoesToAnotherWebhook) {
  Server other("webhook.py");
  hook_.Start();
  other.Start();
  AddApplication({"--endpoint", url_, "--endpoint", other.UrlWith("http")});
  AwaitInstances(2);
  hook_.Kill();
  for (int i = 0; i < 10; ++i) EXPECT_THAT(client_.Request("Mail", "ok"), IsOk());
}

TEST_F(WebhookTest, ASecretWithoutItsPrefixIsUsedAsItIsWithAWarning) {
  Serve({"--endpoint-secret-file", broker_.folder().Write("secret", "raw key")},
        {"--secret", "whsec_cmF3IGtleQ=="});
  EXPECT_THAT(broker_.process().AwaitLine("does not start with whsec_"), Not(HasSubstr("raw key")));
  Must(client_.Request("Mail", "ok"));
  EXPECT_THAT(hook_.FieldValues("signed"), ElementsAre("True"));
}

TEST_F(WebhookTest, NothingIsSentUnsigned) {
  const std::string secret = "whsec_dHdlbnR5LWZvdXIgYnl0ZXMgb2Yga2V5";
  const std::string path = broker_.folder().Write("secret", "\xEF\xBB\xBF" + secret + "\r\n");
  Serve({"--endpoint-secret-file", path}, {"--secret", secret});
  Must(client_.Request("Mail", "500;ok", kQueued));
  const std::vector<std::string> ids = hook_.FieldValues("webhook-id");
  EXPECT_THAT(ids, ElementsAre(ids.at(0), AllOf(ids.at(0), Not(HasSubstr(".")))));

  broker_.folder().Write("secret", "whsec_not*base64");
  const MessageId id = Send("ok");
  EXPECT_THAT(broker_.process().AwaitLine("is down"), AllOf(HasSubstr("secret"), Not(HasSubstr("not*"))));
  std::filesystem::rename(broker_.folder().Write("new", "whsec_bmV3IGtleQ== " + secret), path);
  EXPECT_EQ(AwaitState(id, Report::HANDLED).attempts(), 1);
  EXPECT_THAT(hook_.FieldValues("signed"), ElementsAre("True", "True", "True"));
}

TEST_F(WebhookTest, TlsIsVerified) {
  const std::string url = hook_.UrlWith("https");
  const MessageId id = Send("secret");
  hook_.Start(IssueCertificate("right"));
  AddApplication({"--endpoint", url});
  broker_.process().AwaitLine("is down: SSL certificate problem");
  // libcurl itself takes this name for loopback.
  AddApplication({"--endpoint", "https://other.localhost" + url.substr(url.rfind(':')),
                  "--endpoint-authority", AuthorityOf("right")});
  broker_.process().AwaitLine("no alternative certificate subject name");
  EXPECT_THAT(hook_.requests(), IsEmpty());

  AddApplication({"--endpoint", url, "--endpoint-authority", AuthorityOf("right")});
  EXPECT_EQ(AwaitState(id, Report::HANDLED).attempts(), 1);
}

TEST_F(WebhookTest, AProxyInTheEnvironmentIsNotUsed) {
  hook_.Start();
  const test_support::LoopbackPort nobody;
  test_support::ProcessOptions options = broker_.process_options();
  options.environment = {{"http_proxy", "http://" + nobody.address()}, {"no_proxy", ""}, {"NO_PROXY", ""}};
  AddApplication({"--endpoint", url_});
  ASSERT_EQ(broker_.Stop(), 0);
  const test_support::Process broker({test_support::ProgramPath("waybill"), "broker", "--listen",
                                      broker_.address(), "--http", broker_.http_address()},
                                     options);
  EXPECT_EQ(Must(client_.Request("Mail", "ok", kQueued)), "did ok");
}

TEST_F(WebhookTest, AReloadMovesTheWorkAndLetsRequestsFinish) {
  const auto file = [](const std::string& url) {
    return "[[application]]\nname = 'Shop'\n[[application]]\nname = 'Mail'\nendpoint = '" + url + "'\n";
  };
  Server other("webhook.py");
  hook_.Start();
  other.Start();
  broker_.Reload(file(url_));
  AwaitInstances(1);
  const MessageId held = Send("hold");
  hook_.process().AwaitLine("holding 1");

  broker_.Reload(file(other.UrlWith("http")));
  ASSERT_TRUE(test_support::Eventually([&] {
    const admin::ApplicationStatus status = Status();
    return status.connected_size() == 1 && status.connected(0).description() == other.UrlWith("http");
  }));
  Must(client_.Request("Mail", "next", kQueued));
  hook_.Release();
  EXPECT_EQ(AwaitState(held, Report::HANDLED).attempts(), 1);
  EXPECT_THAT(other.FieldValues("body"), ElementsAre("next"));
}

TEST_F(WebhookTest, AShutdownGivesBackAHungRequestWithoutAnAttempt) {
  Serve({"--attempts", "1", "--endpoint-timeout", "1h"});
  const MessageId id = Send("hold");
  hook_.process().AwaitLine("holding 1");
  EXPECT_EQ(broker_.Stop(), 0);
  hook_.Release();
  broker_.Start();
  AwaitState(id, Report::HANDLED);
  EXPECT_THAT(hook_.FieldValues("waybill-attempt"), ElementsAre("1", "1"));
}

TEST_F(WebhookTest, TheCommandLineSetsAndShowsEverySetting) {
  AddApplication({"--endpoint",
                  url_,
                  "--endpoint-concurrency",
                  "3",
                  "--endpoint-timeout",
                  "2s",
                  "--endpoint-max-reply-size",
                  "1KiB",
                  "--endpoint-secret-env",
                  "HOOK_SECRET",
                  "--endpoint-authority",
                  "/ca.pem",
                  "--endpoint-format",
                  "json",
                  "--endpoint-atomic",
                  "--endpoint-account",
                  "Hook",
                  "--service",
                  "sample.Mail",
                  "--caller",
                  "Shop@edge-*"});
  EXPECT_THAT(broker_.Cli({"app", "list", "--json"}).out,
              AllOf(HasSubstr(R"("endpoints":[{"url":")" + url_ + R"(","up":false}])"),
                    HasSubstr(R"("services":["sample.Mail"],"callers":["Shop@edge-*"])"),
                    HasSubstr(R"({"concurrency":3,"timeout_ms":2000,"max_reply_bytes":1024,"secret_file":"",)"
                              R"("secret_env":"HOOK_SECRET","authority":"/ca.pem","format":"json",)"
                              R"("atomic":true,"account":"Hook","certificate":"","key":""})")));
  EXPECT_THAT(broker_.Cli({"app", "list"}).out, ContainsRegex("Mail +sample.Mail +Shop@edge-"));
  broker_.process().AwaitLine("\"HOOK_SECRET\" is not set");

  const auto refusal = [&](const char* flag, const char* value) {
    return broker_.Cli({"app", "add", "Mail", flag, value}).err;
  };
  EXPECT_THAT(refusal("--endpoint", "ftp://127.0.0.1"), HasSubstr("bad endpoint"));
  EXPECT_THAT(refusal("--endpoint-secret-file", "secret"), HasSubstr("not an absolute path"));
  EXPECT_THAT(refusal("--endpoint-concurrency", "4294967297"), HasSubstr("at most 1024"));
}

TEST_F(WebhookTest, AnApplicationCanBeRemovedOnceItsEndpointsAre) {
  Serve();
  EXPECT_THAT(broker_.Cli({"app", "remove", "Mail"}).err, HasSubstr("`waybill app add Mail` takes them off"));
  AddApplication({});
  EXPECT_TRUE(
      test_support::Eventually([&] { return broker_.Cli({"app", "remove", "Mail"}).exit_code == 0; }));
}

}  // namespace
}  // namespace waybill::endpoints
