#include "absl/strings/cord.h"
#include "mail.waybill.h"
#include "tests/endpoints/fixture.h"
#include "tests/grpc/plain_client.h"

namespace waybill::endpoints {
namespace {

using enum absl::StatusCode;
using Report = admin::MessageReport;
using story::Fails;
using story::IsOk;
using story::IsRefused;
using story::Must;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;
using ::testing::Not;

class GrpcEndpointTest : public EndpointTest {
 protected:
  void Serve(std::vector<std::string> flags = {}, const std::vector<std::string>& arguments = {}) {
    server_.Start(arguments);
    flags.insert(flags.end(), {"--endpoint", server_.UrlWith("grpc")});
    AddApplication(flags);
    AwaitInstances(1);
  }

  MessageId SendSms(const std::string& script, const std::string& phone = "") const {
    sample::Sms sms;
    sms.set_text(script);
    sms.set_phone(phone);
    return Must(mail_.post().SendSms(sms));
  }

  static sample::Phone Phone(const std::string& script) {
    sample::Phone phone;
    phone.set_number(script);
    return phone;
  }

  static sample::Page Page(const std::string& script) {
    sample::Page page;
    page.set_text(script);
    return page;
  }

  Server server_{"mail_server.py"};
  const sample::MailProxy mail_{client_, "Mail"};
};

TEST_F(GrpcEndpointTest, AProxyCallsAServerThatIsDownAtFirst) {
  AddApplication({"--endpoint", server_.UrlWith("grpc"), "--attempts", "1"});
  broker_.process().AwaitLine("of Mail is down");
  EXPECT_THAT(mail_.IsValidPhone(Phone("+1")), IsRefused(kUnavailable, "no instance"));
  const Call<sample::Pdf> rendering = mail_.async().Render(Page("page"));
  for (const char* text : {"one", "two", "three"}) AwaitState(SendSms(text, "+1"), Report::NO_INSTANCE);

  server_.Start();
  EXPECT_EQ(Must(rendering.Result()).content(), "did page");
  AwaitHandled(4);
  EXPECT_TRUE(Must(mail_.IsValidPhone(Phone("+1"))).valid());
  std::vector<std::string> bodies = server_.FieldValues("body");
  std::erase(bodies, "page");
  EXPECT_THAT(bodies, ElementsAre("one", "two", "three", "+1"));
  EXPECT_THAT(server_.FieldValues("waybill-attempt"), Each("1"));
}

TEST_F(GrpcEndpointTest, ACrashCostsOnlyTheCallUnderWayAnAttempt) {
  Serve({"--endpoint-concurrency", "1"});
  ASSERT_EQ(broker_.Cli({"queue", "pause", "Mail"}).exit_code, 0);
  const MessageId crashing = SendSms("crash;ok");
  for (int i = 0; i < 20; ++i) SendSms("bystander");
  ASSERT_EQ(broker_.Cli({"queue", "resume", "Mail"}).exit_code, 0);
  server_.process().Wait();
  AwaitInstances(0);
  EXPECT_EQ(Status().retried(), 1);

  server_.Start();
  AwaitHandled(21);
  EXPECT_EQ(AwaitState(crashing, Report::HANDLED).attempts(), 2);
  EXPECT_EQ(Status().retried(), 1);
}

TEST_F(GrpcEndpointTest, MetadataAndDeadlinesPassThrough) {
  Serve();
  const Headers headers{
      {"Tenant", "acme"},       {"blob-bin", "a\xff"},        {"note", "a\r\nb"},  {"bad name", "x"},
      {"-bin", "\xc3\xa9"},     {"grpc-timeout", "1n"},       {":path", "/other"}, {"te", "gzip"},
      {"waybill-id", "forged"}, {"traceparent", kTraceparent}};
  const auto call = mail_.async().IsValidPhone(
      Phone("+1"), {.key = "k \xc3\xa9", .timeout = absl::Hours(1), .headers = headers});
  ASSERT_THAT(call.Result(), IsOk());
  const Request request = server_.requests().at(0);
  EXPECT_THAT(request, IsSupersetOf(Request{{"tenant", "acme"},
                                            {"blob-bin", R"(b'a\\xff')"},
                                            {"note", "a%0D%0Ab"},
                                            {"traceparent", kTraceparent},
                                            {"waybill-id", call.id().ToString()},
                                            {"waybill-source", "Shop@local"},
                                            {"waybill-method", "sample.Mail/IsValidPhone"},
                                            {"waybill-key", "k%20%C3%A9"}}));
  // gRPC rounds it up, to three digits.
  EXPECT_NEAR(std::stoi(request.at("seconds")), 3600, 120);

  const auto hanging = mail_.async().IsValidPhone(Phone("hang"), {.timeout = absl::Hours(1)});
  server_.process().AwaitLine("hanging");
  ASSERT_THAT(hanging.Cancel(), IsOk());
  server_.process().AwaitLine("ended");
}

TEST_F(GrpcEndpointTest, TheServersMetadataReachesAPlainClient) {
  using grpc_test::ValueOf;
  Serve({"--service", "sample.Mail"});
  const grpc_test::PlainClient client(broker_.address());
  for (const std::string delivery : {"direct", "persistent"}) {
    for (const std::string script : {"annotate", "annotate NOT_FOUND"}) {
      const grpc_test::Answer answer = client.Call("/sample.Mail/Render", Page(script).SerializeAsString(),
                                                   {{"waybill-delivery", delivery}});
      EXPECT_EQ(answer.code, script == "annotate" ? kOk : kNotFound) << answer;
      const bool in_time = delivery == "direct" && script == "annotate";
      EXPECT_EQ(ValueOf(in_time ? answer.headers : answer.trailers, "region"), "north") << answer;
      EXPECT_EQ(ValueOf(answer.trailers, "cost-bin"), "\xff") << answer;
      EXPECT_THAT(answer.trailers, Not(Contains(::testing::Pair("waybill-id", "forged"))));
    }
  }
}

TEST_F(GrpcEndpointTest, AnErrorsCodeDecidesWhatBecomesOfTheCall) {
  Serve({"--attempts", "5", "--endpoint-max-reply-size", "1KiB"});
  const absl::Status refusal = mail_.IsValidPhone(Phone("OUT_OF_RANGE")).status();
  EXPECT_THAT(refusal, Fails(kOutOfRange, "because"));
  EXPECT_EQ(refusal.GetPayload("example.com/Why"), absl::Cord(absl::string_view("\0\xff", 2)));
  EXPECT_THAT(mail_.IsValidPhone(Phone("UNAVAILABLE;ok")), Fails(kUnavailable, "because"));

  EXPECT_EQ(Must(mail_.Render(Page("UNAVAILABLE;INTERNAL;CANCELLED;ok"))).content(), "did ok");
  EXPECT_THAT(mail_.Render(Page("NOT_FOUND;ok")), Fails(kNotFound, "because"));
  EXPECT_THAT(mail_.Render(Page("repeat 200;ok")), Fails(kResourceExhausted, "limit of 1024 bytes"));
  EXPECT_THAT(mail_.Render(Page("repeat 900000;ok")), Fails(kResourceExhausted, "larger than max"));
  EXPECT_EQ(AwaitState(SendSms("INVALID_ARGUMENT"), Report::DEAD).reason(), Report::FAILED_FINALLY);
  EXPECT_EQ(AwaitState(SendSms("ABORTED"), Report::DEAD).reason(), Report::EXHAUSTED);
  EXPECT_EQ(AwaitState(SendSms("UNIMPLEMENTED"), Report::DEAD).reason(), Report::SKIPPED);
  EXPECT_EQ(AwaitState(Must(client_.Send("Mail", "raw")), Report::DEAD).reason(), Report::SKIPPED);
  EXPECT_LE(AwaitRetryDelay(SendSms("RESOURCE_EXHAUSTED 3600000"), absl::Minutes(50)), absl::Minutes(61));
}

TEST_F(GrpcEndpointTest, AnErrorThatForbidsARetryIsFinal) {
  Serve();
  for (const char* script : {"UNAVAILABLE -1;ok", "UNAVAILABLE never;ok",
                             "refuse gRPC message exceeds maximum size 4194304: 5000000;ok",
                             "refuse Received message exceeds the maximum configured message size.;ok"}) {
    const Report report = AwaitState(SendSms(script), Report::DEAD);
    EXPECT_EQ(report.reason(), Report::FAILED_FINALLY) << script;
    EXPECT_EQ(report.attempts(), 1) << script;
  }
  EXPECT_EQ(AwaitState(SendSms("refuse too many requests;ok"), Report::HANDLED).attempts(), 2);
}

TEST_F(GrpcEndpointTest, ALongErrorIsCutBetweenCharacters) {
  Serve();
  std::string euros;
  for (int i = 0; i < 1400; ++i) euros += "\u20ac";
  EXPECT_EQ(mail_.IsValidPhone(Phone("refuse " + euros)).status().message(), euros.substr(0, 4095));
}

TEST_F(GrpcEndpointTest, ACallWithoutADeadlineGetsTheDefaultAndNoneOverflows31Bits) {
  Serve({"--service", "sample.Mail"});
  for (const absl::Duration timeout : {absl::InfiniteDuration(), absl::Hours(27'000), absl::Hours(100 * 24)})
    ASSERT_THAT(mail_.IsValidPhone(Phone("+1"), {.timeout = timeout}), IsOk());
  const std::vector<std::string> seconds = server_.FieldValues("seconds");
  EXPECT_LE(std::stoll(seconds.at(0)), 31);
  EXPECT_LE(std::stoll(seconds.at(1)), 31);
  EXPECT_GT(std::stoll(seconds.at(2)), 23 * 24 * 3600);
  EXPECT_LT(std::stoll(seconds.at(2)) * 1000, int64_t{1} << 31);
}

TEST_F(GrpcEndpointTest, DirectCallsGoToTheOtherServerWhenOneStopsGracefully) {
  Server other("mail_server.py");
  other.Start();
  server_.Start();
  AddApplication({"--endpoint", server_.UrlWith("grpc"), "--endpoint", other.UrlWith("grpc")});
  AwaitInstances(2);
  Must(mail_.IsValidPhone(Phone("stop")));
  (server_.requests().empty() ? other : server_).process().AwaitLine("stopped");
  for (int i = 0; i < 10; ++i) EXPECT_THAT(mail_.IsValidPhone(Phone("+1")), IsOk());
}

// Were it taken for an outage, one such call would hold up its application for ever.
TEST_F(GrpcEndpointTest, ACallThatCanNeverSucceedIsNoOutage) {
  Serve({"--attempts", "2"});
  const CallOptions huge_header{.headers = {{"note", std::string(16'000, '\xff')}}};
  AwaitState(Must(mail_.post().SendSms(sample::Sms(), huge_header)), Report::DEAD);
  EXPECT_THAT(client_.Start("Mail", {.method = "sample.Press/Run", .wants_result = true}).Result(),
              Fails(kFailedPrecondition, "streams"));
  EXPECT_THAT(mail_.Render(Page("ok")), IsOk());
}

TEST_F(GrpcEndpointTest, AHungCallIsEndedAndTriedAgain) {
  Serve({"--handler-timeout", "500ms"});
  EXPECT_GE(AwaitState(SendSms("hang;ok"), Report::HANDLED).attempts(), 2);
  server_.process().AwaitLine("ended");
}

TEST_F(GrpcEndpointTest, TheConcurrencyLimitCoversDirectCallsToo) {
  Serve({"--endpoint-concurrency", "2"});
  for (int i = 0; i < 5; ++i) SendSms("hold");
  server_.process().AwaitLine("holding 2");
  EXPECT_THAT(mail_.IsValidPhone(Phone("hold"), {.timeout = absl::Milliseconds(300)}),
              Fails(kDeadlineExceeded, ""));
  EXPECT_THAT(server_.FieldValues("waybill-method"),
              ElementsAre("sample.Mail/SendSms", "sample.Mail/SendSms"));
  server_.Release();
  AwaitHandled(5);
}

class ReflectionTest : public GrpcEndpointTest, public ::testing::WithParamInterface<const char*> {};

TEST_P(ReflectionTest, ANewReleasesSchemaIsReadWithoutAnyTraffic) {
  Serve();
  EXPECT_EQ(Status().services_size(), 0);
  server_.Kill();
  server_.Start({"--reflection", GetParam()});
  ASSERT_TRUE(test_support::Eventually([&] { return Status().services_size() > 0; }));
  ASSERT_EQ(Status().services_size(), 1);
  EXPECT_EQ(Status().services(0).version(), "1.0.0");
  EXPECT_EQ(broker_.Cli({"call", "Mail", "sample.Mail/IsValidPhone", R"({"number": "+1"})"}).out,
            "{\"valid\":true}\n");
}

INSTANTIATE_TEST_SUITE_P(, ReflectionTest, ::testing::Values("v1", "v1alpha"),
                         [](const auto& version) { return std::string(version.param); });

TEST_F(GrpcEndpointTest, TlsIsVerified) {
  server_.Start(IssueCertificate("right"));
  IssueCertificate("wrong");
  const std::string url = server_.UrlWith("grpcs");
  const MessageId id = SendSms("secret");
  AddApplication({"--endpoint", url, "--endpoint-authority", AuthorityOf("wrong")});
  EXPECT_THAT(broker_.process().AwaitLine("of Mail is"), HasSubstr("is down"));
  EXPECT_THAT(server_.FieldValues("body"), Not(Contains("secret")));

  AddApplication({"--endpoint", url, "--endpoint-authority", AuthorityOf("right")});
  EXPECT_EQ(AwaitState(id, Report::HANDLED).attempts(), 1);
}

}  // namespace
}  // namespace waybill::endpoints
