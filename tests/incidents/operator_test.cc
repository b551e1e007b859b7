// Groups, filters, searches and sagas, over HTTP and from the command line.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "tests/http/fixture.h"

namespace waybill::http_test {
namespace {

class OperatorTest : public HttpTest {
 protected:
  std::string Refused(const std::string& why) const {
    std::string id = Call("Teller/File", R"({"refusal": ")" + why + R"("})").At("id");
    EXPECT_TRUE(Eventually([&] { return Traced(id, "state") == "dead"; }));
    return id;
  }
  void OpenLoans(const Strings& accounts) const {
    for (const std::string& account : accounts)
      ASSERT_EQ(Call("Loans/Open", R"({"account": ")" + account + R"("})", {"waybill-wait: result"}).status,
                200);
  }
  Response Ended(const std::string& filter = "") const {
    return http_.Admin(R"({"list_ended_sagas": {"application": "Bank")" + filter + "}}");
  }

  const Bank bank_{broker_};
};

TEST_F(OperatorTest, AGroupOfTheSummaryIsDroppedOnce) {
  const std::string first = Refused("account 1 is closed");
  Refused("account 2 is closed");
  const std::string other = Refused("too late");
  const Response summary = http_.Admin(R"({"summarize_dead": {"application": "Bank"}})");
  EXPECT_EQ(summary.At("groups 0 error"), "FAILED_PRECONDITION: account * is closed");
  EXPECT_EQ(summary.At("groups 0 count"), "2");
  EXPECT_EQ(summary.At("groups 0 reason"), "failed");
  EXPECT_EQ(summary.At("groups 0 example"), first);
  EXPECT_EQ(summary.At("cursor"), "");
  EXPECT_THAT(broker_.Cli({"dead", "summary"}).out,
              AllOf(HasSubstr(summary.At("groups 0 id")), HasSubstr("too late")));

  const std::string drop = absl::StrCat(R"({"drop_dead": {"group": ")", summary.At("groups 0 id"),
                                        R"(", "until_ms": )", summary.At("groups 0 until_ms"), "}}");
  EXPECT_EQ(http_.Admin(drop).At("affected"), "2");
  EXPECT_EQ(http_.Admin(drop).At("affected"), "0");
  for (const char* empty :
       {R"({"drop_dead": {"ids": []}})", R"({"drop_dead": {"group": ""}})", R"({"drop_dead": {"error": ""}})",
        R"({"retryDead": {"method": ""}})", R"({"drop_dead": {"id": null}})"})
    EXPECT_TRUE(IsError(http_.Admin(empty), 400, "is empty"));
  EXPECT_TRUE(IsError(http_.Admin(R"({"strict": {"list_dead": {}}})"), 400, "the request itself"));
  EXPECT_EQ(http_.Admin(absl::StrCat(R"({"list_dead": {"ids": [")", first, R"(", ")", other, R"("]}})"))
                .At("messages 0 id"),
            other);
}

TEST_F(OperatorTest, TheCommandLineFiltersByErrorMethodTimeAndIds) {
  const Strings ids{Refused("closed"), Refused("closed"), Refused("late"), Refused("late"), Refused("late")};
  EXPECT_THAT(broker_.Cli({"dead", "list", "--method", "Echo"}).err, HasSubstr("no dead letter matches"));
  EXPECT_EQ(broker_.Cli({"dead", "drop", "Bank", "--until", "1h"}).out, "dropped 0 dead letters\n");
  EXPECT_EQ(broker_.Cli({"dead", "drop", "Bank", "--error", ""}).exit_code, 2);
  EXPECT_EQ(broker_.Cli({"dead", "drop", "--id", ids[2], "--id", ids[3]}).out, "dropped 2 dead letters\n");
  EXPECT_EQ(
      broker_.Cli({"dead", "retry", "Bank", "--error", "CLOSED", "--method", "File", "--since", "1h"}).out,
      "retried 2 dead letters\n");
  EXPECT_EQ(bank_.AwaitCalls(7).size(), 7);
}

