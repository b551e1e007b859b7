// `waybill call`, `waybill result` and `waybill gen --from`.
#include "codegen/protobuf_version.h"
#include "tests/e2e/fixture.h"

namespace waybill::e2e_test {
namespace {

using CallTest = BrokerTest;

TEST_F(CallTest, PrintsTheReplyAsJson) {
  const auto worker = StartWorker();
  EXPECT_THAT(Cli({"call", "Worker", "e2e.Worker/Square", R"({"number": 7})"}), Prints("{\"square\":49}\n"));
  EXPECT_THAT(Cli({"call", "Worker@local", "e2e.Worker/Square", "{}"}), Prints("{\"square\":0}\n"));
  EXPECT_THAT(
      Cli({"call", "Worker", "e2e.Worker/SquareLater"}, "\xEF\xBB\xBF{\r\n\r\n\"number\": 3\r\n}\r\n"),
      Prints("{\"square\":9}\n"));
  const std::string json =
      CliLine({"call", "Worker", "e2e.Worker/Square", "-", "--json"}, R"({"number": 2})");
  EXPECT_EQ(JsonAt(json, "reply.square"), "4");
}

TEST_F(CallTest, PingsWithoutReadingItsInput) {
  const auto worker = StartWorker();
  const auto ping = StartProgram({"waybill", "call", "Worker", "waybill.Instance/Ping"});
  ASSERT_EQ(ping->Wait(), 0) << ping->err();
  EXPECT_EQ(JsonAt(ping->out(), "application"), "Worker");
  EXPECT_EQ(JsonAt(ping->out(), "services.0.name"), "e2e.Worker");
}

TEST_F(CallTest, AServiceThatNeverRanNeedsItsProtoFile) {
  std::vector<std::string> call{"call", "Worker", "e2e.Worker/Work", R"({"number": 1})"};
  EXPECT_THAT(Cli(call), Fails(1, "--proto FILE"));
  call.insert(call.end(), {"--proto", kWorkerProto});
  EXPECT_EQ(StateOf(CliLine(call)), "no_instance");
  StartWorker()->AwaitLine("finished 1.");
}

TEST_F(CallTest, TakesRuleAndKeyFromTheSchemaThatTheBrokerKept) {
  StartWorker().reset();
  broker_.Kill();
  broker_.Start();
  std::vector<std::string> call{"call", "Worker", "e2e.Worker/Work", R"({"account": "A-1"})"};
  std::string report = CliLine({"trace", CliLine(call), "--json"});
  EXPECT_EQ(JsonAt(report, "delivery"), "persistent");
  EXPECT_EQ(JsonAt(report, "key"), "A-1");

  call.insert(call.end(), {"--key", "B-2", "--delivery", "transient", "--header", "a=1", "--header", "b=2"});
  report = CliLine({"trace", CliLine(call), "--json"});
  EXPECT_EQ(JsonAt(report, "delivery"), "transient");
  EXPECT_EQ(JsonAt(report, "key"), "B-2");
  EXPECT_EQ(JsonAt(report, "headers.1.name"), "b");
  EXPECT_THAT(Cli({"call", "Worker", "e2e.Worker/Square", "{}"}), Fails(1, "UNAVAILABLE"));
}

TEST_F(CallTest, NamesTheNearestServiceMethodOrField) {
  const auto worker = StartWorker();
  const auto call = [&](const char* method, const char* json) {
    return Cli({"call", "Worker", method, json});
  };
  EXPECT_THAT(call("e2e.Wroker/Work", "{}"), Fails(1, R"(did you mean "e2e.Worker"?)"));
  EXPECT_THAT(call("e2e.Idler/Rest", "{}"), Fails(1, R"(no service "e2e.Idler")"));
  EXPECT_THAT(call("e2e.Worker/square", "{}"), Fails(1, R"(did you mean "Square"?)"));
  EXPECT_THAT(call("e2e.Worker/Dance", "{}"), Fails(1, "there are: Work, Square"));
  EXPECT_THAT(call("e2e.Worker/Watch", "{}"), Fails(1, "UNIMPLEMENTED"));
  EXPECT_THAT(call("e2e.Worker/Work", R"({"numbr": 1})"), Fails(1, R"(did you mean "number"?)"));
  EXPECT_THAT(call("e2e.Worker/Work", R"({"subtasks": {"x": {"nope": ""}}})"),
              Fails(1, R"(did you mean "note"?)"));
  EXPECT_THAT(call("e2e.Worker/Work", R"({"number": "many"})"), Fails(1, "not a valid e2e.Task"));
  EXPECT_THAT(call("e2e.Worker/Work", R"({"number": 1)"), Fails(1, "not JSON"));
  EXPECT_THAT(call("e2e.Worker/Work", "{\n,}"), Fails(1, "line 2"));
  EXPECT_THAT(Cli({"call", "Worker", "e2e.Worker/Work"}, "\n"), Fails(2, "give the e2e.Task as JSON"));
  EXPECT_THAT(worker->out(), IsEmpty());
}

TEST_F(CallTest, AHandlersErrorIsACertainFailureAndStaysText) {
  const auto worker = StartWorker();
  EXPECT_THAT(
      Cli({"call", "Worker", "e2e.Worker/Square", R"({"action": "fail", "note": "no\u001b[2J\nway"})"}),
      Fails(1, "FAILED_PRECONDITION: no\\x1b[2J\\nway\n"));
}

TEST_F(CallTest, AWorkerThatDiesInADirectCallLeavesTheOutcomeUnknown) {
  const auto worker = StartWorker();
  EXPECT_THAT(Cli({"call", "Worker", "e2e.Worker/Square", R"({"action": "EXIT"})"}),
              Fails(3, "outcome is unknown"));
}

TEST_F(CallTest, ATimeoutOnlyStopsTheWaiting) {
  const Finished call = Cli({"call", "Worker", "e2e.Worker/SquareLater", R"({"number": 5})", "--proto",
                             kWorkerProto, "--timeout", "2s"});
  ASSERT_THAT(call, Fails(3, "see: waybill trace "));
  const std::string id = call.err.substr(call.err.rfind(' ') + 1);
  const auto worker = StartWorker();
  EXPECT_THAT(Cli({"result", id}), Prints("{\"square\":25}\n"));
}

TEST_F(CallTest, AResultOutlivesItsCallerAndTheBroker) {
  const std::string id = CliLine(
      {"call", "Worker", "e2e.Worker/Square", R"({"number": 6})", "--proto", kWorkerProto, "--no-wait"});
  EXPECT_THAT(Cli({"result", id, "--timeout", "100ms"}), Fails(3, "no result yet"));
  const auto worker = StartWorker();
  EXPECT_THAT(Cli({"result", id}), Prints("{\"square\":36}\n"));

  broker_.Kill();
  broker_.Start();
  EXPECT_EQ(JsonAt(CliLine({"result", id, "--json"}), "reply.square"), "36");
  EXPECT_THAT(Cli({"result", "local.0123456789abcdef.1"}), Fails(1, "NOT_FOUND"));

  const std::string cancelled =
      CliLine({"call", "Worker", "e2e.Worker/SquareLater", "{}", "--no-wait", "--delay", "1h"});
  CliLine({"cancel", cancelled});
  EXPECT_THAT(Cli({"result", cancelled}), Fails(1, "the message was cancelled"));
}

TEST_F(CallTest, AnUndecodablePayloadIsADeadLetterAndTheNextCallRuns) {
  const auto worker = StartWorker();
  const std::string other_schema = broker_.folder().Write("other.proto", R"(
      syntax = "proto3";
      package e2e;
      import "google/protobuf/empty.proto";
      service Worker { rpc Work(Task) returns (google.protobuf.Empty); }
      message Task { bytes subtasks = 5; })");
  CliLine({"call", "Worker", "e2e.Worker/Work", R"({"subtasks": "/w=="})", "--proto", other_schema});
  CliLine({"call", "Worker", "e2e.Worker/Work", R"({"number": 2})"});
  worker->AwaitLine("finished 2.");

  ASSERT_TRUE(Eventually([&] { return StatusOf("Worker").dead() == 1; }));
  const std::string letter = CliLine({"dead", "list", "--json"});
  EXPECT_EQ(JsonAt(letter, "reason"), "undecodable");
  EXPECT_EQ(JsonAt(letter, "payload_base64"), "KgH/");
}

TEST_F(CallTest, AMethodThatNoInstanceHasFails) {
  const auto worker = StartWorker();
  EXPECT_THAT(
      Cli({"call", "Worker", "e2e.Idler/Rest", "{}", "--proto", kWorkerProto, "--delivery", "direct"}),
      Fails(1, "e2e.Idler/Rest"));
}

TEST_F(CallTest, GeneratesCodeFromAHostedSchema) {
  EXPECT_THAT(Cli({"gen", "--from", "Worker", "--out", "out"}), Fails(1, "Worker"));
  const auto worker = StartWorker();
  EXPECT_THAT(Cli({"gen", "--from", "Worker", "--out", "out"}), Prints(HasSubstr("out/worker.pb.h\n")));
  EXPECT_THAT(broker_.folder().Read("out/worker.waybill.h"),
              HasSubstr(R"("e2e.Worker/SquareLater", ::waybill::Delivery::kPersistent)"));
}

}  // namespace
}  // namespace waybill::e2e_test
