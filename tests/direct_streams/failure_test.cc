// A stream that fails says so at both ends.
#include <stdexcept>

#include "tests/direct_streams/fixture.h"
#include "tests/support/relay.h"
#include "waybill/message.pb.h"

namespace waybill::stream_test {
namespace {

constexpr int64_t kEndless = INT64_MAX;

TEST_F(StreamTest, AHandlersErrorFollowsItsReplies) {
  service_.download = [](Context&, Writer& replies) -> absl::Status {
    for (const int64_t number : OneTo(3)) Must(replies.Write(ItemOf(number)));
    throw std::runtime_error("out of news");
  };
  const ReplyStream<Item> replies = feed_.Download({});
  EXPECT_EQ(ReadAll(replies), OneTo(3));
  EXPECT_THAT(replies.Finish(), AllOf(Fails(kUnknown, "out of news"), FailsHaving(Progress::kRan)));
}

TEST_F(StreamTest, ACancelReachesAHandlerThatWaitsToWrite) {
  const ReplyStream<Item> replies = feed_.Download(ItemOf(kEndless, 1000));
  ASSERT_TRUE(replies.Read());
  replies.Cancel();
  EXPECT_EQ(replies.Read(), std::nullopt);
  EXPECT_THAT(replies.Finish(), Fails(kCancelled, "cancelled"));
  EXPECT_TRUE(Eventually([&] { return service_.failed == 1; }));
  EXPECT_EQ(StatusOfFeed(broker_).open_streams(), 0);
}

TEST_F(StreamTest, ACancelWithRepliesUnreadIsNoSuccess) {
  const ReplyStream<Item> replies = feed_.Download(ItemOf(3));
  ASSERT_TRUE(replies.Read());
  ASSERT_TRUE(Eventually([&] { return StatusOfFeed(broker_).open_streams() == 0; }));
  Must(feed_.Echo({}));
  replies.Cancel();
  EXPECT_THAT(replies.Finish(), Fails(kCancelled, "cancelled"));
}

TEST_F(StreamTest, ADroppedStreamIsNotTakenForComplete) {
  {
    const RequestStream<Item, Item> requests = feed_.Upload();
    Must(requests.Write({}));
  }
  EXPECT_TRUE(Eventually([&] { return service_.failed == 1; }));
}

TEST_F(StreamTest, OnlyItsOwnTimeoutIsADeadline) {
  const TwoWayStream<Item, Item> lasting = OpenChat(feed_);
  const TwoWayStream<Item, Item> limited = OpenChat(feed_, {.timeout = absl::Hours(1)});
  broker_.Advance(absl::Hours(2));
  EXPECT_EQ(limited.Read(), std::nullopt);
  EXPECT_THAT(limited.Finish(), Fails(kDeadlineExceeded, "deadline"));
  EXPECT_TRUE(Eventually([&] { return service_.failed == 1; }));
  EXPECT_THAT(lasting.Finish(), IsOk());
}

TEST_F(StreamTest, TheClientKeepsTheDeadlineToo) {
  const TwoWayStream<Item, Item> chat = feed_.Chat({.timeout = absl::Milliseconds(30)});
  EXPECT_EQ(chat.Read(), std::nullopt);
  EXPECT_THAT(chat.Write({}), Fails(kDeadlineExceeded, "deadline"));
}

TEST_F(StreamTest, ARestartOfTheBrokerFailsBothEnds) {
  const TwoWayStream<Item, Item> chat = OpenChat(feed_);
  broker_.Restart();
  EXPECT_EQ(chat.Read(), std::nullopt);
  EXPECT_THAT(chat.Finish(), AllOf(Fails(kUnavailable, ""), FailsHaving(Progress::kMayHaveRun)));
  EXPECT_TRUE(Eventually([&] { return service_.failed == 1; }));
  EXPECT_TRUE(Eventually([&] { return feed_.Download(ItemOf(3)).Finish().ok(); }));
}

TEST_F(StreamTest, AShutdownLetsStreamsFinishWithinItsGrace) {
  const TwoWayStream<Item, Item> chat = OpenChat(feed_);
  auto stopped = std::async(std::launch::async, [&] { return instance_.application.Shutdown(); });
  ASSERT_TRUE(Eventually([&] { return StatusOfFeed(broker_).instances() == 0; }));
  Must(chat.Write(ItemOf(2)));
  EXPECT_EQ(chat.Read().value().number(), 2);
  EXPECT_THAT(chat.Finish(), IsOk());
  EXPECT_THAT(stopped.get(), IsOk());
}

TEST_F(StreamTest, TheEndOfTheGraceFailsThem) {
  const TwoWayStream<Item, Item> chat = OpenChat(feed_);
  EXPECT_FALSE(instance_.application.Shutdown(absl::ZeroDuration()).ok());
  EXPECT_EQ(service_.failed, 1);
  EXPECT_THAT(chat.Finish(), Fails(kUnavailable, "went away"));
}

TEST_F(StreamTest, AnItemOverTheSizeLimitFailsTheCall) {
  const Item huge = ItemOf(1, 80 << 20);
  service_.download = [&](Context&, Writer& replies) {
    Must(replies.Write(ItemOf(1)));
    replies.Write(huge).IgnoreError();
    return absl::OkStatus();
  };
  const ReplyStream<Item> replies = feed_.Download({});
  EXPECT_EQ(ReadAll(replies), OneTo(1));
  EXPECT_THAT(replies.Finish(), Fails(kInvalidArgument, "max_message_size"));

  const RequestStream<Item, Item> requests = feed_.Upload();
  EXPECT_THAT(requests.Write(huge), Fails(kInvalidArgument, "max_message_size"));
  EXPECT_THAT(requests.Finish(), Fails(kInvalidArgument, "max_message_size"));
}

TEST_F(StreamTest, AnItemOfTheWrongTypeFailsTheCall) {
  // The bytes of `data` are no valid message.
  constexpr StreamMethod<Item, wire::Result, Streaming::kServer> kMisread{FeedMethods::kDownload.name};
  const ReplyStream<wire::Result> replies = Channel(client_, "Feed").Open(kMisread, ItemOf(2, 1));
  EXPECT_EQ(replies.Read(), std::nullopt);
  EXPECT_THAT(replies.Finish(), Fails(kInternal, "not a valid waybill.wire.Result"));
}

TEST_F(StreamTest, ACallOfTheWrongKindIsRefused) {
  const Channel channel(client_, "Feed");
  EXPECT_THAT(channel.Call(Method<Item, Item>{FeedMethods::kChat.name}, {}),
              IsRefused(kUnimplemented, "is a two-way streaming method"));
  EXPECT_THAT(channel.Open(StreamMethod<Item, Item, Streaming::kClient>{FeedMethods::kEcho.name}).Finish(),
              IsRefused(kUnimplemented, "is a unary method"));
  EXPECT_THAT(feed_.Discard().Finish(), IsRefused(kUnimplemented, "does not implement feed.Feed/Discard"));
  EXPECT_THAT(feed_.Upload({.delivery = Delivery::kPersistent}).Finish(),
              IsRefused(kInvalidArgument, "must be direct"));
}

TEST_F(StreamTest, OnlyAServiceTakesStreams) {
  EXPECT_THAT(FeedProxy(client_, "Absent").Chat().Finish(), IsRefused(kUnavailable, "no instance"));
  const Client raw = broker_.Connect("Raw");
  Must(raw.OnMessage([](Context&, const std::string& payload) { return payload; }));
  EXPECT_THAT(FeedProxy(client_, "Raw").Download({}).Finish(), IsRefused(kUnimplemented, "takes streaming"));
}

admin::NodeSettings NodeNamed(const std::string& name, const std::string& address = "",
                              const std::string& link = "") {
  admin::NodeSettings node;
  node.set_name(name);
  node.set_address(address);
  if (!link.empty()) node.add_links(link);
  return node;
}

// The caller is at node a, and the service at c. Their link from b to c runs through a relay.
class TwoHopsTest : public ::testing::Test {
 protected:
  TwoHopsTest() {
    // The nodes learn of each other as their time passes.
    EXPECT_TRUE(Eventually([&] {
      for (testing::TestBroker* broker : {&a_, &b_, &c_}) broker->Advance(absl::Milliseconds(50));
      return feed_.Echo({}).ok();
    }));
  }