TEST_F(OperatorTest, SagasAreCompensatedAndDroppedAndTheirDescendantsFound) {
  OpenLoans({"a", "b", "c", "d"});
  const std::string compensate = R"({"action": "compensate", "keys": ["a", "x"], "reason": "fraud"})";
  EXPECT_EQ(http_.Post("/api/v1/sagas/Bank", compensate).body,
            R"({"affected":1,"skipped":[{"key":"x","why":"no saga runs for this key"}]})"
            "\n");
  EXPECT_EQ(http_.Post("/api/v1/sagas/Bank", compensate).At("affected"), "0");
  EXPECT_THAT(bank_.AwaitCalls(1), ElementsAre(HasSubstr("key a")));
  const Response ended = Ended(R"(, "ending": "COMPENSATED")");
  EXPECT_EQ(ended.At("ended_sagas 0 why"), R"({"code":"CANCELLED","message":"fraud"})");

  const std::string cause = ended.At("ended_sagas 0 correlation_id");
  EXPECT_EQ(http_.Get("/api/v1/correlated/" + cause).At("messages 1 method"), "bank.Teller/File");
  EXPECT_EQ(http_.Get("/api/v1/correlated/" + cause + "?limit=1").At("more"), "true");
  EXPECT_EQ(std::ranges::count(broker_.Cli({"find", "--correlation-id", cause, "--json"}).out, '\n'), 2);

  EXPECT_EQ(broker_.Cli({"saga", "drop", "Bank", "--key", "b", "--reason", "paid"}).out, "dropped 1 saga\n");
  EXPECT_THAT(broker_.Cli({"saga", "ended", "Bank", "--key", "b"}).out,
              AllOf(HasSubstr("dropped"), HasSubstr("paid")));
  EXPECT_EQ(JsonAt(broker_.Cli({"saga", "list", "Bank", "--phase", "OPENED", "--prefix", "d", "--json"}).out,
                   "key"),
            "d");
  EXPECT_EQ(broker_.Cli({"saga", "compensate", "Bank", "--phase", "OPENED"}).out, "compensating 2 sagas\n");
  EXPECT_EQ(bank_.AwaitCalls(3).size(), 3);
}

TEST_F(OperatorTest, AnEventGetsEachSagasKeyAndBadChangesAreRefused) {
  OpenLoans({"a", "b"});
  for (const auto& [body, cause] : std::vector<std::pair<std::string, std::string>>{
           {R"({"action": "drop"})", "choose the sagas"},
           {R"({"action": "drop", "keys": [], "phase": "OPENED"})", "is empty"},
           {R"({"action": "drop", "kyes": ["a"], "phase": "OPENED"})", "unknown member"},
           {R"({"action": "end", "keys": ["a"]})", "action must be"},
           {R"({"action": "send", "keys": ["a"], "method": "bank.Teller/File", "event": {"cents": "x"}})",
            "cents"}}) {
    EXPECT_TRUE(IsError(http_.Post("/api/v1/sagas/Bank", body), 400, cause)) << body;
  }
  EXPECT_EQ(broker_.Cli({"saga", "drop", "Bank"}).exit_code, 2);
  EXPECT_EQ(Ended().At("ended_sagas"), "[]");

  broker_.Cli({"queue", "pause", "Bank"});
  const Strings send{"saga", "send", "Bank", "bank.Teller/File", R"({"cents": 9})", "--phase", "OPENED"};
  EXPECT_EQ(broker_.Cli(send).out, "sent the event to 2 sagas\n");
  EXPECT_EQ(broker_.Cli(send).out, "sent the event to 0 sagas\n");
  const Response waiting = http_.Admin(R"({"peek": {"application": "Bank"}})");
  EXPECT_EQ(waiting.At("messages 1 key") + waiting.At("messages 1 payload account") +
                waiting.At("messages 1 payload cents"),
            "bb9");
}

TEST(EndedSagasTest, TheOldestRecordsGoAtTheSizeLimit) {
  const BrokerProcess broker("broker.ended_sagas_size = '2KiB'");
  const HttpClient http{.url = "http://" + broker.http_address()};
  const Bank bank(broker);
  for (int key = 10; key < 40; ++key) {
    http.Post("/api/v1/call/Bank/bank.Loans/Open", absl::StrCat(R"({"account": ")", key, R"("})"),
              {"waybill-wait: result"});
    http.Post("/api/v1/sagas/Bank", absl::StrCat(R"({"action": "drop", "keys": [")", key, R"("]})"));
  }
  const auto ended = [&] { return broker.Cli({"saga", "ended", "Bank", "--json"}).out; };
  EXPECT_TRUE(Eventually([&] { return std::ranges::count(ended(), '\n') < 20; }));
  EXPECT_THAT(ended(), AllOf(HasSubstr(R"("key":"39")"), Not(HasSubstr(R"("key":"10")"))));
}

}  // namespace
}  // namespace waybill::http_test
