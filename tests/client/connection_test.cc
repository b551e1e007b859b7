// Connections that break, brokers that forget, and peers that break the protocol.

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>

#include <chrono>

#include "google/protobuf/text_format.h"
#include "rpc/wire/status.h"
#include "tests/client/fixture.h"
#include "tests/client/restartable_broker.h"
#include "tests/support/relay.h"
#include "waybill/wire.pb.h"

namespace waybill::story {
namespace {

// Some clients reach the broker through a relay.
class ConnectionTest : public ClientTest {
 protected:
  ClientOptions Relayed(ClientOptions options = {}) const {
    options.broker = relay.address();
    return options;
  }

  void Isolate(const Client& client) {
    relay.SetRefusing(true);
    relay.Cut();
    ASSERT_TRUE(Eventually([&] { return !client.connected(); }));
  }

  // Starts a send that leaves the client and gets no receipt.
  Call<std::string> SendWithoutReceipt(const Client& client, Delivery delivery) {
    relay.Swallow();
    Call<std::string> call = client.Start("Desk", {.payload = "doubtful", .delivery = delivery});
    // A question goes after the sends before it, and says whether it has left.
    const auto has_left = [&] { return MayHaveRun(Admin(client).Ask({}, Milliseconds(10)).status()); };
    EXPECT_TRUE(Eventually(has_left));
    return call;
  }

