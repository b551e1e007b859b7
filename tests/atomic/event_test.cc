// Publish and subscribe, on one node and across links.
#include <functional>

#include "tests/atomic/fixture.h"

namespace waybill::atomic_test {
namespace {

class EventTest : public OneNodeTest {
 protected:
  void Subscribe(const std::string& application, const std::string& pattern) {
    ASSERT_EQ(broker_.Connect(application).Subscribe(pattern), absl::OkStatus());
  }

  template <typename Event>
  int Publish(const std::string& topic, const Event& event, const CallOptions& options = {}) {
    return client_.Publish(topic, event, options).value().subscribers;
  }

  std::function<absl::Status(Context&, const Note&)> note_down_ = [this](Context& context, const Note& note) {
    return journal_.Add(context.topic() + " " + context.key() + " " + note.text());
  };
};

TEST_F(EventTest, WildcardsMatchWholeWords) {
  const Texts patterns{"a.b", "a.*", "*.b", "a.#", "#", "a.*.c", "*"};
  for (size_t i = 0; i < patterns.size(); ++i) Subscribe("S" + std::to_string(i), patterns[i]);
  const Texts topics{"a", "a.b", "a.bb", "a.b.c", "A.b", "ab"};
  for (const std::string& topic : topics) Publish(topic, topic);

  EXPECT_THAT(inspector_.Waiting("S0"), ElementsAre("a.b"));
  EXPECT_THAT(inspector_.Waiting("S1"), ElementsAre("a.b", "a.bb"));
  EXPECT_THAT(inspector_.Waiting("S2"), ElementsAre("a.b", "A.b"));
  EXPECT_THAT(inspector_.Waiting("S3"), ElementsAre("a", "a.b", "a.bb", "a.b.c"));
  EXPECT_EQ(inspector_.Waiting("S4"), topics);
  EXPECT_THAT(inspector_.Waiting("S5"), ElementsAre("a.b.c"));
  EXPECT_THAT(inspector_.Waiting("S6"), ElementsAre("a", "ab"));
}

TEST_F(EventTest, MalformedTopicsAndPatternsAreRefused) {
  for (const char* pattern : {"", "a..b", "a.", "#.a", "a*", "a.#.#", "a b"}) {
    EXPECT_THAT(client_.Subscribe(pattern).ToString(), HasSubstr("bad topic pattern")) << pattern;
  }
  for (const std::string& topic : Texts{"", "a.*", "#", ".a", "\xff", std::string(256, 'a')}) {
    EXPECT_THAT(client_.Publish(topic, "x").status().ToString(), HasSubstr("bad topic")) << topic;
  }
  EXPECT_TRUE(absl::IsInvalidArgument(client_.Publish("a", "x", {.delivery = Delivery::kDirect}).status()));
}

TEST_F(EventTest, EachApplicationCountsOnceHoweverManyOfItsPatternsMatch) {
  EXPECT_EQ(Publish("a.b", "nobody"), 0);
  Subscribe("One", "a.*");
  Subscribe("One", "#");
  Subscribe("Two", "a.b");
  EXPECT_EQ(Publish("a.b", "both"), 2);
  ASSERT_EQ(broker_.Connect("Two").Unsubscribe("a.b"), absl::OkStatus());
  EXPECT_EQ(Publish("a.b", "one"), 1);

  EXPECT_THAT(inspector_.Waiting("One"), ElementsAre("both", "one"));
  EXPECT_THAT(inspector_.Waiting("Two"), ElementsAre("both"));
}

TEST_F(EventTest, AnIdempotentRepeatGivesTheFirstIdAndCount) {
  Subscribe("One", "a");
  const Published first = client_.Publish("a", "x", {.idempotency_key = "once"}).value();
  Subscribe("Two", "a");
  const Published repeat = client_.Publish("a", "x", {.idempotency_key = "once"}).value();

  EXPECT_EQ(repeat.id, first.id);
  EXPECT_EQ(repeat.subscribers, 1);
  EXPECT_THAT(inspector_.Waiting("One"), ElementsAre("x"));
  EXPECT_THAT(inspector_.Waiting("Two"), IsEmpty());
}

TEST_F(EventTest, AnIdempotencyKeyUnderAnotherTopicIsRefused) {
  Subscribe("One", "#");
  EXPECT_EQ(Publish("placed", "order-7", {.idempotency_key = "7"}), 1);
  EXPECT_TRUE(
      absl::IsAlreadyExists(client_.Publish("shipped", "order-7", {.idempotency_key = "7"}).status()));
  EXPECT_EQ(inspector_.Queue("One").messages(), 1);
}

TEST_F(EventTest, ATypedSubscriptionGetsOnlyItsTypeWithTopicAndKey) {
  ServiceApplication audit("Audit", broker_.client_options());
  ASSERT_EQ(audit.Subscribe<Note>("notes.*", note_down_).Start(), absl::OkStatus());

  EXPECT_EQ(Publish("notes.new", MakeNote("k", "hello")), 1);
  EXPECT_EQ(Publish("notes.new", Bell()), 0);
  EXPECT_EQ(Publish("notes.new", "raw"), 0);
  broker_.Settle();
  EXPECT_THAT(journal_.entries(), ElementsAre("notes.new k hello"));
}

TEST_F(EventTest, SubscriptionsOutliveInstancesAndTheBroker) {
  Subscribe("Raw", "notes.#");
  ASSERT_EQ(
      ServiceApplication("Audit", broker_.client_options()).Subscribe<Note>("notes.*", note_down_).Start(),
      absl::OkStatus());
  broker_.Restart();
  EXPECT_EQ(Publish("notes.new", MakeNote("k", "meanwhile")), 2);

  ServiceApplication with("Audit", broker_.client_options());
  ASSERT_EQ(with.Subscribe<Note>("notes.*", note_down_).Start(), absl::OkStatus());
  broker_.Settle();
  ASSERT_EQ(with.Shutdown(), absl::OkStatus());

  ServiceApplication without("Audit", broker_.client_options());
  ASSERT_EQ(without.OnEvent<Note>(note_down_).Start(), absl::OkStatus());
  broker_.Advance(absl::Minutes(9));
  EXPECT_EQ(Publish("notes.new", MakeNote("k")), 2) << "the grace period has not ended";
  broker_.Advance(absl::Minutes(2));
  EXPECT_EQ(Publish("notes.new", MakeNote("k")), 1);
  EXPECT_THAT(journal_.entries(), ElementsAre("notes.new k meanwhile"));
  EXPECT_THAT(inspector_.Dead("Audit"), ElementsAre(HasSubstr("has ended")));
}

TEST(ConfiguredEventTest, ASubscriptionHoldsBeforeAnyInstanceHasRun) {
  admin::ApplicationSettings audit;
  audit.set_name("Audit");
  audit.add_subscribe("orders.*");
  admin::ApplicationSettings shop;
  shop.set_name("Shop");
  const testing::TestBroker broker({.applications = {audit, shop}});
  const Client client = broker.Connect("Shop");

  EXPECT_EQ(client.Publish("orders.placed", "7").value().subscribers, 1);
  EXPECT_THAT(Inspector(Admin(client)).Waiting("Audit"), ElementsAre("7"));
}

TEST_F(EventTest, InstancesCompeteForTheirApplicationsCopy) {
  Subscribe("Audit", "a");
  const Client first = broker_.Connect("Audit", {.prefetch = 1});
  const Client second = broker_.Connect("Audit", {.prefetch = 1});
  EXPECT_EQ(Publish("a", "1"), 1);
  EXPECT_EQ(Publish("a", "2"), 1);

  Received one = first.Receive(absl::Minutes(1)).value();
  Received other = second.Receive(absl::Minutes(1)).value();
  EXPECT_THAT((Texts{one.payload(), other.payload()}), ElementsAre("1", "2"));
  one.Acknowledge();
  other.Acknowledge();
  broker_.Settle();
  EXPECT_EQ(inspector_.Queue("Audit").handled(), 2);
  EXPECT_EQ(inspector_.Queue("Audit").messages(), 0);
}

TEST_F(EventTest, AHandlersEventCommitsWithItsOutcome) {
  Subscribe("One", "#");
  Subscribe("Two", "#");
  Handlers handlers;
  handlers.On(ProbeMethods::kAsk, [](Context& context, const Note& note) -> absl::StatusOr<Note> {
    context.Publish("a", note.text());
    if (note.text() == "fail") return absl::NotFoundError("no");
    return note;
  });
  ServiceApplication& publisher = Host("Publisher", handlers);

  EXPECT_FALSE(ProbeProxy(client_, "Publisher").Ask(MakeNote("", "fail")).ok());
  EXPECT_TRUE(ProbeProxy(client_, "Publisher").Ask(MakeNote("", "pass")).ok());
  EXPECT_THAT(inspector_.Waiting("One"), ElementsAre("pass"));
  EXPECT_THAT(inspector_.Waiting("Two"), ElementsAre("pass"));
  EXPECT_EQ(publisher.Shutdown(), absl::OkStatus());
}

// Publishes empty events until the publisher's node knows of so many subscribers.
bool HearsOf(const Client& publisher, int subscribers) {
  return Eventually([&] { return publisher.Publish("news.probe", "").value().subscribers == subscribers; });
}

uint64_t InTransit(const Inspector& inspector) {
  const admin::NodeStatus status = inspector.Status();
  uint64_t bytes = 0;
  for (const admin::TransitStatus& transit : status.transits()) bytes += transit.bytes();
  return bytes;
}

class ChainEventTest : public ChainTest {
 protected:
  void Subscribe(const ChainNode& node, const std::string& application) {
    const Client& subscriber = subscribers_.emplace_back(node.Connect(application));
    const std::string name = application + "@" + subscriber.node();
    ASSERT_EQ(subscriber.Subscribe("news.*"), absl::OkStatus());
    const auto note = [this, name](Context&, const std::string& payload) {
      if (!payload.empty()) journal_.Add(name + " " + payload).IgnoreError();
      return "";
    };
    ASSERT_EQ(subscriber.OnMessage(note), absl::OkStatus());
  }

