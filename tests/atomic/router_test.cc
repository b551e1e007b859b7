#include <stdexcept>

#include "absl/strings/str_split.h"
#include "tests/atomic/fixture.h"
#include "waybill/transactional_router.h"

namespace waybill::atomic_test {
namespace {

using Addresses = std::vector<Address>;

Addresses ToOut(const RoutedMessage& /*message*/) { return {"Out"}; }

// The payload is "throw", or lists its destinations.
Addresses AsListed(const RoutedMessage& message) {
  if (message.payload == "throw") throw std::runtime_error("boom");
  const Texts listed = absl::StrSplit(message.payload, ',', absl::SkipEmpty());
  return {listed.begin(), listed.end()};
}

class RouterTest : public OneNodeTest {
 protected:
  TransactionalRouter& Start(TransactionalRouter::Route route, RouterOptions options = {},
                             const std::string& name = "In") {
    options.client = broker_.client_options();
    routers_.push_back(std::make_unique<TransactionalRouter>(name, std::move(route), std::move(options)));
    EXPECT_EQ(routers_.back()->Start(), absl::OkStatus());
    broker_.Settle();
    return *routers_.back();
  }

  void Send(const Texts& payloads) {
    for (const std::string& payload : payloads) ASSERT_TRUE(client_.Send("In", payload).ok());
    broker_.Settle();
  }

  // With `keys`, the numbers take so many keys in turn.
  Texts SendNumbers(int count, int keys = 0, Delivery delivery = Delivery::kPersistent) {
    Texts numbers;
    std::vector<Call<std::string>> calls;
    calls.reserve(count);
    for (int i = 0; i < count; ++i) {
      calls.push_back(
          client_.Start("In", {.payload = numbers.emplace_back(std::to_string(i)), .delivery = delivery},
                        {.key = keys == 0 ? "" : std::to_string(i % keys)}));
    }
    for (const auto& call : calls) EXPECT_TRUE(call.Accepted().ok());
    return numbers;
  }

