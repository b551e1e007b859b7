// The commands for events and state: publish, app subscribe, and state.
#include "tests/e2e/fixture.h"
#include "waybill/client.h"
#include "waybill/saga.h"
#include "waybill/service_application.h"
#include "worker.waybill.h"

namespace waybill::e2e_test {
namespace {

using e2e::Task;
using ::testing::EndsWith;
using EventsTest = BrokerTest;

TEST_F(EventsTest, PublishCountsItsSubscribers) {
  const Finished unheard = Cli({"publish", "orders.placed", "--lines"}, "a\nb\n");
  EXPECT_THAT(Lines(unheard.out), ElementsAre(EndsWith(" 0 subscribers"), EndsWith(" 0 subscribers")));
  EXPECT_THAT(Lines(unheard.err), ElementsAre(HasSubstr("no application subscribes to orders.placed")));
  EXPECT_EQ(unheard.exit_code, 0);

  CliLine({"app", "add", "Mail", "--subscribe", "orders.*", "--subscribe", "users.new"});
  EXPECT_EQ(CliLine({"app", "subscribe", "Audit", "#"}), "subscribed Audit");
  EXPECT_THAT(Cli({"app", "list"}), Prints(HasSubstr("orders.*, users.new\n")));
  const Finished heard = Cli({"publish", "orders.placed", "c"});
  EXPECT_THAT(heard, Prints(EndsWith(" 2 subscribers\n")));
  EXPECT_THAT(heard.err, IsEmpty());
  const std::string line = CliLine({"publish", "prices", "--lines", "--json"}, "\nd\n");
  EXPECT_EQ(JsonAt(line, "line"), "2");
  EXPECT_EQ(JsonAt(line, "subscribers"), "1");
  EXPECT_THAT(Cli({"receive", "Audit", "--count", "2"}), Prints("c\nd\n"));

  EXPECT_EQ(CliLine({"app", "unsubscribe", "Audit", "#"}), "unsubscribed Audit");
  EXPECT_THAT(CliLine({"publish", "prices"}, "e"), EndsWith(" 0 subscribers"));
}

TEST_F(EventsTest, ARepeatedPublishGivesTheFirstAnswer) {
  CliLine({"app", "subscribe", "Audit", "#"});
  const std::vector<std::string> publish{"publish", "prices", "a", "--idempotency-key", "k"};
  const Finished first = Cli(publish);
  const Finished repeat = Cli(publish);
  EXPECT_THAT(repeat, Prints(first.out));
  EXPECT_THAT(repeat.err, IsEmpty());
  EXPECT_EQ(StatusOf("Audit").messages(), 1U);
}

TEST_F(EventsTest, CancelWithAnApplicationLeavesTheOtherCopies) {
  for (const char* application : {"Audit", "Mail"}) CliLine({"app", "subscribe", application, "#"});
  const std::string id = JsonAt(CliLine({"publish", "prices", "a", "--json"}), "id");
  EXPECT_THAT(Cli({"cancel", id, "--app", "Mail"}), Prints("cancelled 1 message\n"));
  EXPECT_EQ(StatusOf("Mail").messages(), 0U);
  EXPECT_THAT(Cli({"receive", "Audit", "--count", "1"}), Prints("a\n"));
}

TEST_F(EventsTest, StatusCountsDroppedEventsOnceThereAreAny) {
  CliLine({"app", "add", "Audit", "--subscribe", "prices", "--max-messages", "1", "--overflow", "drop"});
  EXPECT_THAT(Cli({"status"}), Prints(Not(HasSubstr("DROPPED"))));
  EXPECT_EQ(JsonAt(CliLine({"status", "--json"}), "drops"), "(absent)");

  for (const char* topic : {"prices", "prices", "prices", "weather"})
    ASSERT_EQ(Cli({"publish", topic, "a"}).exit_code, 0);
  EXPECT_THAT(Cli({"status"}), Prints(AllOf(ContainsRegex("DROPPED-EVENTS\nAudit +0 +2\n"),
                                            ContainsRegex("\n1 +events without a subscriber"),
                                            ContainsRegex("\n2 +events for full applications"))));
  const std::string json = CliLine({"status", "--json"});
  EXPECT_EQ(JsonAt(json, "applications.0.dropped"), "2");
  EXPECT_EQ(JsonAt(json, "drops.overflow_events"), "2");
  EXPECT_EQ(JsonAt(json, "drops.unsubscribed_events"), "1");
}

TEST_F(EventsTest, StatusCountsWhatASlowWatcherHasMissed) {
  const Client client = Client::Connect("Screen", {.broker = broker_.address()}).value();
  const absl::StatusOr<Watcher> watcher = client.Watch("ticks");
  ASSERT_EQ(watcher.status(), absl::OkStatus());
  for (int i = 0; i < 120; ++i)
    ASSERT_EQ(client.Publish("ticks", std::string(100'000, 'x')).status(), absl::OkStatus());
  absl::StatusOr<Watched> next = watcher->Next(absl::Seconds(30));
  while (next.ok() && !std::holds_alternative<WatchGap>(*next)) next = watcher->Next(absl::Seconds(30));
  ASSERT_EQ(next.status(), absl::OkStatus());
  EXPECT_THAT(Cli({"status"}), Prints(ContainsRegex("\n[0-9]+ +events that a slow watcher has missed")));
}

TEST_F(EventsTest, TypedEventsAreShownAsJson) {
  ServiceApplication audit("Audit", {.broker = broker_.address()});
  audit.Subscribe<Task>("tasks.*", [](Context&, const Task&) { return absl::OkStatus(); });
  ASSERT_EQ(audit.Start(), absl::OkStatus());
  ASSERT_EQ(audit.Shutdown(), absl::OkStatus());
  Task task;
  task.set_number(7);
  ASSERT_EQ(Connect("Shop").Publish("tasks.new", task).status(), absl::OkStatus());

  EXPECT_EQ(JsonAt(CliLine({"app", "list", "--json"}), "subscriptions.0.method"), "waybill.event/e2e.Task");
  const std::string waiting = CliLine({"queue", "peek", "Audit", "--json"});
  EXPECT_EQ(JsonAt(waiting, "topic"), "tasks.new");
  EXPECT_EQ(JsonAt(waiting, "payload.number"), "7");
  EXPECT_EQ(JsonAt(CliLine({"receive", "Audit", "--count", "1"}), "number"), "7");
}

// Adds up the numbers of each account's tasks.
class Adder final : public e2e::WorkerSkeleton {
 public:
  absl::Status Work(Context& context, const Task& task) override {
    Task& total = context.State<Task>();
    total.set_number(total.number() + task.number());
    return absl::OkStatus();
  }
};

class StateTest : public BrokerTest {
 protected:
  // Has the service handle each task, and stops it.
  void Handle(Service& service, const std::vector<std::string>& tasks) const {
    ServiceApplication worker("Worker", {.broker = broker_.address()});
    ASSERT_EQ(worker.Add(service).Start(), absl::OkStatus());
    for (const std::string& task : tasks) CliLine({"call", "Worker", "e2e.Worker/Work", task});
    ASSERT_TRUE(Eventually([&] { return StatusOf("Worker").handled() == tasks.size(); }));
  }
};

TEST_F(StateTest, ListsShowsAndDropsStates) {
  Adder adder;
  Handle(adder, {R"({"account": "a", "number": 2})", R"({"account": "a", "number": 3})",
                 R"({"account": "b\n", "number": 1})"});
  EXPECT_THAT(
      Lines(Cli({"state", "list", "Worker"}).out),
      ElementsAre(HasSubstr("KEY"), ContainsRegex(R"(^a +- +e2e.Task +\{"number":5)"), HasSubstr(R"(b\n )")));
  const Finished first = Cli({"state", "list", "Worker", "--limit", "1", "--json"});
  EXPECT_EQ(JsonAt(first.out, "state.number"), "5");
  EXPECT_THAT(first.err, HasSubstr("there are more"));
  EXPECT_EQ(JsonAt(CliLine({"state", "show", "Worker", "b\n"}), "number"), "1");

  EXPECT_EQ(CliLine({"state", "drop", "Worker", "a"}), "dropped 1 state");
  EXPECT_THAT(Cli({"state", "show", "Worker", "a"}), Fails(1, R"(no state for key "a")"));
  EXPECT_THAT(Cli({"state", "list", "Wroker"}), Fails(1, R"(did you mean "Worker"?)"));
}

TEST_F(StateTest, ShowsASagasPhaseAndData) {
  using TaskSaga = Saga<Task, Task::Action>;
  TaskSaga saga("e2e.Worker");
  saga.StartOn(e2e::WorkerMethods::kWork, [](TaskSaga::Step& step, const Task& task) {
    step.data() = task;
    step.Become(Task::HOLD, absl::Hours(1));
  });
  Handle(saga, {R"({"account": "order-7", "number": 12})"});
  EXPECT_THAT(Cli({"state", "list", "Worker"}),
              Prints(ContainsRegex(R"(order-7 +HOLD +e2e.Task +\{"number":12)")));
  EXPECT_EQ(JsonAt(CliLine({"state", "list", "Worker", "--json"}), "phase"), "HOLD");
  const std::string shown = CliLine({"state", "show", "Worker", "order-7"});
  EXPECT_EQ(JsonAt(shown, "data.number"), "12");
  EXPECT_EQ(StateOf(JsonAt(shown, "timer")), "delayed");
}

}  // namespace
}  // namespace waybill::e2e_test
