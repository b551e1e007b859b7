// Peers of release 0.1, and peers that break the rules of StreamPart. The test writes their frames.
#include <chrono>
#include <memory>

#include "rpc/transport/combined_transport.h"
#include "rpc/wire/framing.h"
#include "rpc/wire/status.h"
#include "rpc/wire/stream_window.h"
#include "tests/direct_streams/fixture.h"
#include "waybill/wire.pb.h"

namespace waybill::stream_test {
namespace {

// One end of one connection, which lists no features.
class ScriptedPeer : private transport::Listener {
 public:
  std::string Listen() { return Must(transport_->Listen({"127.0.0.1:0"})).front(); }
  void Dial(const std::string& address) { transport_->Dial(stream_, {.address = address}); }
  void Send(const wire::Frame& frame) { transport_->Send(stream_, {frame}); }

  void Greet(const std::string& address, const std::string& application) {
    Dial(address);
    wire::Frame frame;
    frame.mutable_hello()->set_protocol(1);
    frame.mutable_hello()->set_application(application);
    Send(frame);
    RunUntil([&] { return received.has_welcome(); });
  }

  void RunUntil(const std::function<bool()>& condition) {
    EXPECT_TRUE(Eventually([&] {
      transport_->Poll(std::chrono::milliseconds(1), nullptr);
      return condition();
    }));
  }

  template <typename Result>
  Result Await(std::future<Result> result) {
    RunUntil([&] { return result.wait_for(std::chrono::seconds(0)) == std::future_status::ready; });
    return result.get();
  }

  // Every frame so far, merged.
  wire::Frame received;

 private:
  void OnFrame(transport::StreamId stream, wire::Frame& frame) override {
    stream_ = stream;
    received.MergeFrom(frame);
  }
  void OnClosed(transport::StreamId /*stream*/, const absl::Status& /*why*/) override {}

  const std::unique_ptr<transport::CombinedTransport> transport_ =
      transport::CombinedTransport::Create(*this, {});
  transport::StreamId stream_ = transport::NewStreamId();
};

TEST(OldPeerTest, ABrokerWithoutStreamsIsSentNone) {
  std::optional<Client> client;
  ScriptedPeer broker;
  const ClientOptions options{.broker = broker.Listen(), .connect_timeout = absl::Minutes(1)};
  auto connected = std::async(std::launch::async, [&] { return Must(Client::Connect("Viewer", options)); });
  broker.RunUntil([&] { return broker.received.has_hello(); });
  wire::Frame frame;
  frame.mutable_welcome()->set_node("old");
  broker.Send(frame);
  client = broker.Await(std::move(connected));
  EXPECT_THAT(FeedProxy(*client, "Feed").Chat().Finish(), IsRefused(kUnimplemented, "upgrade it"));
}

TEST(OldPeerTest, ANeighbourWithoutStreamsIsSentNone) {
  admin::NodeSettings old;
  old.set_name("old");
  old.add_links("test");
  admin::NodeSettings own;
  own.set_name("test");
  const testing::TestBroker broker({.nodes = {own, old}});
  ScriptedPeer neighbour;
  neighbour.Dial(broker.address());
  wire::Frame frame;
  frame.mutable_link_hello()->set_protocol(1);
  frame.mutable_link_hello()->set_node("old");
  frame.mutable_link_hello()->set_to("test");
  frame.mutable_link_hello()->set_max_message_bytes(1000);
  neighbour.Send(frame);
  neighbour.RunUntil([&] { return neighbour.received.has_link_hello(); });

  const FeedProxy proxy(broker.Connect("Viewer"), "Feed@old");
  absl::Status status;
  EXPECT_TRUE(Eventually([&] { return !absl::IsUnavailable(status = proxy.Chat().Finish()); }));
  EXPECT_THAT(status, IsRefused(kUnimplemented, "node \"old\" runs a release without streaming calls"));
}

class BrokenRuleTest : public StreamTest {
 protected:
  // Has a scripted instance get a call of Download, and answer with `part`.
  absl::Status AnswerWith(wire::StreamPart part) {
    ScriptedPeer instance;
    instance.Greet(broker_.address(), "Scripted");
    wire::Frame frame;
    wire::Offer& offer = *frame.add_questions()->mutable_offer();
    offer.set_takes_anything(true);
    offer.set_takes_streams(true);
    instance.Send(frame);
    instance.RunUntil([&] { return !instance.received.answers().empty(); });
    const ReplyStream<Item> replies = FeedProxy(client_, "Scripted").Download({});
    instance.RunUntil([&] { return !instance.received.deliveries().empty(); });
    part.set_token(instance.received.deliveries(0).token());
    frame.Clear();
    *frame.add_reply_parts() = std::move(part);
    frame.add_outcomes()->set_token(frame.reply_parts(0).token());
    instance.Send(frame);
    return instance.Await(std::async(std::launch::async, [&] { return replies.Finish(); }));
  }

  // Has a scripted caller start a call of Upload, and send `part` once the handler reads.
  absl::Status UploadWith(wire::StreamPart part) {
    ScriptedPeer caller;
    caller.Greet(broker_.address(), "Scripted");
    wire::Frame frame;
    wire::Message& call = *frame.add_calls();
    call.set_destination("Feed");
    call.set_method(std::string(FeedMethods::kUpload.name));
    call.set_streaming(wire::CLIENT_STREAMING);
    call.set_ttl_ms(1000);
    caller.Send(frame);
    caller.RunUntil([&] { return !caller.received.reply_parts().empty(); });
    frame.Clear();
    part.set_last(true);
    *frame.add_request_parts() = std::move(part);
    caller.Send(frame);
    caller.RunUntil([&] { return !caller.received.results().empty(); });
    const wire::Result& result = caller.received.results(0);
    return result.has_error() ? wire::Decode(result.error()) : absl::OkStatus();
  }

  static wire::StreamPart PartWithWindows(int count) {
    wire::StreamPart part;
    for (int i = 0; i < count; ++i) part.add_items(ItemOf(1, wire::kStreamWindowBytes).SerializeAsString());
    return part;
  }
};

TEST_F(BrokenRuleTest, AnItemWithoutCreditFailsItsCall) {
  EXPECT_THAT(AnswerWith(PartWithWindows(1)), IsOk());
  EXPECT_THAT(AnswerWith(PartWithWindows(2)), Fails(kInternal, "without credit"));
  EXPECT_THAT(UploadWith(PartWithWindows(1)), IsOk());
  EXPECT_THAT(UploadWith(PartWithWindows(2)), Fails(kInternal, "without credit"));
  EXPECT_TRUE(Eventually([&] { return service_.failed == 1; }));
}

TEST_F(BrokenRuleTest, CreditBeyondTheWindowFailsItsCall) {
  wire::StreamPart part;
  part.set_credit(UINT64_MAX);
  EXPECT_THAT(AnswerWith(part), Fails(kInternal, "too much credit"));
  part.set_credit(1);
  EXPECT_THAT(UploadWith(part), Fails(kInternal, "too much credit"));
}

TEST_F(BrokenRuleTest, ARequestOfTheWrongTypeFailsItsCall) {
  service_.upload = [](Context&, Reader& requests) { return ItemOf(std::ssize(ReadAll(requests))); };
  wire::StreamPart part;
  part.add_items("\xff");
  EXPECT_THAT(UploadWith(part), Fails(kInternal, "not a valid feed.Item"));
}

}  // namespace
}  // namespace waybill::stream_test