  std::vector<std::unique_ptr<TransactionalRouter>> routers_;
};

TEST_F(RouterTest, KeepsTheOrderThoughTwoRoutersShareTheQueue) {
  Start(ToOut, {.batch_size = 7});
  Start(ToOut);
  const Client out = Listen("Out", journal_);
  const Texts numbers = SendNumbers(2000);
  broker_.Settle();
  EXPECT_EQ(journal_.entries(), numbers);
}

TEST_F(RouterTest, KeepsTheOrderOfEachKey) {
  SendNumbers(900, /*keys=*/3);
  Start(ToOut);
  const Client out = Listen("Out", journal_);
  broker_.Settle();

  std::vector<int> next{0, 1, 2};
  for (const std::string& entry : journal_.entries()) {
    int& expected = next[std::stoi(entry) % 3];
    ASSERT_EQ(std::stoi(entry), expected);
    expected += 3;
  }
  EXPECT_THAT(next, ElementsAre(900, 901, 902));
}

TEST_F(RouterTest, KeepsTheOrderAcrossKeys) {
  for (const std::string payload : {"a1", "a2", "b1", "a3", "b2"}) {
    ASSERT_TRUE(client_.Send("In", payload, {.key = payload.substr(0, 1)}).ok());
  }
  Send({"unkeyed"});
  Start([this](const RoutedMessage& message) {
    return journal_.Add(message.payload).IgnoreError(), ToOut(message);
  });
  EXPECT_THAT(journal_.entries(), ElementsAre("a1", "a2", "b1", "a3", "b2", "unkeyed"));
}

TEST_F(RouterTest, ACommitMovesAtMostABatch) {
  SendNumbers(25);
  Start(
      [this](const RoutedMessage& message) {
        journal_.Add(std::to_string(inspector_.Queue("Out").messages())).IgnoreError();
        return ToOut(message);
      },
      {.batch_size = 10});

  Texts moved_before(10, "0");
  moved_before.resize(20, "10");
  moved_before.resize(25, "20");
  EXPECT_EQ(journal_.entries(), moved_before);
}

TEST_F(RouterTest, TheErrorsOfALargeBatchShareTheRoomOfOneOutcome) {
  // Transient messages are all in memory, and so make one batch.
  SendNumbers(4096, /*keys=*/0, Delivery::kTransient);
  Start([](const RoutedMessage&) -> Addresses { throw std::runtime_error(std::string(5000, 'x')); },
        {.batch_size = 4096});

  const Texts dead = inspector_.Dead("In");
  ASSERT_EQ(dead.size(), 4096);
  size_t bytes = 0;
  for (const std::string& letter : dead) bytes += letter.size() - std::string_view("unroutable: ").size();
  EXPECT_LE(bytes, size_t{8} << 20);
  EXPECT_THAT(dead.front(), HasSubstr("the routing function threw: xxx"));
}

TEST_F(RouterTest, ABadMessageAloneBecomesADeadLetter) {
  Send({"A", "throw", "A,B", "", "A,no good", "B"});
  Start(AsListed);

  EXPECT_THAT(inspector_.Waiting("A"), ElementsAre("A", "A,B"));
  EXPECT_THAT(inspector_.Waiting("B"), ElementsAre("A,B", "B"));
  EXPECT_THAT(inspector_.Dead("In"),
              UnorderedElementsAre("unroutable: the routing function threw: boom",
                                   "unroutable: the routing function picked no destination",
                                   ::testing::AllOf(HasSubstr("unroutable"), HasSubstr("no good"))));
}

TEST_F(RouterTest, ADestinationPickedTwiceGetsOneCopy) {
  Send({"A,B,A"});
  Start(AsListed);
  EXPECT_EQ(inspector_.Queue("A").messages(), 1);
}

TEST_F(RouterTest, AMoveToAnUnknownNodeLeavesADeadLetter) {
  Send({"A@nowhere", "A"});
  Start(AsListed);
  EXPECT_THAT(inspector_.Waiting("A"), ElementsAre("A"));
  EXPECT_THAT(inspector_.Dead(""), ElementsAre(HasSubstr("nowhere")));
}

TEST_F(RouterTest, TheBadMessageHandlerPicksAnotherWayOrFailsToo) {
  Send({"throw", "", "A"});
  Start(AsListed, {.on_bad_message = [](const RoutedMessage&, const absl::Status& why) -> Addresses {
          if (absl::IsNotFound(why)) throw std::runtime_error("also");
          return {"Quarantine"};
        }});

  EXPECT_THAT(inspector_.Waiting("Quarantine"), ElementsAre("throw"));
  EXPECT_THAT(inspector_.Waiting("A"), ElementsAre("A"));
  EXPECT_THAT(inspector_.Dead("In"), ElementsAre(HasSubstr("picked no destination")));
}

TEST_F(RouterTest, TheLastHandlerSeesTheFirstCallerAndAnswersIt) {
  Handlers handlers;
  handlers.On(ProbeMethods::kAsk, [](Context& context, const Note&) {
    return MakeNote(context.id().ToString(),
                    context.caller().ToString() + " " + context.key() + " " + context.headers().at("h"));
  });
  ServiceApplication& out = Host("Out", handlers);
  Start(ToOut);

  const Call<Note> call =
      ProbeProxy(client_, "In")
          .async()
          .Ask(MakeNote("k"), {.delivery = Delivery::kPersistent, .headers = {{"h", "v"}}});
  const Note reply = call.Result(absl::Minutes(1)).value();
  EXPECT_EQ(reply.text(), "Caller@test k v");
  EXPECT_EQ(reply.key(), call.id().ToString());
  EXPECT_EQ(out.Shutdown(), absl::OkStatus());
}

TEST_F(RouterTest, ACallerHearsOfAnUnroutableCallAndOfADirectOne) {
  const Client out = Listen("Out", journal_);
  Start(AsListed);

  EXPECT_THAT(client_.Request("In", "throw", {.delivery = Delivery::kPersistent}).status().ToString(),
              HasSubstr("boom"));
  const absl::Status direct = client_.Request("In", "Out").status();
  EXPECT_THAT(direct.ToString(), HasSubstr("router"));
  EXPECT_FALSE(MayHaveRun(direct));
}

TEST_F(RouterTest, RoutersThatFeedEachOtherMeetTheHopLimit) {
  Start(ToOut);
  Start([](const RoutedMessage&) { return Addresses{"In"}; }, {}, "Out");
  Send({"round"});

  EXPECT_THAT(inspector_.Dead(""), ElementsAre(::testing::AllOf(HasSubstr("unroutable"), HasSubstr("32"))));
}

TEST_F(RouterTest, AMoveIsNotRedirectedASecondTime) {
  admin::Request request;
  admin::RouteSettings& route = *request.mutable_add_route();
  route.set_name("through-the-router");
  route.add_match()->set_to_application("Out");
  route.add_to()->set_address("In");
  ASSERT_TRUE(broker_.admin().Ask(request).ok());
  Start(ToOut);

  ASSERT_TRUE(client_.Send("Out", "x").ok());
  broker_.Settle();
  EXPECT_EQ(inspector_.Queue("Out").messages(), 1);
  EXPECT_THAT(inspector_.Dead("In"), IsEmpty());
}

TEST_F(RouterTest, MessagesWaitWhileItIsStopped) {
  TransactionalRouter& router = Start(ToOut);
  EXPECT_TRUE(absl::IsFailedPrecondition(router.Start()));
  Send({"1"});
  ASSERT_EQ(router.Shutdown(), absl::OkStatus());
  Send({"2"});
  EXPECT_THAT(inspector_.Waiting("In"), ElementsAre("2"));

  Start(ToOut);
  EXPECT_THAT(inspector_.Waiting("Out"), ElementsAre("1", "2"));
}

TEST_F(RouterTest, RefusesABatchSizeOutOfRange) {
  for (const int size : {0, 10'001}) {
    TransactionalRouter router("In", ToOut, {.batch_size = size, .client = broker_.client_options()});
    EXPECT_THAT(router.Start().ToString(), HasSubstr("from 1 to 10000"));
  }
}

}  // namespace
}  // namespace waybill::atomic_test
