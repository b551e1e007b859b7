// Which threads do a client's and a broker's work, and what may run on them.

#include <filesystem>
#include <fstream>
#include <future>

#include "rpc/client/dial_policy.h"
#include "rpc/transport/grpc/grpc_transport.h"
#include "rpc/wire/framing.h"
#include "tests/client/fixture.h"
#include "tests/support/broker_process.h"

namespace waybill::story {
namespace {

int CountThreads(std::string_view name, const std::string& process = "self") {
  int count = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/" + process + "/task")) {
    std::string its_name;
    std::ifstream(task.path() / "comm") >> its_name;
    count += static_cast<int>(its_name == name);
  }
  return count;
}

std::string ThisThreadsName() {
  std::string name;
  std::ifstream("/proc/thread-self/comm") >> name;
  return name;
}

using ThreadsTest = ClientTest;

TEST_F(ThreadsTest, ClientsShareIoThreadsAndInlineOnesHaveNoOthers) {
  std::vector<Client> clients;
  clients.reserve(100);
  for (int i = 0; i < 100; ++i) clients.push_back(Connect("Kiosk", {.run_inline = true}));
  EXPECT_LE(CountThreads("wb-network"), 9);
  EXPECT_LE(CountThreads("wb-callbacks"), 1);
  clients.resize(1, shop);
  EXPECT_THAT(clients[0].Send("Desk", "still connected"), IsOk());
}

TEST_F(ThreadsTest, InlineHandlersAndCallbacksRunOnTheIoThreadInOrder) {
  const Client service = Connect("Echo", {.run_inline = true});
  const Client caller = Connect("Kiosk", {.run_inline = true});
  std::promise<void> start;
  Must(service.OnMessage([started = start.get_future().share()](Context&, const std::string& text) {
    started.wait();
    return text + " " + ThisThreadsName();
  }));
  // The handler holds the thread until every callback is registered.
  Texts replies;
  Texts expected;
  std::promise<void> done;
  for (const std::string& text : Numbered(1000)) {
    expected.push_back(text + " wb-network wb-network");
    caller.Start("Echo", {.payload = text, .wants_result = true, .delivery = Delivery::kDirect})
        .OnDone([&](const absl::StatusOr<std::string>& reply) {
          replies.push_back(reply.value_or("failed") + " " + ThisThreadsName());
          if (replies.size() == 1000) done.set_value();
        });
  }
  start.set_value();
  ASSERT_EQ(done.get_future().wait_for(test_support::kPatience), std::future_status::ready);
  EXPECT_EQ(replies, expected);
}

TEST_F(ThreadsTest, AnInlineHandlerThatWouldWaitGetsAnError) {
  const Client service = Connect("Echo", {.run_inline = true});
  Must(service.OnMessage([this, &service](Context&, const std::string&) -> absl::StatusOr<std::string> {
    EXPECT_THAT(service.Close(), Fails(kFailedPrecondition, "inline"));
    EXPECT_THAT(Client::Connect("Other", Options()), Fails(kFailedPrecondition, "inline"));
    EXPECT_THAT(service.Subscribe("news"), Fails(kFailedPrecondition, "inline"));
    return service.Request("Echo", "again");
  }));
  EXPECT_THAT(shop.Request("Echo", ""), Fails(kFailedPrecondition, "must not wait"));
  EXPECT_THAT(Client::Connect("Echo", Options({.concurrency = 2, .run_inline = true})),
              Fails(kInvalidArgument, "concurrency"));
}

TEST_F(ThreadsTest, AnInlineHandlerCanMakeItsClientSendOnly) {
  const Client service = Connect("Desk", {.run_inline = true});
  Must(service.OnMessage([&service](Context&, const std::string& text) {
    service.SetSendOnly(true);
    return text;
  }));
  EXPECT_THAT(shop.Request("Desk", ""), IsOk());
  AwaitInstances(0);
  service.SetSendOnly(false);
  AwaitInstances(1);
}

TEST_F(ThreadsTest, AReplyLeavesWhileTheNextHandlerBlocks) {
  const Client service = Connect("Echo");
  std::promise<void> second_is_sent;
  std::promise<void> first_is_answered;
  Must(service.OnMessage([&](Context&, const std::string& text) -> absl::StatusOr<std::string> {
    (text == "first" ? second_is_sent : first_is_answered).get_future().wait();
    return text;
  }));
  const auto start = [&](const char* text) {
    return shop.Start("Echo", {.payload = text, .wants_result = true, .delivery = Delivery::kDirect});
  };
  const Call<std::string> first = start("first");
  const Call<std::string> second = start("second");
  // Each answer comes after all that the broker has sent before.
  AskAdmin("status {}");
  Must(service.Subscribe("news"));
  second_is_sent.set_value();
  EXPECT_THAT(first.Result(kPatience), IsOk());
  first_is_answered.set_value();
  EXPECT_THAT(second.Result(kPatience), IsOk());
}

TEST(SocketThreadsTest, CallsKeepTheirOrderThroughABrokersSocketThreadsAndAKill) {
  test_support::BrokerProcess broker("[broker]\nsocket_threads = 3\n");
  ShopAndDesk scene(broker.address());
  EXPECT_EQ(CountThreads("wb-sockets", std::to_string(broker.process().pid())), 3);
  const Texts texts = Numbered(5000);
  scene.FileAll(texts);
  broker.Kill();
  broker.Start();
  const DeskInstance instance = scene.StartDesk();
  scene.AwaitInstances(1);
  scene.AwaitDrained();
  EXPECT_TRUE(scene.journal.Take() == texts);
  EXPECT_THAT(scene.desk.Ask(NoteOf(std::string(3'000'000, 'x'))), IsOk());
}

// Like a broker of release 0.1, it hands every connection to gRPC. It only welcomes its clients.
class GrpcOnlyBroker : private transport::Listener {
 public:
  GrpcOnlyBroker() {
    Must(grpc_->StartServer());
    std::vector<transport::ListeningSocket> sockets = Must(transport::ListeningSocket::Open("127.0.0.1:0"));
    address = sockets[0].address();
    acceptor_ = Must(transport::Acceptor::Start(
        std::move(sockets),
        {.on_connection = [this](auto connection) { grpc_->Serve(std::move(connection)); }}));
  }