  testing::TestBroker c_{{.node = "c", .nodes = {NodeNamed("c", "", "b"), NodeNamed("b")}}};
  test_support::Relay relay_{c_.address()};
  testing::TestBroker b_{
      {.node = "b",
       .nodes = {NodeNamed("b"), NodeNamed("c", relay_.address(), "b"), NodeNamed("a", "", "b")}}};
  testing::TestBroker a_{{.node = "a", .nodes = {NodeNamed("a"), NodeNamed("b", b_.address(), "a")}}};
  FeedInstance instance_{c_.client_options()};
  const FeedProxy feed_{a_.Connect("Viewer"), "Feed@c"};
};

TEST_F(TwoHopsTest, EveryKindOfStreamCrosses) {
  const ReplyStream<Item> replies = feed_.Download(ItemOf(300, 10'000));
  EXPECT_EQ(ReadAll(replies), OneTo(300));
  EXPECT_THAT(replies.Finish(), IsOk());

  const RequestStream<Item, Item> requests = feed_.Upload();
  for (int i = 0; i < 300; ++i) Must(requests.Write(ItemOf(1, 10'000)));
  EXPECT_EQ(Must(requests.Finish()).number(), 300);

  EXPECT_THAT(OpenChat(feed_).Finish(), IsOk());
  OpenChat(feed_).Cancel();
  EXPECT_TRUE(Eventually([&] { return instance_.service.failed == 1; }));
}

TEST_F(TwoHopsTest, ALostLinkFailsBothEnds) {
  const ReplyStream<Item> replies = feed_.Download(ItemOf(kEndless, 10'000));
  ASSERT_TRUE(replies.Read());
  relay_.Cut();
  EXPECT_THAT(replies.Finish(), Fails(kUnavailable, "the link from \"b\" to \"c\" went down"));
  EXPECT_TRUE(Eventually([&] { return instance_.service.failed == 1; }));
}

}  // namespace
}  // namespace waybill::stream_test
