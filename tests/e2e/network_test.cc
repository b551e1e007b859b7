// The commands on a network of brokers.
#include "tests/e2e/fixture.h"

namespace waybill::e2e_test {
namespace {

using ::testing::Contains;

std::string NodeTable(const std::string& name, const BrokerProcess& broker, const std::string& link) {
  return "[[node]]\nname = '" + name + "'\naddress = '" + broker.address() + "'\nlinks = ['" + link + "']\n";
}

// The chain edge - hub - local. The fixture's own broker, where workers run, is its far end.
class NetworkTest : public BrokerTest {
 protected:
  NetworkTest() : BrokerTest("[[node]]\nname = 'hub'\nlinks = ['local']") {}

  void SetUp() override { ASSERT_TRUE(EventuallyAtEdge({"status", "--node", "local"}, "node local,")); }

  std::string AtEdge(std::vector<std::string> arguments) const {
    return OnlyLine(edge_.Cli(std::move(arguments)));
  }

  ::testing::AssertionResult EventuallyAtEdge(const std::vector<std::string>& arguments,
                                              const std::string& regex) const {
    return EventuallyPrints(edge_, arguments, regex);
  }

  BrokerProcess hub_{"broker.node = 'hub'\n" + NodeTable("local", broker_, "hub") +
                     "[[node]]\nname = 'edge'\nlinks = ['hub']"};
  const std::string edge_file_ = "broker.node = 'edge'\n" + NodeTable("hub", hub_, "edge");
  BrokerProcess edge_{edge_file_};
};

TEST_F(NetworkTest, StatusShowsLinksNodesAndWhatWaitsForThem) {
  EXPECT_THAT(edge_.Cli({"status"}), Prints(AllOf(ContainsRegex("hub +up +" + hub_.address()),
                                                  ContainsRegex("local +reachable +hub"))));
  EXPECT_THAT(edge_.Cli({"node", "list"}), Prints(ContainsRegex("edge +this +- +hub")));

  hub_.Kill();
  ASSERT_TRUE(EventuallyAtEdge({"status"}, "hub +down"));
  AtEdge({"send", "Inbox@local", "hello"});
  EXPECT_THAT(edge_.Cli({"status"}), Prints(AllOf(ContainsRegex("hub +down +[0-9.:]+ +1 +5 B +[^- ]"),
                                                  ContainsRegex("local +unreachable"),
                                                  ContainsRegex("Inbox@local +hub +1 +5 B +0"))));
  const std::string json = AtEdge({"status", "--json"});
  EXPECT_EQ(JsonAt(json, "links.0.up"), "false");
  EXPECT_EQ(JsonAt(json, "links.0.messages"), "1");
  EXPECT_EQ(JsonAt(json, "transits.0.name"), "Inbox@local");
  EXPECT_EQ(JsonAt(json, "nodes.2.name"), "local");
  EXPECT_EQ(JsonAt(json, "alarms"), "[]");
  EXPECT_THAT(edge_.Cli({"status", "--node", "local"}), Fails(1, "local"));
}

TEST_F(NetworkTest, TraceFollowsAMessageAndNamesTheNodeItCannotReach) {
  const std::string id = AtEdge({"send", "Inbox@local", "hello"});
  ASSERT_TRUE(
      EventuallyAtEdge({"trace", id}, "^[^ ]+ waits in the queue of Inbox@local because no instance"));
  const std::string time = " +20[-0-9T:.]+Z";
  EXPECT_THAT(edge_.Cli({"trace", id}), Prints(ContainsRegex("DEPARTED\nedge" + time + time + "\nhub" + time +
                                                             time + "\nlocal" + time + " +-\n$")));
  ASSERT_TRUE(EventuallyAtEdge({"trace", id, "--json"}, R"("state":"forwarded".*"state":"forwarded")"));
  EXPECT_EQ(JsonAt(CliLine({"trace", id, "--json"}), "reports.0.next_node"), "hub");

  const std::string received = CliLine({"receive", "Inbox", "--count", "1", "--json"});
  EXPECT_EQ(JsonAt(received, "trail.1.node"), "hub");
  EXPECT_THAT(JsonAt(received, "trail.1.departed_at"), HasSubstr("Z"));
  EXPECT_EQ(JsonAt(received, "trail.2.departed_at"), "(absent)");

  broker_.Kill();
  ASSERT_TRUE(EventuallyAtEdge({"node", "list"}, "local +unreachable"));
  EXPECT_THAT(edge_.Cli({"trace", id}), Prints(AllOf(HasSubstr("was forwarded from node hub to local at 20"),
                                                     HasSubstr("Node local cannot be reached"))));
  EXPECT_EQ(JsonAt(AtEdge({"trace", id, "--json"}), "unreachable.0.node"), "local");
  EXPECT_TRUE(EventuallyAtEdge(
      {"trace", AtEdge({"send", "Inbox@local", "later"})},
      "waits at node (edge|hub) in the queue Inbox@local because the link to (hub|local) is down"));
}

TEST_F(NetworkTest, CallAndResultWorkAcrossHops) {
  const auto worker = StartWorker();
  ASSERT_TRUE(
      EventuallyAtEdge({"call", "Worker@local", "e2e.Worker/Square", R"({"number": 7})"}, R"("square":49)"));
  const std::string id =
      AtEdge({"call", "Worker@local", "e2e.Worker/SquareLater", R"({"number": 5})", "--no-wait"});
  EXPECT_THAT(edge_.Cli({"result", id}), Prints("{\"square\":25}\n"));
  EXPECT_THAT(hub_.Cli({"result", id}), Prints("{\"square\":25}\n"));
  EXPECT_TRUE(EventuallyAtEdge({"trace", id}, "^[^ ]+ was handled by Worker@local"));

  broker_.Kill();
  ASSERT_TRUE(EventuallyAtEdge({"node", "list"}, "local +unreachable"));
  EXPECT_THAT(edge_.Cli({"call", "Worker@local", "e2e.Worker/Square", "{}"}), Fails(1, "UNAVAILABLE"));
  EXPECT_THAT(edge_.Cli({"result", id}), Prints("{\"square\":25}\n"));
}

TEST_F(NetworkTest, AdminCommandsWorkOnAnyNode) {
  const auto worker = StartWorker();
  const std::string id = CliLine({"call", "Worker", "e2e.Worker/Work", R"({"number": 3, "action": "FAIL"})"});
  ASSERT_TRUE(EventuallyAtEdge({"dead", "list", "--node", "local"}, id));
  EXPECT_EQ(JsonAt(AtEdge({"dead", "list", "--node", "local", "--json"}), "payload.number"), "3");
  EXPECT_THAT(edge_.Cli({"dead", "list"}), Prints(""));
  EXPECT_EQ(AtEdge({"dead", "drop", "Worker", "--node", "local"}), "dropped 1 dead letter");

  EXPECT_EQ(AtEdge({"queue", "pause", "Worker", "--node", "local"}), "paused Worker");
  EXPECT_TRUE(StatusOf("Worker").paused());
  EXPECT_THAT(edge_.Cli({"app", "list", "--node", "hbu"}), Fails(1, "hub"));
}

TEST_F(NetworkTest, QueueAndDeadCommandsTakeTheNamesOfTransits) {
  const auto worker = StartWorker();
  ASSERT_TRUE(EventuallyAtEdge({"call", "Worker@local", "e2e.Worker/Square", "{}"}, "square"));
  hub_.Kill();
  ASSERT_TRUE(EventuallyAtEdge({"status"}, "hub +down"));

  AtEdge({"call", "Worker@local", "e2e.Worker/Work", R"({"number": 4, "account": "a"})"});
  const std::string waiting = AtEdge({"queue", "peek", "Worker@local/keyed", "--json"});
  EXPECT_EQ(JsonAt(waiting, "state"), "link_down");
  EXPECT_EQ(JsonAt(waiting, "payload.number"), "4");
  EXPECT_EQ(AtEdge({"queue", "purge", "Worker@local/keyed"}), "purged 1 message");

  const std::string stale = AtEdge({"send", "Inbox@local", "stale", "--ttl", "1ms"});
  ASSERT_TRUE(EventuallyAtEdge({"dead", "list", "Inbox@local"}, stale + " +Inbox@local +expired"));
  EXPECT_EQ(AtEdge({"dead", "drop", "Inbox@local"}), "dropped 1 dead letter");
}

TEST_F(NetworkTest, TransientEventsWaitInAQueueOfTheirOwn) {
  AtEdge({"app", "add", "Audit", "--subscribe", "orders", "--node", "local"});
  ASSERT_TRUE(EventuallyAtEdge({"publish", "orders", "first"}, " 1 subscriber"));
  hub_.Kill();
  ASSERT_TRUE(EventuallyAtEdge({"status"}, "hub +down"));

  AtEdge({"publish", "orders", "kept"});
  AtEdge({"publish", "orders", "purged", "--delivery", "transient"});
  EXPECT_EQ(AtEdge({"queue", "purge", "events/hub/transient"}), "purged 1 message");
  EXPECT_THAT(edge_.Cli({"queue", "peek", "events/hub"}), Prints(HasSubstr("kept")));
}

TEST_F(NetworkTest, CommandsForTheEventsOfALinkIncludeTheTransientOnes) {
  AtEdge({"app", "add", "Audit", "--subscribe", "orders", "--node", "local"});
  ASSERT_TRUE(EventuallyAtEdge({"publish", "orders", "first"}, " 1 subscriber"));
  // The queue exists only for a few seconds after an event.
  ASSERT_TRUE(test_support::Eventually([&] {
    AtEdge({"publish", "orders", "first"});
    return edge_.Cli({"queue", "pause", "events/hub"}).exit_code == 0;
  }));
  AtEdge({"queue", "purge", "events/hub"});

  AtEdge({"publish", "orders", "stored"});
  AtEdge({"publish", "orders", "volatile", "--delivery", "transient", "--key", "k"});
  EXPECT_THAT(edge_.Cli({"queue", "peek", "events/hub"}),
              Prints(AllOf(HasSubstr("stored"), HasSubstr("volatile"))));
  EXPECT_THAT(edge_.Cli({"find", "events/hub", "--key", "k", "--json"}),
              Prints(HasSubstr("events/hub/transient")));
  EXPECT_EQ(AtEdge({"queue", "purge", "events/hub"}), "purged 2 messages");

  AtEdge({"publish", "orders", "resumed", "--delivery", "transient"});
  AtEdge({"queue", "resume", "events/hub"});
  EXPECT_TRUE(EventuallyAtEdge({"queue", "peek", "Audit", "--node", "local"}, "resumed"));
}

TEST_F(NetworkTest, RoutesAreAddedExplainedAndRemoved) {
  AtEdge({"route", "add", "spread", "--match", "to_application=Votes, delivery=Persistent", "--match",
          "method=a.B", "--to", "@hub", "--to", "Count@local=3"});
  EXPECT_THAT(edge_.Cli({"route", "list"}),
              Prints(ContainsRegex("spread +added +- +to_application=Votes,delivery=persistent or method=a.B "
                                   "+sequential +@hub, Count@local=3")));
  EXPECT_EQ(JsonAt(AtEdge({"route", "list", "--json"}), "to.1.weight"), "3");
  EXPECT_THAT(edge_.Cli({"route", "explain", "Votes"}),
              Prints(AllOf(HasSubstr("route spread matches"),
                           ContainsRegex("Count@local +3 +yes +yes +hub > local"))));
  EXPECT_EQ(JsonAt(AtEdge({"route", "explain", "Votes", "--delivery", "transient", "--json"}), "route"),
            "(absent)");
  EXPECT_EQ(
      JsonAt(AtEdge({"route", "explain", "Any", "--method", "a.B/C", "--json"}), "destinations.0.address"),
      "Any@hub");
  EXPECT_THAT(JsonAt(AtEdge({"route", "explain", "Any@moon", "--json"}), "destinations.0.refusal.message"),
              HasSubstr("moon"));

  EXPECT_EQ(edge_.Cli({"send", "Votes", "--lines"}, "1\n2\n3\n4\n").exit_code, 0);
  EXPECT_TRUE(Eventually([&] { return StatusOf("Count").messages() == 3; }));
  EXPECT_EQ(AtEdge({"route", "remove", "spread"}), "removed spread");
  EXPECT_THAT(edge_.Cli({"route", "explain", "Votes"}), Prints(HasSubstr("no route matches")));
}

TEST_F(NetworkTest, SighupAppliesRoutesHomesSubscriptionsAndLinks) {
  edge_.Reload(edge_file_ + R"(
    [[application]]
    name = "Mail"
    nodes = ["local"]
    [[application]]
    name = "Audit"
    subscribe = ["orders.#"]
    [[route]]
    name = "renamed"
    match = [{ to_application = "Post" }]
    to = [{ address = "Mail@local" }])");
  edge_.process().AwaitLine("reloaded");
  ASSERT_TRUE(EventuallyAtEdge({"route", "list"}, "renamed +file"));
  AtEdge({"send", "Mail", "at home"});
  AtEdge({"send", "Post", "redirected"});
  EXPECT_THAT(Cli({"receive", "Mail", "--count", "2"}), Prints("at home\nredirected\n"));
  EXPECT_THAT(AtEdge({"publish", "orders.placed", "x"}), HasSubstr(" 1 subscriber"));
  EXPECT_THAT(edge_.Cli({"route", "remove", "renamed"}), Fails(1, "is in the configuration file"));

  edge_.Reload("broker.node = 'edge'");
  EXPECT_TRUE(EventuallyAtEdge({"status", "--json"}, R"("links":\[\],"nodes")"));
}

TEST_F(NetworkTest, AnEventReachesSubscribersOnOtherNodes) {
  AtEdge({"app", "subscribe", "Audit", "orders.*", "--node", "local"});
  ASSERT_TRUE(EventuallyAtEdge({"publish", "orders.placed", "order 7"}, " 1 subscriber"));
  const std::string event = CliLine({"receive", "Audit", "--count", "1", "--json"});
  EXPECT_EQ(JsonAt(event, "topic"), "orders.placed");
  EXPECT_EQ(JsonAt(event, "trail.0.node"), "edge");
  EXPECT_TRUE(EventuallyAtEdge({"trace", JsonAt(event, "id")}, "^[^ ]+ was handled by Audit@local"));
}

TEST_F(BrokerTest, NodesAreAddedLinkedAndRemovedWithoutARestart) {
  const BrokerProcess hub("broker.node = 'hub'");
  EXPECT_EQ(CliLine({"node", "add", "hub", "--address", hub.address()}), "added hub");
  const std::string id = CliLine({"send", "Inbox@hub", "hello"});
  EXPECT_THAT(CliLine({"trace", id}), HasSubstr("because no path to its node is known"));

  EXPECT_THAT(hub.Cli({"node", "link", "loc*"}), Prints("linked loc*\n"));
  EXPECT_EQ(CliLine({"node", "link", "hub"}), "linked hub");
  EXPECT_THAT(hub.Cli({"receive", "Inbox", "--count", "1"}), Prints("hello\n"));
  EXPECT_THAT(Lines(Cli({"node", "list", "--json"}).out),
              Contains(HasSubstr(R"({"name":"hub","reachable":true,"next_node":"hub")")));

  EXPECT_EQ(CliLine({"node", "unlink", "local", "hub"}), "unlinked local");
  EXPECT_EQ(JsonAt(CliLine({"status", "--json"}), "links"), "[]");
  EXPECT_EQ(CliLine({"node", "remove", "hub"}), "removed hub");
  EXPECT_THAT(Cli({"node", "unlink", "hub"}), Fails(1, "no link between"));
}

TEST(OneFileTest, EachNodeListensOnItsOwnAddress) {
  const test_support::ScratchFolder folder;
  const test_support::LoopbackPort port;
  const std::string file =
      folder.Write("net.toml",
                   "broker = { node = 'edge', storage = 'memory' }\n"
                   "node = [{ name = 'edge', links = ['hub'] }, { name = 'hub', address = '" +
                       port.address() + "' }]");
  EXPECT_THAT(RunCli({"broker", "--config", file, "--check"}),
              Prints(HasSubstr("listen on 127.0.0.1:10905")));
  const Process hub({ProgramPath("waybill"), "broker", "--config", file, "--node", "hub"});
  hub.AwaitLine("listening on " + port.address());
  EXPECT_THAT(RunCli({"status", "--broker", port.address()}),
              Prints(ContainsRegex("edge +down .*it has not dialled in")));
}

TEST(UsageTest, RefusesBadNodesRoutesAndTopicsBeforeItConnects) {
  EXPECT_THAT(RunCli({"broker", "--node", "this", "--check"}), Fails(2, "cannot be a node's name"));
  EXPECT_THAT(RunCli({"node", "add", "shop-*", "--address", "127.0.0.1:1"}),
              Fails(2, "a fleet has no address"));
  EXPECT_THAT(RunCli({"route", "add", "r", "--match", "to=A", "--to", "B"}), Fails(2, "use one of: to_node"));
  EXPECT_THAT(RunCli({"route", "add", "r", "--match", "method=A,method=B", "--to", "B"}),
              Fails(2, "given twice"));
  EXPECT_THAT(RunCli({"route", "add", "r", "--match", "to_node=", "--to", "B"}), Fails(2, "to_node=VALUE"));
  EXPECT_THAT(RunCli({"route", "add", "r", "--match", "any", "--to", "B=0"}), Fails(2, "weight"));
  EXPECT_THAT(RunCli({"route", "add", "r", "--match", "any", "--to", "B@"}), Fails(2, "bad node name"));
  EXPECT_THAT(RunCli({"queue", "peek", "Mail/keyed"}), Fails(2, "bad application name"));
  EXPECT_THAT(RunCli({"publish", "orders.*", "x"}), Fails(2, "TOPIC: "));
  EXPECT_THAT(RunCli({"publish", "orders", "x", "--delivery", "direct"}), Fails(2, "never direct"));
  EXPECT_THAT(RunCli({"app", "subscribe", "Audit", "#.placed"}), Fails(2, "PATTERN: "));
}

}  // namespace
}  // namespace waybill::e2e_test
