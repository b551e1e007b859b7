// Merge patches of dead letters, over HTTP and from the command line.

#include "tests/http/fixture.h"

namespace waybill::http_test {
namespace {

class EditTest : public HttpTest {
 protected:
  static constexpr const char* kRefusedSlip = R"({"account": "a", "cents": 5, "refusal": "no",
      "answers": {"pet": "secret-1"}, "card": {"holder": "one", "card_number": "secret-2", "pin": 7},
      "spares": [{"holder": "two", "card_number": "secret-3"}, {"holder": "three", "card_number": "secret-4"}],
      "by_holder": {"four": {"card_number": "secret-5"}},
      "attachment": {"@type": "type.googleapis.com/bank.Card", "card_number": "secret-6"}})";

  // Leaves a dead letter of Bank, and no instance.
  void SetUp() override {
    const Bank bank(broker_);
    id_ = Call("Teller/File", kRefusedSlip).At("id");
    ASSERT_TRUE(Eventually([&] { return Traced(id_, "state") == "dead"; }));
  }

  Response Edit(const std::string& patch, const std::string& query = "") const {
    return http_.Post("/api/v1/dead/edit/" + id_ + query, patch);
  }
  std::string Listed() const { return http_.Admin(R"({"list_dead": {}})").At("messages 0"); }
  // Retries the letter, and gives its payload as its receiver gets it.
  std::string Delivered() const {
    EXPECT_EQ(broker_.Cli({"dead", "retry", "--id", id_}).out, "retried 1 dead letter\n");
    return broker_.Cli({"receive", "Bank", "--count", "1"}).out;
  }
  std::string FailRaw(const std::string& payload) const {
    broker_.Cli({"app", "add", "Raw", "--attempts", "1"});
    std::string id = http_.Post("/api/v1/send/Raw", payload).At("id");
    broker_.Cli({"receive", "Raw", "--count", "1", "--reject"});
    return id;
  }

  std::string id_;
};

TEST_F(EditTest, TheListedPayloadCanBeChangedAndSentBackWithItsMasks) {
  std::string payload = JsonAt(Listed(), "payload");
  EXPECT_EQ(Edit(payload).At("changed"), "false");
  EXPECT_EQ(JsonAt(Listed(), "edited_at"), "(absent)");

  payload.replace(payload.find("three"), 5, "THREE");
  const Response edited = Edit(payload);
  EXPECT_EQ(edited.At("changed"), "true");
  EXPECT_EQ(edited.At("id"), id_);
  EXPECT_EQ(edited.At("source"), "http");
  EXPECT_THAT(edited.body, Not(HasSubstr("secret")));
  EXPECT_EQ(Edit(payload).At("changed"), "false");
  EXPECT_THAT(broker_.Cli({"dead", "list"}).out, HasSubstr("(edited)"));
  EXPECT_THAT(broker_.Cli({"trace", id_}).out, HasSubstr("Its payload was edited at"));

  const std::string slip = Delivered();
  EXPECT_EQ(JsonAt(slip, "spares 1"), R"({"holder":"THREE","card_number":"secret-4","pin":0})");
  for (const char* secret : {"secret-1", "secret-2", "secret-3", "secret-5", "secret-6", R"("pin":7)"})
    EXPECT_THAT(slip, HasSubstr(secret));
}

TEST_F(EditTest, APatchSetsClearsAndKeeps) {
  const test_support::Finished edited = broker_.Cli(
      {"dead", "edit", "--id", id_, "-"},
      R"({"refusal": null, "card": {"cardNumber": "new"}, "byHolder": {"four": null, "five": {"holder": "5"}},
          "spares": [{"holder": "three", "card_number": "***", "pin": "***"}]})");
  ASSERT_EQ(edited.exit_code, 0) << edited;
  EXPECT_EQ(JsonAt(edited.out, "card card_number"), "***");
  const std::string slip = Delivered();
  EXPECT_EQ(JsonAt(slip, "refusal"), "");
  EXPECT_EQ(JsonAt(slip, "cents"), "5");
  EXPECT_EQ(JsonAt(slip, "card"), R"({"holder":"one","card_number":"new","pin":7})");
  EXPECT_EQ(JsonAt(slip, "by_holder"), R"({"five":{"holder":"5","card_number":"","pin":0}})");
  EXPECT_EQ(JsonAt(slip, "spares"), R"([{"holder":"three","card_number":"secret-4","pin":0}])");
}