  std::vector<Client> subscribers_;
  const Client publisher_ = edge_.Connect("Publisher");
};

TEST_F(ChainEventTest, AnEventCrossesEachLinkOnceAndWaitsForOfflineNodes) {
  Subscribe(edge_, "A");
  Subscribe(hub_, "A");
  Subscribe(far_, "A");
  Subscribe(far_, "B");
  ASSERT_TRUE(HearsOf(publisher_, 4));
  hub_.Stop();
  far_.Stop();

  EXPECT_EQ(publisher_.Publish("news.big", "12345").value().subscribers, 4);
  EXPECT_EQ(InTransit(edge_.inspector()), 5) << "one payload for three subscribers";
  hub_.Start();
  EXPECT_THAT(journal_.Await(2), UnorderedElementsAre("A@edge 12345", "A@hub 12345"));
  EXPECT_EQ(InTransit(hub_.inspector()), 5) << "one payload for two subscribers";
  far_.Start();
  EXPECT_THAT(journal_.Await(4),
              UnorderedElementsAre("A@edge 12345", "A@hub 12345", "A@far 12345", "B@far 12345"));
}

TEST_F(ChainEventTest, ARestartedNodeRemembersOfflineSubscribersAndKeepsTheOrder) {
  Subscribe(far_, "A");
  ASSERT_TRUE(HearsOf(publisher_, 1));
  far_.Stop();
  hub_.Stop();
  edge_.Stop();
  edge_.Start();

  for (const char* text : {"1", "2", "3"}) {
    EXPECT_EQ(publisher_.Publish("news.big", text, {.key = "k"}).value().subscribers, 1);
  }
  hub_.Start();
  far_.Start();
  EXPECT_THAT(journal_.Await(3), ElementsAre("A@far 1", "A@far 2", "A@far 3"));

  ASSERT_EQ(subscribers_[0].Unsubscribe("news.*"), absl::OkStatus());
  EXPECT_TRUE(HearsOf(publisher_, 0));
}

}  // namespace
}  // namespace waybill::atomic_test