  void Poll() { grpc_->Poll(std::chrono::milliseconds(10), nullptr); }

  std::string address;

 private:
  void OnFrame(transport::StreamId stream, wire::Frame& frame) override {
    wire::OutgoingFrame answer;
    frame.has_hello() ? answer.fields.mutable_welcome()->set_node("old")
                      : void(answer.fields.mutable_goodbye());
    grpc_->Send(stream, std::move(answer));
  }
  void OnClosed(transport::StreamId /*stream*/, const absl::Status& /*why*/) override {}

  const std::unique_ptr<transport::GrpcTransport> grpc_ = transport::GrpcTransport::Create(*this, {});
  std::unique_ptr<transport::Acceptor> acceptor_;
};

TEST(FallbackTest, AClientReachesABrokerThatSpeaksOnlyGrpc) {
  GrpcOnlyBroker broker;
  auto node = std::async(std::launch::async, [&] {
    return Must(Client::Connect("Shop", {.broker = broker.address, .connect_timeout = kPatience})).node();
  });
  while (node.wait_for(std::chrono::seconds(0)) != std::future_status::ready) broker.Poll();
  EXPECT_EQ(node.get(), "old");
}

TEST(DialPolicyTest, FallsBackToGrpcAtTheSameAddressAndTriesFramedAgainLater) {
  using transport::Protocol;
  internal::DialPolicy policy({.broker = "a:1,b:1"}, nullptr);
  const auto next = [&] {
    const transport::Target& target = policy.Next();
    return target.address + (target.protocol == Protocol::kFramed ? " framed" : " grpc");
  };
  EXPECT_EQ(next(), "a:1 framed");
  EXPECT_TRUE(policy.FallsBackToGrpc(absl::UnimplementedError("")));
  EXPECT_EQ(next(), "a:1 grpc");
  EXPECT_FALSE(policy.FallsBackToGrpc(absl::UnimplementedError("")));
  EXPECT_EQ(next(), "b:1 framed");
  EXPECT_FALSE(policy.FallsBackToGrpc(absl::DeadlineExceededError("")));
  EXPECT_EQ(next(), "a:1 framed");
  EXPECT_EQ(next(), "b:1 grpc");
}

TEST(DialPolicyTest, NeverDialsTcpWithoutTlsWhenTlsIsAskedFor) {
  internal::DialPolicy policy({.broker = "unix:/run/a,b:1", .tls = {.authority = "ca.pem"}}, nullptr);
  EXPECT_EQ(policy.Next().protocol, transport::Protocol::kFramed);
  EXPECT_EQ(policy.Next().protocol, transport::Protocol::kGrpc);
}

}  // namespace
}  // namespace waybill::story