TEST_F(EditTest, APatchThatDoesNotFitChangesNothing) {
  const std::string before = Listed();
  for (const auto& [patch, cause] : std::vector<std::pair<std::string, std::string>>{
           {R"({"refusal": "", "cents": "many"})", "cents"},
           {R"({"refusl": ""})", "did you mean"},
           {R"({"refusl": null})", "refusl"},
           {R"({"by_holder": {}, "byHolder": {}})", "twice"},
           {"[1]", "must be an object"},
           {"null", "must be an object"},
           {"{", "JSON"},
           {R"({"by_holder": {"new": {"card_number": "***"}}})", "not clear which masked value"},
           {R"({"spares": [{"holder": "changed", "card_number": "***"}]})", "spares[0].card_number"},
           {R"({"spares": [{"holder": "changed"}]})", "spares[0] leaves out"},
           {R"({"attachment": {"@type": "type.googleapis.com/bank.Slip"}})", "its type cannot change"},
           {R"({"spares": [{"holder": "two"}, {"holder": "three"}]})", "leaves out"}}) {
    const Response refused = Edit(patch);
    EXPECT_TRUE(IsError(refused, 400, cause)) << patch;
    EXPECT_THAT(refused.body, Not(HasSubstr("secret")));
    EXPECT_EQ(broker_.Cli({"dead", "edit", "--id", id_, patch}).exit_code, 1) << patch;
  }
  EXPECT_EQ(Listed(), before);
  EXPECT_TRUE(IsError(Edit("{}", "?application=Other"), 404, "no dead letter"));
}

TEST_F(EditTest, FieldsOfANewerSchemaStayAndAnUnreadablePayloadCanBeReplaced) {
  const std::string newer = broker_.folder().Write("newer.proto", R"(
      syntax = "proto3";
      package bank;
      import "google/protobuf/empty.proto";
      service Teller { rpc File(Slip) returns (google.protobuf.Empty); }
      message Slip { string refusal = 3; string card = 4; string coupon = 77; })");
  const auto fail = [&](const std::string& json) {
    const Bank bank(broker_);
    id_ =
        JsonAt(broker_.Cli({"call", "Bank", "bank.Teller/File", json, "--proto", newer, "--json"}).out, "id");
    ASSERT_TRUE(Eventually([&] { return Traced(id_, "state") == "dead"; }));
  };
  fail(R"({"refusal": "no", "coupon": "free"})");
  EXPECT_EQ(Edit(R"({"refusal": ""})").At("payload @unknown_fields numbers"), "[77]");
  EXPECT_EQ(JsonAt(Delivered(), "@unknown_fields base64"), "6gQEZnJlZQ==");

  fail(R"({"card": "~"})");
  EXPECT_TRUE(IsError(Edit(R"({"cents": 3})"), 400, "replace it whole"));
  EXPECT_EQ(Edit(R"({"cents": 3})", "?replace=true").At("payload cents"), "3");
}

TEST_F(EditTest, ARawPayloadIsPatchedIfItIsJsonAndElseReplaced) {
  id_ = FailRaw(R"({"size": 12345678901234567890, "tags": {"a": 1}})");
  EXPECT_EQ(Edit(R"({"tags": {"a": null, "b": [2]}})").At("payload_text"),
            R"({"size":12345678901234567890,"tags":{"b":[2]}})");
  id_ = FailRaw("plain text");
  EXPECT_TRUE(IsError(Edit("{}"), 400, "not JSON"));
  EXPECT_EQ(broker_.Cli({"dead", "edit", "--id", id_, "--replace", "better text"}).out, "better text\n");
}

TEST_F(EditTest, OnlyTheNamedCopyOfAnEventIsEdited) {
  for (const std::string name : {"Left", "Right"})
    broker_.Cli({"app", "add", name, "--attempts", "1", "--subscribe", "news"});
  id_ = http_.Post("/api/v1/publish/news", R"({"text": ")" + std::string(300'000, 'x') + R"("})").At("id");
  for (const std::string name : {"Left", "Right"}) broker_.Cli({"receive", name, "--count", "1", "--reject"});
  EXPECT_TRUE(IsError(Edit(R"({"text": "short"})"), 400, "Left and Right"));
  EXPECT_EQ(Edit(R"({"text": "short"})", "?application=Left").At("changed"), "true");
  broker_.Cli({"dead", "retry", "--id", id_});
  EXPECT_EQ(broker_.Cli({"receive", "Left", "--count", "1"}).out, "{\"text\":\"short\"}\n");
  EXPECT_GT(broker_.Cli({"receive", "Right", "--count", "1"}).out.size(), 300'000);
}

}  // namespace
}  // namespace waybill::http_test