  test_support::Relay relay{broker.address()};
};

TEST_F(ConnectionTest, ConnectSaysWhereNobodyAnswers) {
  const test_support::LoopbackPort nobody;
  EXPECT_THAT(Client::Connect("Shop", {.broker = nobody.address(), .connect_timeout = Milliseconds(100)}),
              IsRefused(kUnavailable, nobody.address().c_str()));
}

TEST_F(ConnectionTest, CutsAndRestartsUnderLoadLoseAndRepeatNothing) {
  const DeskProxy relayed(Connect("Shop", Relayed()), "Desk");
  const Texts texts = Numbered(20'000);
  std::vector<Call<google::protobuf::Empty>> calls;
  for (const std::string& text : texts) {
    calls.push_back(relayed.async().File(NoteOf(text)));
    if (calls.size() % 1000 != 0) continue;
    Must(calls[calls.size() - 900].Accepted(kPatience));
    calls.size() % 4000 == 0 ? broker.Restart() : relay.Cut();
  }
  for (const auto& call : calls) Must(call.Result(kPatience));
  const DeskInstance instance = StartDesk();
  EXPECT_EQ(Handled(), texts);
}

TEST_F(ConnectionTest, TransientMessagesAreResentWhileTheBrokerKeepsItsMemory) {
  const Client client = Connect("Shop", Relayed());
  const Call<std::string> call = SendWithoutReceipt(client, Delivery::kTransient);
  relay.Cut();
  EXPECT_THAT(call.Result(kPatience), IsOk());
  EXPECT_EQ(StatusOfDesk().messages(), 1);
}

TEST_F(ConnectionTest, ATransientSendThatARestartMayHaveSwallowedHasAnUnknownOutcome) {
  const Client client = Connect("Shop", Relayed());
  const Call<std::string> call = SendWithoutReceipt(client, Delivery::kTransient);
  Restart();
  relay.Cut();
  EXPECT_THAT(call.Result(kPatience),
              AllOf(Fails(kUnavailable, "outcome unknown"), FailsHaving(Progress::kMayHaveRun)));
  EXPECT_THAT(client.Send("Desk", "next", {.delivery = Delivery::kTransient}), IsOk());
}

TEST_F(ConnectionTest, OnceItsMarksHaveExpiredOnlyWhatAClientHadSentIsInDoubt) {
  const Client client = Connect("Shop", Relayed());
  Must(client.Send("Desk", "confirmed"));
  const Call<std::string> doubtful = SendWithoutReceipt(client, Delivery::kPersistent);
  Isolate(client);
  const Call<std::string> unsent = client.Start("Desk", {.payload = "unsent"});
  ASSERT_TRUE(Eventually([&] { return AskAdmin("status {}").status().connections() == 1; }));
  broker.Advance(Hours(24 * 8));
  relay.SetRefusing(false);

  const absl::Status failure = doubtful.Result(kPatience).status();
  EXPECT_THAT(failure, AllOf(Fails(kUnavailable, "outcome unknown"), FailsHaving(Progress::kMayHaveRun)));
  EXPECT_EQ(MessageIdOf(failure), doubtful.id());
  EXPECT_THAT(unsent.Result(kPatience), IsOk());
  EXPECT_EQ(StatusOfDesk().messages(), 2);
}

TEST_F(ConnectionTest, ADirectCallEndsWithItsConnectionAndIsNotSentAgain) {
  Gate gate;
  const DeskInstance instance = StartDesk(HoldOn("slow", gate));
  const Client client = Connect("Shop", Relayed());
  const DeskProxy relayed(client, "Desk");
  const Call<Note> call = relayed.async().Ask(NoteOf("slow"));
  gate.AwaitWaiting(1);
  Isolate(client);
  EXPECT_THAT(call.Result(kPatience), AllOf(Fails(kUnavailable, "lost"), FailsHaving(Progress::kMayHaveRun)));
  EXPECT_THAT(relayed.Ask(NoteOf("offline")), IsRefused(kUnavailable, relay.address().c_str()));
  gate.AwaitWaiting(0);

  relay.SetRefusing(false);
  ASSERT_TRUE(Eventually([&] { return client.connected(); }));
  Must(relayed.Ask(NoteOf("online")));
  EXPECT_THAT(Handled(), ElementsAre("slow", "online"));
}

TEST_F(ConnectionTest, AResultThatCameWhileItsCallerWasAwayIsFetched) {
  const Client client = Connect("Shop", Relayed());
  const Call<Note> call = DeskProxy(client, "Desk").async().Order(NoteOf("x"));
  Must(call.Accepted());
  Isolate(client);
  const DeskInstance instance = StartDesk();
  EXPECT_THAT(Handled(), ElementsAre("x"));
  relay.SetRefusing(false);
  EXPECT_EQ(Must(call.Result(kPatience)).text(), "re: x");
}

TEST_F(ConnectionTest, AnOutcomeFromBeforeAReconnectCommitsNothing) {
  const Call<std::string> call = shop.Start("Desk", {.wants_result = true});
  const Client receiver = Connect("Desk", Relayed());
  Received stale = Must(receiver.Receive(kPatience));
  Isolate(receiver);
  AwaitInstances(0);
  broker.Advance(Seconds(1));
  relay.SetRefusing(false);

  Received fresh = Must(receiver.Receive(kPatience));
  EXPECT_TRUE(stale.context().cancelled());
  EXPECT_EQ(fresh.context().attempt(), 2);
  stale.Reply("stale");
  fresh.Reply("fresh");
  EXPECT_EQ(Must(call.Result(kPatience)), "fresh");
}

TEST_F(ConnectionTest, WhatWaitsInTheProcessIsBoundedForEachDestination) {
  const Client client = Connect("Shop", Relayed({.max_pending_messages = 2}));
  Isolate(client);
  client.Start("Desk", {});
  client.Start("Desk", {});
  EXPECT_THAT(client.Send("Desk", "", {.timeout = Milliseconds(10)}),
              IsRefused(kResourceExhausted, "too many"));
  const Call<std::string> elsewhere = client.Start("Attic", {});
  relay.SetRefusing(false);
  EXPECT_THAT(elsewhere.Result(kPatience), IsOk());
  EXPECT_THAT(client.Send("Desk", ""), IsOk());
  EXPECT_EQ(StatusOfDesk().messages(), 3);
}

TEST_F(ConnectionTest, WithoutReconnectALostConnectionEndsEveryCall) {
  const Client client = Connect("Shop", Relayed({.reconnect = false}));
  const Call<std::string> call = client.Start("Desk", {.wants_result = true});
  Must(call.Accepted());
  relay.Cut();
  EXPECT_THAT(call.Result(kPatience), AllOf(Fails(kUnavailable, "lost"), FailsHaving(Progress::kMayHaveRun)));
  EXPECT_THAT(client.Send("Desk", ""), IsRefused(kUnavailable, "lost"));
  EXPECT_EQ(relay.connections(), 1);
}

TEST_F(ConnectionTest, CloseSaysWhatItLeavesAndEndsEveryCopy) {
  const Client client = Connect("Shop", Relayed());
  const DeskProxy copy(client, "Desk");
  Isolate(client);
  const Call<std::string> unsent = client.Start("Desk", {});
  EXPECT_THAT(client.Close(Milliseconds(10)), Fails(kDeadlineExceeded, "not confirmed"));
  EXPECT_THAT(unsent.Result(), IsRefused(kCancelled, "closed"));
  EXPECT_THAT(copy.File(NoteOf("")), IsRefused(kCancelled, "closed"));
  EXPECT_THAT(client.Receive(), Fails(kCancelled, "closed"));
}

// The threads of gRPC's callback API sleep after one second of silence.
TEST_F(ConnectionTest, ACallAfterASecondOfSilenceIsAnswered) {
  const DeskInstance instance = StartDesk();
  for (const Delivery delivery : {Delivery::kDirect, Delivery::kPersistent}) {
    const auto silence_ends = std::chrono::steady_clock::now() + std::chrono::milliseconds(1020);
    ASSERT_TRUE(Eventually([&] { return std::chrono::steady_clock::now() >= silence_ends; }));
    EXPECT_THAT(desk.Ask(NoteOf("x"), {.delivery = delivery}), IsOk());
  }
}

// A gRPC stream on which the test writes any bytes.
class RawStream {
 public:
  RawStream(const std::string& address, const std::string& method) {
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    grpc::GenericStub stub(grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments));
    context_.set_deadline(std::chrono::system_clock::now() + test_support::kPatience);
    call_ = stub.PrepareCall(&context_, method, &queue_);
    call_->StartCall(this);
    Await();
  }

  void Write(const std::string& bytes) {
    const grpc::Slice slice(bytes);
    call_->Write(grpc::ByteBuffer(&slice, 1), this);
    Await();
  }

  // Reads to the end. Gives the error in the broker's Goodbye, or else the stream's.
  absl::Status Ending() {
    absl::Status ending;
    grpc::ByteBuffer buffer;
    for (call_->Read(&buffer, this); Await(); call_->Read(&buffer, this)) {
      grpc::Slice slice;
      wire::Frame frame;
      EXPECT_TRUE(buffer.DumpToSingleSlice(&slice).ok());
      EXPECT_TRUE(frame.ParseFromArray(slice.begin(), static_cast<int>(slice.size())));
      if (frame.goodbye().has_error()) ending = wire::Decode(frame.goodbye().error());
    }
    grpc::Status status;
    call_->Finish(&status, this);
    Await();
    ending.Update({static_cast<absl::StatusCode>(status.error_code()), status.error_message()});
    return ending;
  }

 private:
  bool Await() {
    void* tag = nullptr;
    bool ok = false;
    return queue_.Next(&tag, &ok) && ok;
  }

  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> call_;
};

std::string Encoded(const std::string& frame_text) {
  wire::Frame frame;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(frame_text, &frame)) << frame_text;
  return frame.SerializeAsString();
}

class ProtocolTest : public ClientTest {
 protected:
  absl::Status EndingAfter(const Texts& messages,
                           const std::string& method = "/waybill.wire.Broker/Connect") {
    RawStream stream(address, method);
    for (const std::string& message : messages) stream.Write(message);
    return stream.Ending();
  }

