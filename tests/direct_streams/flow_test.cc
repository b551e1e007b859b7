// A stream that waits holds up nothing else.
#include "rpc/wire/stream_window.h"
#include "tests/direct_streams/fixture.h"

namespace waybill::stream_test {
namespace {

constexpr size_t kItemBytes = 10'000;
// The items that fill a window. The last of them passes its end.
constexpr auto kItemsInWindow = static_cast<int64_t>((wire::kStreamWindowBytes / kItemBytes) + 1);

TEST_F(StreamTest, AReaderThatStopsHoldsBackOnlyItsOwnWriter) {
  const ReplyStream<Item> stopped = feed_.Download(ItemOf(1000, kItemBytes));
  ASSERT_TRUE(Eventually([&] { return service_.written == kItemsInWindow; }));

  const TwoWayStream<Item, Item> chat = feed_.Chat();
  for (int i = 0; i < 200; ++i) {
    Must(chat.Write(ItemOf(i, kItemBytes)));
    ASSERT_TRUE(chat.Read());
  }
  EXPECT_THAT(feed_.Echo({}), IsOk());
  EXPECT_EQ(service_.written, kItemsInWindow);
  EXPECT_EQ(ReadAll(stopped), OneTo(1000));
}

TEST_F(StreamTest, AHandlerThatStopsHoldsBackItsCaller) {
  std::promise<void> go_on;
  service_.upload = [&](Context&, Reader& requests) {
    requests.Read();
    go_on.get_future().wait();
    return ItemOf(1 + std::ssize(ReadAll(requests)));
  };
  std::atomic<int64_t> written = 0;
  auto reply = std::async(std::launch::async, [&] {
    const RequestStream<Item, Item> requests = feed_.Upload();
    for (; written < 300; ++written) Must(requests.Write(ItemOf(1, kItemBytes)));
    return requests.Finish();
  });
  EXPECT_TRUE(Eventually([&] { return written == kItemsInWindow; }));
  EXPECT_THAT(feed_.Echo({}), IsOk());
  EXPECT_EQ(written, kItemsInWindow);
  go_on.set_value();
  EXPECT_EQ(Must(reply.get()).number(), 300);
}

TEST_F(StreamTest, OpenStreamsLeaveTheOneWorkerFree) {
  std::vector<TwoWayStream<Item, Item>> chats;
  chats.reserve(50);
  for (int i = 0; i < 50; ++i) chats.push_back(OpenChat(feed_));
  EXPECT_THAT(feed_.Echo({}), IsOk());
  EXPECT_THAT(feed_.Echo({}, {.delivery = Delivery::kPersistent}), IsOk());
  EXPECT_EQ(StatusOfFeed(broker_).open_streams(), 50);
}

TEST_F(StreamTest, AStreamHoldsAKeyOnlyIfItsOptionsNameOne) {
  Item request = ItemOf(1000, kItemBytes);
  request.set_channel("news");
  const ReplyStream<Item> open = feed_.Download(request);
  ASSERT_TRUE(open.Read());
  EXPECT_THAT(feed_.Echo(request), IsOk());

  const TwoWayStream<Item, Item> holder = OpenChat(feed_, {.key = "news"});
  const TwoWayStream<Item, Item> next = feed_.Chat({.key = "news"});
  next.CloseWrites();
  EXPECT_EQ(StatusOfFeed(broker_).open_streams(), 2);
  EXPECT_THAT(holder.Finish(), IsOk());
  EXPECT_THAT(next.Finish(), IsOk());
}

TEST(StreamLimitTest, AFullInstanceLeavesAStreamToAnother) {
  const testing::TestBroker broker;
  const FeedInstance small(broker.client_options({.max_streams = 1}));
  const FeedInstance large(broker.client_options({.max_streams = 3}));
  const FeedProxy proxy(broker.Connect("Viewer"), "Feed");
  const std::vector chats = {OpenChat(proxy), OpenChat(proxy), OpenChat(proxy), OpenChat(proxy)};
  EXPECT_THAT(proxy.Chat().Finish(), IsRefused(kResourceExhausted, "max_streams"));
  Must(chats[0].Finish());
  EXPECT_THAT(proxy.Chat().Finish(), IsOk());
}

TEST(StreamLimitTest, ADurableCallWaitsForAFullInstance) {
  testing::TestBroker broker;
  const FeedInstance instance(broker.client_options({.max_streams = 1}));
  const FeedProxy proxy(broker.Connect("Viewer"), "Feed");
  const TwoWayStream<Item, Item> chat = OpenChat(proxy);
  auto download = proxy.Download(ItemOf(3), {.delivery = Delivery::kPersistent});
  ASSERT_TRUE(Eventually([&] { return StatusOfFeed(broker).messages() == 1; }));
  // This would not return if the call went back and forth.
  broker.Settle();
  Must(chat.Finish());
  ASSERT_TRUE(Eventually([&] {
    broker.Advance(absl::Seconds(1));
    return StatusOfFeed(broker).handled() == 1;
  }));
  EXPECT_EQ(ReadAll(download), OneTo(3));
}

TEST(StreamKindTest, AQueuedCallOfTheWrongKindFailsAlone) {
  const testing::TestBroker broker;
  const FeedInstance instance(broker.client_options());
  const Client client = broker.Connect("Viewer");
  const Method<Item, Item> as_unary{FeedMethods::kDownload.name, Delivery::kPersistent};
  EXPECT_THAT(Channel(client, "Feed").Call(as_unary, ItemOf(1), {}), Fails(kUnimplemented, "was called as"));
  auto download = FeedProxy(client, "Feed").Download(ItemOf(3));
  EXPECT_EQ(ReadAll(download), OneTo(3));
}

TEST(StreamLimitTest, StreamsLeaveOtherCallsTheirShareOfLimits) {
  admin::ApplicationSettings settings;
  settings.set_name("Feed");
  settings.set_max_running(3);
  settings.set_rate("1000/s");
  settings.set_burst(100);
  const testing::TestBroker broker({.applications = {settings}});
  const FeedInstance instance(broker.client_options());
  const FeedProxy proxy(broker.Connect("Viewer"), "Feed");
  const std::vector chats = {OpenChat(proxy), OpenChat(proxy)};
  const TwoWayStream<Item, Item> third = proxy.Chat();
  EXPECT_THAT(proxy.Echo({}), IsOk());
  EXPECT_EQ(StatusOfFeed(broker).open_streams(), 2);
  Must(chats[0].Finish());
  EXPECT_THAT(third.Finish(), IsOk());
}

}  // namespace
}  // namespace waybill::stream_test
