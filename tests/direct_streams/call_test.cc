// Each kind of streaming call, when all goes well.
#include <memory>
#include <mutex>

#include "rpc/client/gateway_api.h"
#include "tests/direct_streams/fixture.h"
#include "waybill/interceptor.h"
#include "waybill/message.pb.h"

namespace waybill::stream_test {
namespace {

TEST_F(StreamTest, RepliesArriveInOrder) {
  const ReplyStream<Item> replies = feed_.Download(ItemOf(5000, 300));
  EXPECT_EQ(ReadAll(replies), OneTo(5000));
  EXPECT_THAT(replies.Finish(), IsOk());
  EXPECT_EQ(replies.position(), 5000);
  EXPECT_EQ(replies.id().node(), "test");
  EXPECT_EQ(StatusOfFeed(broker_).stream_replies(), 5000);
}

TEST_F(StreamTest, RequestsMakeOneReply) {
  const RequestStream<Item, Item> requests = feed_.Upload();
  for (const int64_t number : OneTo(5000)) Must(requests.Write(ItemOf(number, 300)));
  EXPECT_EQ(Must(requests.Finish()).number(), 5000 * 5001 / 2);
  EXPECT_EQ(StatusOfFeed(broker_).stream_requests(), 5000);
}

TEST_F(StreamTest, StreamsMayBeEmpty) {
  EXPECT_THAT(feed_.Download(ItemOf(0)).Finish(), IsOk());
  EXPECT_THAT(feed_.Upload().Finish(), IsOk());
  EXPECT_THAT(feed_.Chat().Finish(), IsOk());
}

TEST_F(StreamTest, TwoWayCallsTakeTurns) {
  const TwoWayStream<Item, Item> chat = feed_.Chat();
  for (const int64_t number : {0, 1, 2}) {
    Must(chat.Write(ItemOf(number)));
    EXPECT_EQ(chat.Read().value().number(), number);
  }
  chat.CloseWrites();
  EXPECT_EQ(chat.Read(), std::nullopt);
  EXPECT_THAT(chat.Finish(), IsOk());
}

TEST_F(StreamTest, ItemsMayBeLargerThanTheWindow) {
  constexpr size_t kBytes = 3 << 20;
  const TwoWayStream<Item, Item> chat = feed_.Chat();
  auto writer = std::async(std::launch::async, [&] {
    for (const int64_t number : OneTo(4)) Must(chat.Write(ItemOf(number, kBytes)));
    chat.CloseWrites();
  });
  EXPECT_EQ(chat.Read().value().data().size(), kBytes);
  EXPECT_THAT(ReadAll(chat), ElementsAre(2, 3, 4));
  EXPECT_THAT(chat.Finish(), IsOk());
  writer.get();
}

TEST_F(StreamTest, MetadataGoesBothWays) {
  std::promise<void> headers_seen;
  service_.download = [&](Context& context, Writer& replies) {
    Must(replies.SendHeaders({{"echo", context.headers().at("say")}}));
    EXPECT_THAT(replies.SendHeaders({}), Fails(kFailedPrecondition, "at most once"));
    EXPECT_THAT(replies.SetTrailers({{"long", std::string(20'000, 'x')}}), Fails(kInvalidArgument, "16 KiB"));
    headers_seen.get_future().wait();
    Must(replies.SetTrailers({{"cost", "3"}}));
    return absl::NotFoundError("no such feed");
  };
  const ReplyStream<Item> replies = feed_.Download({}, {.headers = {{"say", "hello"}}});
  EXPECT_THAT(replies.AwaitHeaders(), ElementsAre(Pair("echo", "hello")));
  headers_seen.set_value();
  EXPECT_THAT(replies.Finish(), Fails(kNotFound, "no such feed"));
  EXPECT_THAT(replies.trailers(), ElementsAre(Pair("cost", "3")));
}

TEST_F(StreamTest, AHandlerMayAnswerBeforeTheRequestsEnd) {
  service_.upload = [](Context&, Reader& requests) { return requests.Read().value(); };
  const RequestStream<Item, Item> requests = feed_.Upload();
  absl::Status written;
  while (written.ok()) written = requests.Write(ItemOf(7, 1000));
  EXPECT_THAT(written, Fails(kFailedPrecondition, "has ended"));
  EXPECT_EQ(Must(requests.Finish()).number(), 7);
}

TEST_F(StreamTest, WhatAHandlerSendsCommitsWithItsOk) {
  service_.upload = [](Context& context, Reader& requests) {
    context.Send("Audit", std::to_string(ReadAll(requests).size()));
    return Item();
  };
  const RequestStream<Item, Item> requests = feed_.Upload();
  Must(requests.Write({}));
  Must(requests.Finish());
  const Client audit = broker_.Connect("Audit");
  Received received = Must(audit.Receive());
  EXPECT_EQ(received.payload(), "1");
  received.Acknowledge();
}

TEST_F(StreamTest, AStreamKeepsItsClientOpen) {
  const ReplyStream<Item> replies = FeedProxy(broker_.Connect("Brief"), "Feed").Download(ItemOf(20, 100'000));
  EXPECT_EQ(ReadAll(replies), OneTo(20));
}

TEST_F(StreamTest, InterceptorsSeeAStreamAsOneCall) {
  struct Guard final : Interceptor {
    absl::Status BeforeCall(Outgoing& call) override {
      return call.method == FeedMethods::kChat.name ? absl::PermissionDeniedError("no chat")
                                                    : absl::OkStatus();
    }
    absl::Status BeforeHandler(Context& context) override {
      return context.headers().contains("pass") ? absl::OkStatus() : absl::UnauthenticatedError("no pass");
    }
    void AfterCall(const Completed& /*call*/) override { ++completed; }
    std::atomic<int> completed = 0;
  };
  const auto guard = std::make_shared<Guard>();
  Must(instance_.application.Shutdown());
  const FeedInstance guarded(broker_.client_options({.interceptors = {guard}}));
  const FeedProxy proxy(guarded.application.client(), "Feed");
  EXPECT_THAT(proxy.Chat().Finish(), IsRefused(kPermissionDenied, "no chat"));
  EXPECT_THAT(proxy.Download(ItemOf(3)).Finish(), Fails(kUnauthenticated, "no pass"));
  EXPECT_THAT(proxy.Download(ItemOf(3), {.headers = {{"pass", ""}}}).Finish(), IsOk());
  EXPECT_TRUE(Eventually([&] { return guard->completed == 2; }));
}

TEST_F(StreamTest, AGatewayPollsAStream) {
  std::atomic<bool> changed = true;
  const auto stream = gateway_api::PendingStream::Start(client_, "Feed", {.method = FeedMethods::kChat.name},
                                                        Streaming::kTwoWay, {}, [&] { changed = true; });
  int written = 0;
  int read = 0;
  bool done = false;
  while (!done) {
    ASSERT_TRUE(Eventually([&] { return changed.exchange(false); }));
    while (stream->TryRead()) ++read;
    for (; written < 200 && stream->writable(); ++written)
      Must(stream->Write(ItemOf(1, 10'000).SerializeAsString()));
    if (written == 200) stream->CloseWrites();
    done = stream->done();
  }
  EXPECT_EQ(read, 200);
  EXPECT_THAT(stream->result(), IsOk());
}

}  // namespace
}  // namespace waybill::stream_test