  // Neither end of this call would come back from a lost connection.
  void TearDown() override { EXPECT_THAT(DeskProxy(bystander, "Desk").Order(NoteOf("x")), IsOk()); }

  const std::string hello = Encoded("hello { protocol: 1 application: 'Stranger' incarnation: 7 }");
  const DeskInstance instance = StartDesk({}, {.reconnect = false});
  const Client bystander = Connect("Bystander", {.reconnect = false});
};

TEST_F(ProtocolTest, AMalformedFrameIsNamed) {
  EXPECT_THAT(EndingAfter({"\xff\xff"}), Fails(kInvalidArgument, "malformed frame"));
  EXPECT_THAT(EndingAfter({hello, hello.substr(0, 5)}), Fails(kInvalidArgument, "malformed frame"));
  EXPECT_THAT(EndingAfter({hello, Encoded(R"(fragment { data: "\377" last: true })")}),
              Fails(kInvalidArgument, "fragments"));
  EXPECT_THAT(EndingAfter({}, "/sample.Mail/SendSms"), Fails(kUnavailable, "takes no plain gRPC calls"));
}

TEST_F(ProtocolTest, ABreachOfTheHandshakeIsNamed) {
  EXPECT_THAT(EndingAfter({Encoded("credit { window: 1 }")}), Fails(kInvalidArgument, "must be a Hello"));
  EXPECT_THAT(EndingAfter({hello, hello}), Fails(kInvalidArgument, "second Hello"));
  EXPECT_THAT(EndingAfter({Encoded("hello { application: 'A' }")}), Fails(kInvalidArgument, "version"));
  EXPECT_THAT(EndingAfter({Encoded("hello { protocol: 1 }")}), Fails(kInvalidArgument, "application name"));
}

TEST_F(ProtocolTest, ABadBatchIsNamedAndNotStored) {
  const auto batch = [](const std::string& fields) {
    return Encoded("batches { messages {} " + fields + " }");
  };
  EXPECT_THAT(EndingAfter({hello, batch("destination: 'Attic' first_sequence: 5")}),
              Fails(kInvalidArgument, "starts at 5"));
  EXPECT_THAT(EndingAfter({hello, batch("destination: 'Attic' first_sequence: 1 rule: DIRECT")}),
              Fails(kInvalidArgument, "persistent or transient"));
  EXPECT_THAT(EndingAfter({hello, batch("first_sequence: 1")}), Fails(kInvalidArgument, "application name"));
  EXPECT_THAT(IdsIn(AskAdmin("find {}")), IsEmpty());
}

TEST_F(ProtocolTest, FramesAboutThingsThatDoNotExistAreIgnored) {
  const std::string strays = Encoded(
      "credit { round: 9 started: 9 } outcomes { token: 1 } abandons { number: 1 } questions { number: 1 }");
  EXPECT_THAT(EndingAfter({hello, strays, Encoded("goodbye {}")}), IsOk());
}

TEST(ReconnectTest, AnInstanceWhoseApplicationIsGoneStopsAndSaysWhy) {
  RestartableBroker broker;
  const Client receiver = Must(Client::Connect("Desk", {.broker = broker.address()}));
  ASSERT_THAT(receiver.Receive(absl::Milliseconds(1)), Fails(absl::StatusCode::kDeadlineExceeded, ""));

  broker.Stop();
  broker.settings().applications.emplace_back().set_name("Other");
  broker.Start();

  EXPECT_THAT(receiver.Receive(absl::Minutes(1)),
              Fails(absl::StatusCode::kNotFound, "no application \"Desk\""));
}

}  // namespace
}  // namespace waybill::story
