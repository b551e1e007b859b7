// The operator's commands: trace, cancel, find, status, app, queue and dead.
#include "tests/e2e/fixture.h"

namespace waybill::e2e_test {
namespace {

using ::testing::UnorderedElementsAre;

class AdminTest : public BrokerTest {
 protected:
  // One field of each object that a command lists.
  std::vector<std::string> Listed(std::vector<std::string> arguments, std::string_view field) const {
    arguments.emplace_back("--json");
    const Finished run = Cli(std::move(arguments));
    EXPECT_EQ(run.exit_code, 0) << run;
    std::vector<std::string> values;
    for (const std::string& line : Lines(run.out)) values.push_back(JsonAt(line, field));
    return values;
  }

  std::string DeadLetter(const std::string& application, const std::string& text) const {
    CliLine({"app", "add", application, "--attempts", "1"});
    std::string id = CliLine({"send", application, text});
    CliLine({"receive", application, "--count", "1", "--reject"});
    return id;
  }
};

TEST_F(AdminTest, APeekCanSkipToTheDelayedMessages) {
  for (const char* delivery : {"persistent", "transient"}) {
    CliLine({"send", "Inbox", "now", "--delivery", delivery});
    CliLine({"send", "Inbox", "later", "--delivery", delivery, "--delay", "1h"});
  }
  const std::vector<std::string> lines = Lines(Cli({"queue", "peek", "Inbox", "--delayed", "--json"}).out);
  EXPECT_THAT(lines, AllOf(SizeIs(2), ::testing::Each(HasSubstr("later"))));
}

TEST_F(AdminTest, TraceSaysWhyAMessageWaits) {
  const std::string first = CliLine({"send", "Inbox", "a", "--key", "order-7"});
  EXPECT_EQ(CliLine({"trace", first}),
            first + " waits in the queue of Inbox@local because no instance of it is running.");

  const std::string second = CliLine({"send", "Inbox", "b", "--key", "order-7"});
  CliLine({"app", "add", "Inbox", "--retry-first", "1h", "--retry-max", "1h"});
  CliLine({"receive", "Inbox", "--count", "1", "--reject"});
  EXPECT_THAT(CliLine({"trace", first}),
              ContainsRegex("after 1 failed attempt, and is tried again at 20.*Last error: UNAVAILABLE"));
  EXPECT_THAT(CliLine({"trace", second}), HasSubstr(R"(behind an earlier message with the key "order-7")"));

  const std::string later = CliLine({"send", "Inbox", "c", "--at", "2099-01-31 09:00 +01:00"});
  EXPECT_THAT(CliLine({"trace", later}),
              HasSubstr("is delayed at Inbox@local until 2099-01-31T08:00:00.000Z"));
  EXPECT_THAT(Cli({"trace", "local.0123456789abcdef.1"}), Fails(1, "local.0123456789abcdef.1"));
}

TEST_F(AdminTest, OnlyAWaitingMessageCanBeCancelled) {
  const std::string waiting = CliLine({"send", "Inbox", "never", "--delay", "1h"});
  EXPECT_THAT(Cli({"cancel", waiting}), Prints("cancelled 1 message\n"));
  EXPECT_THAT(CliLine({"trace", waiting}), HasSubstr("was cancelled"));

  const auto worker = StartWorker();
  const std::string running = CliLine({"call", "Worker", "e2e.Worker/Work", R"({"action": "HOLD"})"});
  worker->AwaitLine("started");
  EXPECT_THAT(CliLine({"trace", running}), HasSubstr("is with an instance of Worker@local, for attempt 1"));
  EXPECT_THAT(Cli({"cancel", running}), Fails(1, "FAILED_PRECONDITION"));
  worker->CloseInput();
  ASSERT_TRUE(Eventually([&] { return StateOf(running) == "handled"; }));
  EXPECT_THAT(CliLine({"trace", running}), HasSubstr("was handled by Worker@local at 20"));
}

TEST_F(AdminTest, FindsByKeyIdempotencyKeyAndTime) {
  const std::string handled = CliLine({"send", "Inbox", "a", "--key", "order-7"});
  CliLine({"receive", "Inbox", "--count", "1"});
  const std::string waiting = CliLine({"send", "Other", "b", "--key", "order-7"});
  const std::string once = CliLine({"send", "Inbox", "c", "--idempotency-key", "invoice-7"});

  EXPECT_THAT(Listed({"find", "--key", "order-7"}, "id"), UnorderedElementsAre(handled, waiting));
  EXPECT_THAT(Listed({"find", "--idempotency-key", "invoice-7"}, "id"), ElementsAre(once));
  EXPECT_THAT(Listed({"find", "Inbox", "--since", "1h"}, "id"), UnorderedElementsAre(handled, once));
  EXPECT_THAT(Listed({"find", "--until", "1h"}, "id"), IsEmpty());
  EXPECT_THAT(Listed({"find", "--since", "2099-01-31"}, "id"), IsEmpty());
  EXPECT_THAT(Cli({"find", "Other"}), Prints(ContainsRegex(waiting + " +Other +no_instance")));
}

TEST_F(AdminTest, StatusCountsInstancesAndMessages) {
  const auto worker = StartWorker();
  CliLine({"send", "Worker", "12345", "--delay", "1h"});
  EXPECT_THAT(Cli({"status"}),
              Prints(ContainsRegex("^node local, .*\nWorker +1 +1 +5 B +0 +1 +0 +0 +e2e.Worker 2.1")));

  const std::string json = CliLine({"status", "--json"});
  EXPECT_EQ(JsonAt(json, "disk"), "open");
  EXPECT_EQ(JsonAt(json, "applications.0.name"), "Worker");
  EXPECT_EQ(JsonAt(json, "applications.0.delayed"), "1");
  EXPECT_EQ(JsonAt(json, "applications.0.services.0.version"), "2.1");
}

TEST_F(AdminTest, AnAddedApplicationLastsUntilItIsRemoved) {
  EXPECT_THAT(Cli({"app", "add", "Mail", "--attempts", "unlimited", "--retry-max", "1m", "--max-size", "1MiB",
                   "--hold-key-on-dead-letter", "--faults", "Alarms"}),
              Prints("added Mail\n"));
  broker_.Kill();
  broker_.Start();
  EXPECT_THAT(Cli({"app", "list"}),
              Prints(ContainsRegex("Mail +added +unlimited +- +1m +- +- +1.0 MiB +yes +Alarms")));
  EXPECT_THAT(Listed({"app", "list"}, "settings.retry_max_ms"), ElementsAre("60000"));

  CliLine({"send", "Mail", "hi"});
  EXPECT_THAT(Cli({"app", "remove", "Mail"}), Fails(1, "Mail"));
  CliLine({"queue", "purge", "Mail"});
  EXPECT_EQ(JsonAt(CliLine({"app", "remove", "Mail", "--json"}), "removed"), "Mail");
  EXPECT_THAT(Listed({"app", "list"}, "name"), IsEmpty());
}

TEST_F(AdminTest, TheFileAndTheFlagsGiveTheSameSettings) {
  CliLine({"app",
           "add",
           "ByFlags",
           "--attempts",
           "3",
           "--retry-first",
           "2s",
           "--retry-max",
           "1m",
           "--handler-timeout",
           "100us",
           "--max-messages",
           "7",
           "--max-size",
           "1KiB",
           "--overflow",
           "Drop",
           "--hold-key-on-dead-letter",
           "--faults",
           "Alarms",
           "--subscribe",
           "a.*",
           "--subscribe",
           "b.#",
           "--caller",
           "Shop",
           "--endpoint-concurrency",
           "2",
           "--endpoint-authority",
           "/ca.pem"});
  broker_.Reload(R"([[application]]
      name = "ByFile"
      retry = { attempts = 3, first = "2s", max = "1m" }
      handler_timeout = "100us"
      max_messages = 7
      max_size = "1KiB"
      overflow = "drop"
      hold_key_on_dead_letter = true
      faults = "Alarms"
      subscribe = ["a.*", "b.#"]
      callers = "Shop"
      endpoint_options = { concurrency = 2, authority = "/ca.pem" })");
  ASSERT_TRUE(EventuallyPrints(broker_, {"app", "list"}, "ByFile +file"));
  const std::string settings =
      R"("settings":{"attempts":3,"retry_first_ms":2000,"retry_max_ms":60000,"handler_timeout_ms":1,)"
      R"("max_messages":7,"max_bytes":1024,"overflow":"drop","rate":"","burst":0,"max_running":0,)"
      R"("rate_per_tenant":"","max_running_per_tenant":0,"max_messages_per_tenant":0,)"
      R"("hold_key_on_dead_letter":true,"faults":"Alarms",)"
      R"("schema_changes":"warn","deploy_grace_ms":0,"proto":[],"proto_import_dirs":[],)"
      R"("nodes":[],"partitions":0,"subscribe":["a.*","b.#"],"services":[],"callers":["Shop"],"endpoints":[],)"
      R"("endpoint_options":{"concurrency":2,"timeout_ms":0,"max_reply_bytes":0,"secret_file":"",)"
      R"("secret_env":"","authority":"/ca.pem","format":"protobuf","atomic":false,"account":"",)"
      R"("certificate":"","key":""},"methods":[]})";
  EXPECT_THAT(Lines(Cli({"app", "list", "--json"}).out),
              ElementsAre(HasSubstr(settings), HasSubstr(settings)));
  EXPECT_THAT(Cli({"app", "list"}), Prints(ContainsRegex("ByFlags +overflow +drop\n")));
  EXPECT_THAT(Cli({"app", "add", "Mail", "--overflow", "keep"}), Fails(2, "is not refuse or drop"));
}

TEST_F(AdminTest, ListsWhatAMethodOverrides) {
  broker_.Reload(
      "[[application]]\nname = 'Mail'\nmethod = [{ name = 'a.B/C', retry.attempts = 'unlimited' }]");
  EXPECT_TRUE(EventuallyPrints(broker_, {"app", "list"}, "Mail +retry.attempts of a.B/C +unlimited"));
  EXPECT_THAT(
      CliLine({"app", "list", "--json"}),
      HasSubstr(
          R"([{"attempts":-1,"retry_first_ms":0,"retry_max_ms":0,"handler_timeout_ms":0,"rate":"","burst":0,)"
          R"("max_running":0,"rate_per_tenant":"","max_running_per_tenant":0,"max_messages_per_tenant":0,)"
          R"("name":"a.B/C"}])"));
}

TEST_F(AdminTest, APausedQueueAcceptsAndShowsButDoesNotDeliver) {
  const auto worker = StartWorker();
  EXPECT_THAT(Cli({"queue", "pause", "Worker"}), Prints("paused Worker\n"));
  const std::string id = CliLine({"call", "Worker", "e2e.Worker/Work", R"({"number": 8})"});
  EXPECT_THAT(CliLine({"trace", id}), HasSubstr("because that queue is paused"));
  EXPECT_THAT(Listed({"queue", "peek", "Worker"}, "payload.number"), ElementsAre("8"));
  EXPECT_THAT(worker->out(), IsEmpty());

  EXPECT_THAT(Cli({"queue", "resume", "Worker"}), Prints("resumed Worker\n"));
  worker->AwaitLine("finished 8.");
  EXPECT_THAT(Cli({"queue", "pause", "Wroker"}), Fails(1, R"(did you mean "Worker"?)"));
}

TEST_F(AdminTest, PeekAndPurgeWalkALongQueue) {
  std::vector<std::string> texts;
  std::string input;
  for (int i = 0; i < 2500; ++i) input += texts.emplace_back(std::to_string(i)) + "\n";
  ASSERT_EQ(Cli({"send", "Inbox", "--lines"}, input).exit_code, 0);

  const Finished some = Cli({"queue", "peek", "Inbox", "--json"});
  EXPECT_THAT(Lines(some.out), SizeIs(100));
  EXPECT_THAT(some.err, HasSubstr("there are more"));
  EXPECT_THAT(Cli({"queue", "peek", "Inbox", "--limit", "2500"}).err, IsEmpty());
  EXPECT_EQ(Listed({"queue", "peek", "Inbox", "--limit", "unlimited"}, "payload_text"), texts);

  EXPECT_THAT(Cli({"queue", "purge", "Inbox"}), Prints("purged 2500 messages\n"));
  EXPECT_THAT(Cli({"queue", "peek", "Inbox"}), Prints(""));
}

TEST_F(AdminTest, NoControlCharacterReachesTheTerminal) {
  const std::string text = "é\x1B[2J\n\xC2\x9B\xE2\x80\xAE";
  CliLine({"send", "Inbox", text + "\xFF", "--key", text});
  const std::string escaped = R"(é\x1b[2J\n\xc2\x9b\xe2\x80\xae)";
  EXPECT_THAT(Cli({"queue", "peek", "Inbox"}), Prints(HasSubstr(escaped + "  " + escaped + "\\xff\n")));
  const std::string json = CliLine({"queue", "peek", "Inbox", "--json"});
  EXPECT_THAT(json, HasSubstr("\"key\":\"é\\u001b[2J\\u000a\\u009b\\u202e\""));
  EXPECT_EQ(JsonAt(json, "key"), text);
}

TEST_F(AdminTest, ADeadLetterShowsItsReasonErrorAndPayload) {
  const std::string id = DeadLetter("Inbox", "unwanted");
  const std::string letter = CliLine({"dead", "list", "--id", id, "--json"});
  EXPECT_EQ(JsonAt(letter, "state"), "dead");
  EXPECT_EQ(JsonAt(letter, "reason"), "exhausted");
  EXPECT_EQ(JsonAt(letter, "attempts"), "1");
  EXPECT_EQ(JsonAt(letter, "last_error.code"), "UNAVAILABLE");
  EXPECT_EQ(JsonAt(letter, "payload_text"), "unwanted");
  EXPECT_THAT(Cli({"dead", "list"}), Prints(ContainsRegex("Inbox +exhausted +1 .*unwanted\n")));
  EXPECT_THAT(CliLine({"trace", id}), HasSubstr("(exhausted): it has used up its 1 attempt"));
}

TEST_F(AdminTest, AMessageExpiresWhileNoInstanceRuns) {
  CliLine({"send", "Late", "stale", "--ttl", "1ms"});
  ASSERT_TRUE(Eventually([&] { return StatusOf("Late").dead() == 1; }));
  EXPECT_THAT(Listed({"dead", "list", "Late"}, "reason"), ElementsAre("expired"));
}

TEST_F(AdminTest, RetriesOneAnApplicationsOrAll) {
  const std::string one = DeadLetter("A", "a1");
  for (const char* application : {"A", "A", "B", "C"}) DeadLetter(application, "more");
  EXPECT_THAT(Cli({"dead", "retry", "--id", one}), Prints("retried 1 dead letter\n"));
  EXPECT_THAT(Cli({"dead", "retry", "--id", one}), Fails(1, one));
  EXPECT_THAT(Cli({"receive", "A", "--count", "1"}), Prints("a1\n"));
  EXPECT_THAT(Cli({"dead", "retry", "A"}), Prints("retried 2 dead letters\n"));
  EXPECT_THAT(Cli({"dead", "retry", "--json"}), Prints("{\"retried\":2}\n"));
  EXPECT_THAT(Cli({"receive", "C", "--count", "1"}), Prints("more\n"));
}

TEST_F(AdminTest, SelectsDeadLettersByReason) {
  const std::string exhausted = DeadLetter("Inbox", "unwanted");
  const std::string expired = CliLine({"send", "Inbox", "stale", "--ttl", "1ms"});
  ASSERT_TRUE(Eventually([&] { return StatusOf("Inbox").dead() == 2; }));
  EXPECT_THAT(Listed({"dead", "list", "--reason", "Expired"}, "id"), ElementsAre(expired));
  EXPECT_THAT(Cli({"dead", "retry", "--reason", "failed"}), Prints("retried 0 dead letters\n"));
  EXPECT_THAT(Cli({"dead", "drop", "--reason", "expired"}), Fails(2, "--all"));
  EXPECT_THAT(Cli({"dead", "drop", "--reason", "expired", "--all"}), Prints("dropped 1 dead letter\n"));
  EXPECT_THAT(Listed({"dead", "list"}, "id"), ElementsAre(exhausted));
}

TEST_F(AdminTest, APlainRetrySaysHowManyUnseenFailuresItLeft) {
  const auto worker = StartWorker();
  CliLine({"call", "Worker", "e2e.Worker/SquareLater", R"({"action": "FAIL"})", "--no-wait"});
  ASSERT_TRUE(EventuallyPrints(broker_, {"status"}, "UNSEEN-FAILURES.*\nWorker +1 +0"));
  const std::string status = CliLine({"status", "--json"});
  EXPECT_EQ(JsonAt(status, "applications.0.unseen"), "1");
  EXPECT_GT(std::stoll(JsonAt(status, "result_bytes")), 0);
  EXPECT_THAT(Listed({"dead", "list", "--reason", "unseen"}, "reason"), ElementsAre("unseen"));

  const Finished plain = Cli({"dead", "retry", "--json"});
  EXPECT_THAT(plain, Prints("{\"retried\":0,\"unseen_left\":1}\n"));
  EXPECT_THAT(plain.err, HasSubstr("left 1 unseen failure"));
  EXPECT_THAT(Cli({"dead", "retry", "--reason", "unseen"}), Prints("retried 1 dead letter\n"));
}

TEST_F(AdminTest, DropsAllOnlyWhenToldTo) {
  const std::string one = DeadLetter("A", "a1");
  for (const char* application : {"A", "B", "C"}) DeadLetter(application, "more");
  EXPECT_THAT(Cli({"dead", "drop"}), Fails(2, "--all"));
  EXPECT_THAT(Cli({"dead", "drop", ""}), Fails(2, "APP"));
  EXPECT_THAT(Cli({"dead", "drop", "--id", one}), Prints("dropped 1 dead letter\n"));
  EXPECT_EQ(StateOf(one), "dropped");
  EXPECT_THAT(Cli({"dead", "drop", "A"}), Prints("dropped 1 dead letter\n"));
  EXPECT_THAT(Listed({"dead", "list"}, "application"), UnorderedElementsAre("B", "C"));
  EXPECT_THAT(Cli({"dead", "drop", "--all"}), Prints("dropped 2 dead letters\n"));
}

}  // namespace
}  // namespace waybill::e2e_test
