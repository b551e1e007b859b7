// FireAndForget's API.
#include "tests/http/fixture.h"

namespace waybill::http_test {
namespace {

class TasksTest : public HttpTest {
 protected:
  TasksTest()
      : HttpTest(R"(
          [[task]]
          name = "Report"
          [[task]]
          name = "Printout"
          address = "Bank"
          method = "bank.Teller/Print"
          [[task]]
          name = "Filing"
          address = "Bank"
          method = "bank.Teller/File")") {}

  Response Post(const std::string& body) const { return http_.Post("/api/v1/enqueue", body); }
  Response Enqueue(const std::string& members) const { return Post(R"({"Data": {)" + members + "}}"); }

  // Enqueues a Report, and gives its payload and due time.
  std::string Stored(const std::string& body) const {
    http_.Admin(R"({"purge": {"application": "Report"}})");
    const Response response = Post(body);
    if (response.status != 200) return response.body;
    EXPECT_EQ(response.body, body);
    const Response peeked = http_.Admin(R"({"peek": {"application": "Report"}})");
    EXPECT_EQ(peeked.At("messages 0 id"), response.headers.at("waybill-id"));
    return peeked.At("messages 0 payload_text") + " at " + peeked.At("messages 0 due_at");
  }
};

TEST_F(TasksTest, ABodyGivesTheSameTaskHoweverItIsSaved) {
  const std::string plain =
      R"({"Data": {"MessageType": "Report", "Data": "é", "ExecuteAt": "2131-05-28T10:18:15Z", "IsBulk": false}})";
  for (
      const std::string& body : Strings{
          plain, "\xEF\xBB\xBF" + plain, "\r\n\t" + plain + "\r\n", "// nightly\n" + plain,
          R"({"data": {"executeAt": "2131-05-28 12:18:15 +02:00", "data": "\u00e9", "MESSAGETYPE": "Report"}})",
          R"({"Data": "{\"MessageType\": \"Report\", \"Data\": \"é\", \"ExecuteAt\": \"2131-05-28T10:18:15Z\"}"})"})
    EXPECT_EQ(Stored(body), "é at 2131-05-28T10:18:15.000Z") << body;
  EXPECT_EQ(
      Stored(R"({"Data": {"MessageType": "Report", "Data": {"z": 1.10, "a": 12345678901234567890123}}})"),
      R"({"z":1.10,"a":12345678901234567890123} at (absent))");
}

TEST_F(TasksTest, ReadsTimesAsDotNetWritesThem) {
  const std::vector<std::pair<std::string, std::string>> times{
      {R"("2131-05-28T12:18:15.4027698+02:00")", "2131-05-28T10:18:15.403Z"},
      {R"x("\/Date(5000000000000+0200)\/")x", "2128-06-11T08:53:20.000Z"},
      {R"("2131-05-28T12:18:15")", "2131-05-2"},
      {R"("0001-01-01T00:00:00")", "(absent)"},
      {R"("2001-01-01T00:00:00Z")", "(absent)"},
      {R"("")", "(absent)"},
      {"null", "(absent)"}};
  for (const auto& [time, due] : times) {
    EXPECT_THAT(Stored(R"({"Data": {"MessageType": "Report", "Data": "x", "ExecuteAt": )" + time + "}}"),
                StartsWith("x at " + due));
  }
}

TEST_F(TasksTest, ABadTaskIsRefusedWithItsCause) {
  EXPECT_TRUE(IsError(Enqueue(R"("MessageType": "Reprot")"), 404, "unknown MessageType \"Reprot\""));
  EXPECT_TRUE(IsError(Enqueue(R"("Data": "x")"), 400, "MessageType"));
  const std::vector<std::pair<std::string, std::string>> members{
      {R"("ExecuteAt": "01/02/2131")", "01/02/2131"}, {R"("ExecuteAt": "2131-02-30")", "2131-02-30"},
      {R"("ExecuteAt": 5000000000)", "ExecuteAt"},    {R"("ExecuteAt": "9999-12-31T23:59:59")", "2169"},
      {R"("ExecuteOn": null)", "ExecuteOn"},          {R"("IsBulk": "perhaps")", "IsBulk"},
      {R"("messageType": "Filing")", "twice"}};
  for (const auto& [member, cause] : members)
    EXPECT_TRUE(IsError(Enqueue(R"("MessageType": "Report", )" + member), 400, cause));
  EXPECT_TRUE(IsError(Post(std::string("\xFF\xFE{\0}\0", 6)), 400, "UTF-16"));
  EXPECT_TRUE(IsError(Post(R"({"Data": "{"})"), 400, "in the text of Data"));
  EXPECT_TRUE(IsError(Post(""), 400, "it is empty"));
  EXPECT_TRUE(IsError(http_.Post("/api/v1/retry/Nobody", ""), 404, "Nobody"));
  EXPECT_EQ(http_.Get("/api/v1/status").At("applications"), "[]");
}

TEST_F(TasksTest, ATypeThatIsNotMappedIsTheApplicationOfThatName) {
  http_.Admin(R"({"add_application": {"name": "Cleanup"}})");
  const Response response = Enqueue(R"("MessageType": "Cleanup", "Data": "tmp", "IsBulk": true)");
  EXPECT_THAT(response.headers.at("waybill-warning"), HasSubstr("IsBulk has no effect"));
  EXPECT_EQ(broker_.Cli({"receive", "Cleanup", "--count", "1"}).out, "tmp\n");
}

TEST_F(TasksTest, BulkTasksThatAreDueTogetherAreOneCall) {
  RunBankOnce();
  std::string last;
  for (const std::string line : {"a", "b", "c"}) {
    const Response response =
        http_.Post("/api/v1/enqueue",
                   R"({"Data": {"MessageType": "Printout", "IsBulk": true, "Data": ")" + line + "\"}}",
                   {"waybill-delay: 200ms"});
    EXPECT_FALSE(response.headers.contains("waybill-warning"));
    last = response.headers.at("waybill-id");
  }
  ASSERT_TRUE(Eventually([&] { return Traced(last, "state") == "no_instance"; }));
  EXPECT_THAT(Bank(broker_).AwaitCalls(1), ElementsAre("[a][b][c]"));
}

TEST_F(TasksTest, RetryRequeuesFailedTasks) {
  const Bank bank(broker_);
  const std::string id = Enqueue(R"("MessageType": "Filing", "Data": "{\"cents\": 5, \"refusal\": \"no\"}")")
                             .headers.at("waybill-id");
  size_t calls = 1;
  for (const std::string path : {"/api/v1/retry", "/api/v1/retry/Bank", "/api/v1/retry/Filing"}) {
    ASSERT_TRUE(Eventually([&] { return Traced(id, "state") == "dead"; }));
    EXPECT_EQ(http_.Post(path, "", {"Content-Type:"}).At("retried"), "1");
    EXPECT_THAT(bank.AwaitCalls(++calls).back(), StartsWith("5 from http"));
  }
}

}  // namespace
}  // namespace waybill::http_test
