// Health, reflection, accounts and limits.
#include <algorithm>
#include <mutex>

#include "broker/gateways/grpc/grpc_gateway.h"
#include "broker/gateways/grpc/health.pb.h"
#include "broker/gateways/grpc/reflection.pb.h"
#include "broker/gateways/grpc/task_queue.h"
#include "broker/storage/store/memory_store.h"
#include "google/protobuf/descriptor.pb.h"
#include "google/protobuf/descriptor_database.h"
#include "google/protobuf/text_format.h"
#include "rpc/transport/combined_transport.h"
#include "rpc/wire/framing.h"
#include "tests/grpc/fixture.h"
#include "waybill/wire.pb.h"

namespace waybill::grpc_test {
namespace {

namespace pb = google::protobuf;
using grpc::reflection::v1::ServerReflectionResponse;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using Health = grpc::health::v1::HealthCheckResponse;

constexpr const char* kParcels = "waybill.grpc_test.Parcels";
constexpr const char* kCheck = "/grpc.health.v1.Health/Check";
constexpr const char* kWatch = "/grpc.health.v1.Health/Watch";
constexpr const char* kReflect = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo";
constexpr const char* kReflectAlpha = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo";

std::string About(const std::string& service) {
  grpc::health::v1::HealthCheckRequest request;
  request.set_service(service);
  return request.SerializeAsString();
}

Health::ServingStatus HealthIn(const std::optional<std::string>& reply) {
  Health health;
  return reply && health.ParseFromString(*reply) ? health.status() : Health::UNKNOWN;
}

ServerReflectionResponse Reflect(PlainCall& stream, const std::string& request_text) {
  grpc::reflection::v1::ServerReflectionRequest request;
  EXPECT_TRUE(pb::TextFormat::ParseFromString(request_text, &request));
  stream.Write(request.SerializeAsString());
  ServerReflectionResponse response;
  EXPECT_TRUE(response.ParseFromString(stream.Read().value_or("\xFF"))) << request_text;
  return response;
}

std::vector<std::string> ListServices(PlainCall& stream) {
  const ServerReflectionResponse response = Reflect(stream, "list_services: ''");
  std::vector<std::string> names;
  for (const auto& service : response.list_services_response().service()) names.push_back(service.name());
  return names;
}

// The first file of a response, which must bring all that it imports.
std::string FileIn(const ServerReflectionResponse& response) {
  pb::SimpleDescriptorDatabase files;
  std::string first;
  for (const std::string& encoded : response.file_descriptor_response().file_descriptor_proto()) {
    pb::FileDescriptorProto file;
    EXPECT_TRUE(file.ParseFromString(encoded) && files.Add(file));
    if (first.empty()) first = file.name();
  }
  EXPECT_NE(pb::DescriptorPool(&files).FindFileByName(first), nullptr)
      << response.error_response().error_message();
  return first;
}

using GrpcHealthTest = PlainTest;
using GrpcReflectionTest = PlainTest;

TEST_F(GrpcHealthTest, AServiceServesOnceItsHostIsKnownAlsoWhileThatIsOffline) {
  EXPECT_EQ(HealthIn(client_.Call(kCheck, "").reply), Health::SERVING);
  EXPECT_EQ(client_.Call(kCheck, About(kParcels)).code, StatusCode::kNotFound);
  EXPECT_EQ(client_.Call(kCheck, "\xFF").code, StatusCode::kInvalidArgument);
  const auto watch = client_.Start(kWatch, About(kParcels));
  EXPECT_EQ(HealthIn(watch->Read()), Health::SERVICE_UNKNOWN);
  HostOnce();
  EXPECT_EQ(HealthIn(watch->Read()), Health::SERVING);
  EXPECT_EQ(HealthIn(client_.Call(kCheck, About(kParcels)).reply), Health::SERVING);
  EXPECT_EQ(broker_.Stop(), 0);
  EXPECT_EQ(watch->Finish().code, StatusCode::kUnavailable);
}

TEST_F(GrpcReflectionTest, BothVersionsListAndDescribeHostedServices) {
  const auto early = client_.Open(kReflect);
  EXPECT_THAT(ListServices(*early),
              ElementsAre("grpc.health.v1.Health", "grpc.reflection.v1.ServerReflection"));
  HostOnce();
  EXPECT_THAT(ListServices(*early), Contains(kParcels));
  for (const char* path : {kReflect, kReflectAlpha}) {
    const auto stream = client_.Open(path);
    for (const std::string& service : ListServices(*stream))
      EXPECT_NE(FileIn(Reflect(*stream, "file_containing_symbol: '" + service + "'")), "");
    for (const char* request_text :
         {"file_containing_symbol: 'waybill.grpc_test.Parcels.Ask'",
          "file_containing_symbol: 'waybill.grpc_test.Note'", "file_by_filename: 'parcels.proto'"}) {
      EXPECT_EQ(FileIn(Reflect(*stream, request_text)), "parcels.proto");
    }
    EXPECT_EQ(FileIn(Reflect(*stream,
                             "file_containing_extension { containing_type: 'google.protobuf.FieldOptions' "
                             "extension_number: 10905 }")),
              "waybill/options.proto");
    const auto numbers = Reflect(*stream, "all_extension_numbers_of_type: 'google.protobuf.FieldOptions'");
    EXPECT_THAT(numbers.all_extension_numbers_response().extension_number(), ElementsAre(10905));
    const auto missing = Reflect(*stream, "file_containing_symbol: 'no.Such'");
    EXPECT_EQ(missing.error_response().error_code(), static_cast<int>(StatusCode::kNotFound));
    EXPECT_EQ(missing.original_request().file_containing_symbol(), "no.Such");
    stream->Close();
    EXPECT_EQ(stream->Finish().code, StatusCode::kOk);
  }
  EXPECT_THAT(ListServices(*client_.Open(kReflect, {{"waybill-to", "Depot"}})), Contains(kParcels));
  EXPECT_EQ(client_.Open(kReflect, {{"waybill-to", "Annex"}})->Finish().code, StatusCode::kNotFound);
  EXPECT_EQ(client_.Call(kReflect, "\xFF").code, StatusCode::kInvalidArgument);
}

// An instance of `application` that offers `schema` as it is, and answers no call.
class RawInstance final : private transport::Listener {
 public:
  RawInstance(const std::string& broker, const std::string& application, const wire::Schema& schema)
      : transport_(transport::CombinedTransport::Create(*this, {})) {
    const transport::StreamId stream = transport::NewStreamId();
    transport_->Dial(stream, {.address = broker});
    wire::Frame hello;
    hello.mutable_hello()->set_protocol(1);
    hello.mutable_hello()->set_application(application);
    hello.mutable_hello()->set_incarnation(1);
    transport_->Send(stream, {hello});
    EXPECT_TRUE(Await(&wire::Frame::has_welcome).has_welcome());
    wire::Frame frame;
    wire::Question& question = *frame.add_questions();
    question.set_number(1);
    question.mutable_offer()->set_takes_anything(true);
    *question.mutable_offer()->mutable_schema() = schema;
    transport_->Send(stream, {frame});
    for (const wire::Answer& answer : Await(&wire::Frame::answers_size).answers())
      EXPECT_FALSE(answer.has_error()) << answer.error().message();
  }

 private:
  template <typename Condition>
  const wire::Frame& Await(Condition condition) {
    EXPECT_TRUE(Eventually([&] {
      transport_->Poll(std::chrono::milliseconds(10), nullptr);
      return static_cast<bool>((received_.*condition)());
    }));
    return received_;
  }
  void OnFrame(transport::StreamId /*stream*/, wire::Frame& frame) override { received_.MergeFrom(frame); }
  void OnClosed(transport::StreamId /*stream*/, const absl::Status& /*why*/) override {}

  wire::Frame received_;
  const std::unique_ptr<transport::CombinedTransport> transport_;
};

wire::Schema SchemaNaming(const std::string& service) {
  wire::Schema schema;
  schema.add_services()->set_name(service);
  return schema;
}

TEST_F(GrpcReflectionTest, AServiceWithoutAReadableFileIsListedAndCanBeCalled) {
  pb::FileDescriptorSet files;
  ASSERT_TRUE(pb::TextFormat::ParseFromString(
      "file { name: 'new.proto' package: 'new' syntax: 'editions' service { name: 'Edition' } }", &files));
  wire::Schema with_edition = SchemaNaming("new.Edition");
  with_edition.set_files(files.SerializeAsString());
  const RawInstance edition(broker_.address(), "Edition", with_edition);
  const RawInstance named(broker_.address(), "Named", SchemaNaming("only.Name"));

  for (const std::string service : {"new.Edition", "only.Name"}) {
    const auto stream = client_.Open(kReflect);
    ASSERT_TRUE(Eventually([&] { return std::ranges::count(ListServices(*stream), service) == 1; }));
    EXPECT_THAT(
        Reflect(*stream, "file_containing_symbol: '" + service + "'").error_response().error_message(),
        HasSubstr("only the name of " + service));
    EXPECT_THAT(client_.Call("/" + service + "/Do", "",
                             {{"waybill-delivery", "persistent"}, {"waybill-wait", "accepted"}}),
                IsOk());
  }
}

TEST_F(GrpcReflectionTest, AHostWithOnlyANameDoesNotHideAnothersFile) {
  const RawInstance named(broker_.address(), "Annex", SchemaNaming(kParcels));
  HostOnce();
  EXPECT_EQ(FileIn(Reflect(*client_.Open(kReflect), "file_containing_symbol: 'waybill.grpc_test.Parcels'")),
            "parcels.proto");
}

// With TLS. Shop may call Depot, and Guest nothing.
class GrpcAccountsTest : public ::testing::Test {
 protected:
  std::string MakeConfig() const {
    std::string config =
        test_support::RunCli({"certs", secrets_.path(), "--node", "local=127.0.0.1", "--application", "Shop",
                              "--application", "Guest", "--application", "Depot"})
            .out;
    const std::string nothing = "call = []";
    return config.replace(config.find(nothing), nothing.size(), "call = ['Depot']");
  }

  std::string TokenOf(const std::string& account) const {
    const std::string line = secrets_.Read("accounts/" + account + ".token");
    return line.substr(0, line.find('\n'));
  }
  Metadata As(const std::string& account) const { return {{"authorization", "Bearer " + TokenOf(account)}}; }

  test_support::ScratchFolder secrets_;
  test_support::BrokerProcess broker_{MakeConfig()};
  PlainClient client_{broker_.address(), {.authority = secrets_.Read("ca.pem")}};
  ParcelsInstance instance_{{.broker = broker_.address(),
                             .token = TokenOf("Depot"),
                             .tls = {.authority = secrets_.PathOf("ca.pem")}}};
};

TEST_F(GrpcAccountsTest, ACallNeedsATokenOrACertificateAndIsHeldToItsAccount) {
  EXPECT_THAT(client_.Call(kAsk, ""), IsRefused(StatusCode::kUnauthenticated, "token"));
  EXPECT_THAT(client_.Call(kAsk, "", {{"authorization", "Bearer not-a-token"}}),
              IsRefused(StatusCode::kUnauthenticated, "token"));
  EXPECT_THAT(client_.Call(kAskDurably, "", As("Guest")), IsRefused(StatusCode::kPermissionDenied, "Guest"));
  EXPECT_THAT(instance_.texts(), ElementsAre());

  Metadata posing = As("Shop");
  posing.emplace("waybill-as", "Depot");
  const Seen seen = SeenIn(client_.Call(kAskDurably, "", posing));
  EXPECT_EQ(seen.caller(), "Shop@local");
  EXPECT_TRUE(seen.headers().empty());
  const PlainClient certified(broker_.address(), {.authority = secrets_.Read("ca.pem"),
                                                  .certificate = secrets_.Read("accounts/Shop.pem"),
                                                  .key = secrets_.Read("accounts/Shop.key")});
  EXPECT_EQ(SeenIn(certified.Call(kAsk, "")).caller(), "Shop@local");
}

TEST_F(GrpcAccountsTest, HealthIsForAnyoneAndReflectionShowsWhatAnAccountMayCall) {
  EXPECT_EQ(HealthIn(client_.Call(kCheck, "").reply), Health::SERVING);
  EXPECT_EQ(client_.Open(kReflect)->Finish().code, StatusCode::kUnauthenticated);
  EXPECT_THAT(ListServices(*client_.Open(kReflect, As("Shop"))), Contains(kParcels));
  const auto guest = client_.Open(kReflect, As("Guest"));
  EXPECT_THAT(ListServices(*guest), Not(Contains(kParcels)));
  EXPECT_TRUE(Reflect(*guest, "file_by_filename: 'parcels.proto'").has_error_response());
}

// Its commits wait while a test holds the mutex.
class PausableStore final : public store::MemoryStore {
 public:
  explicit PausableStore(std::mutex& pause) : pause_(pause) {}

  absl::Status Commit(const store::Batch& batch) override {
    const std::scoped_lock lock(pause_);
    return MemoryStore::Commit(batch);
  }

 private:
  std::mutex& pause_;
};

// A broker in this process, so that its limits can be small.
struct SmallBroker {
  explicit SmallBroker(const plain_grpc::Limits& limits)
      : grpc_gateway(plain_grpc::GrpcGateway::Open(gateway, limits)) {}

  std::unique_ptr<server::Broker> Start() {
    const auto open_store = [this] { return std::make_unique<PausableStore>(pause_commits); };
    return server::Broker::Start({.listen = {"127.0.0.1:0"}}, {.open_store = open_store}).value();
  }

  // Returns once the call is accepted and waits for its result, or has been refused.
  std::unique_ptr<PlainCall> Wait(const std::string& address) const {
    auto call = client.Start(kAsk, "", {{"waybill-to", address}, {"waybill-delivery", "persistent"}});
    call->Headers();
    return call;
  }

  mutable std::mutex pause_commits;
  std::unique_ptr<server::Broker> broker = Start();
  gateway::Gateway gateway{*broker};
  std::unique_ptr<plain_grpc::GrpcGateway> grpc_gateway;
  PlainClient client{broker->addresses().front()};
};

TEST(GrpcLimitsTest, OneAddressCannotTakeAllCalls) {
  const SmallBroker small({.calls = 3, .calls_to_one_address = 2});
  const auto first = small.Wait("Offline");
  const auto second = small.Wait("Offline");
  EXPECT_THAT(small.Wait("Offline")->Finish(), IsRefused(StatusCode::kResourceExhausted, "calls to Offline"));
  const ParcelsInstance instance({.broker = small.broker->addresses().front()});
  EXPECT_TRUE(Eventually([&] { return small.client.Call(kAsk, "").reply.has_value(); }));
}

TEST(GrpcLimitsTest, AFullBrokerRefusesCallsAnswersHealthAndRecoversWhenACallerLeaves) {
  const SmallBroker small({.calls = 2});
  const ParcelsInstance instance({.broker = small.broker->addresses().front()});
  const auto first = small.Wait("Offline");
  auto second = small.Wait("Away");
  EXPECT_THAT(small.client.Call(kAsk, ""), IsRefused(StatusCode::kResourceExhausted, "2 plain gRPC calls"));
  EXPECT_EQ(HealthIn(small.client.Call(kCheck, "").reply), Health::SERVING);
  second.reset();
  EXPECT_TRUE(Eventually([&] { return small.client.Call(kAsk, "").reply.has_value(); }));
}

TEST(GrpcLimitsTest, RequestsHoldBoundedMemory) {
  const SmallBroker small({.bytes = 1000, .closing_time = absl::Hours(1)});
  const ParcelsInstance instance({.broker = small.broker->addresses().front()});
  const auto code = [&] { return small.client.Call(kAsk, "").code; };
  const auto large = small.client.Open(kAsk);
  large->Write(NoteOf(std::string(1000, 'x')));
  EXPECT_TRUE(Eventually([&] { return code() == StatusCode::kResourceExhausted; }));
  large->Close();
  EXPECT_THAT(large->Finish(), IsOk());
  EXPECT_TRUE(Eventually([&] { return code() == StatusCode::kOk; }));
}

TEST(GrpcLimitsTest, ARequestCountsUntilItIsQueuedEvenIfItsCallerHasLeft) {
  const SmallBroker small({.bytes = 100'000});
  const std::string request(30'000, 'x');
  const auto send = [&](const std::string& address, const char* timeout) {
    return PlainClient(small.broker->addresses().front())
        .Call(kAsk, request,
              {{"waybill-to", address},
               {"waybill-delivery", "persistent"},
               {"waybill-wait", "accepted"},
               {"waybill-timeout", timeout}});
  };
  // The first round makes the queues. The second caches their schemas, which cannot be fetched during the
  // pause.
  for (int round = 0; round < 2; ++round) {
    for (const char* address : {"Inbox", "Other", "Third", "Fourth"})
      ASSERT_THAT(send(address, "1m"), IsOk());
  }

  std::unique_lock paused(small.pause_commits);
  const auto left_early = Fails(StatusCode::kDeadlineExceeded, "may-have-run", "waybill-timeout");
  for (int i = 0; i < 2; ++i) EXPECT_THAT(send("Inbox", "1ms"), left_early);
  EXPECT_THAT(send("Inbox", "1ms"), IsRefused(StatusCode::kResourceExhausted, "to Inbox hold"));
  for (const char* address : {"Other", "Third"}) EXPECT_THAT(send(address, "1ms"), left_early);
  EXPECT_THAT(send("Fourth", "1ms"), IsRefused(StatusCode::kResourceExhausted, "the limit is 100000"));
  paused.unlock();
  EXPECT_TRUE(Eventually([&] { return send("Inbox", "1m").reply.has_value(); }));
}

TEST(GrpcLimitsTest, OneConnectionCannotTakeAllCalls) {
  const SmallBroker small({.calls = 10});
  const ParcelsInstance instance({.broker = small.broker->addresses().front()});
  std::vector<std::unique_ptr<PlainCall>> stalled;
  while (stalled.size() < 10) stalled.push_back(small.Wait("Offline"));
  EXPECT_THAT(stalled.back()->Finish(), IsRefused(StatusCode::kResourceExhausted, "this connection"));
  EXPECT_THAT(PlainClient(small.broker->addresses().front()).Call(kAsk, ""), IsOk());
}

TEST(GrpcLimitsTest, ACallerThatReadsNoRepliesHoldsOnlyItsShare) {
  const SmallBroker small({.bytes = size_t{40} << 20});
  const ParcelsInstance instance({.broker = small.broker->addresses().front()});
  // More than gRPC's flow control lets through unread.
  const std::string large = NoteOf(std::string(size_t{9} << 20, 'x'));
  std::vector<std::unique_ptr<PlainCall>> unread;
  while (unread.size() < 6) unread.emplace_back(small.client.Start(kAsk, large))->Headers();
  EXPECT_THAT(unread.back()->Finish(), IsRefused(StatusCode::kResourceExhausted, "on this connection"));
  EXPECT_EQ(PlainClient(small.broker->addresses().front()).Call(kAsk, large).code, StatusCode::kOk);
  EXPECT_EQ(unread.front()->Finish().code, StatusCode::kOk);
}

TEST(GrpcLimitsTest, RepliesThatArriveLaterAreHeldToTheLimitToo) {
  const SmallBroker small({.bytes = size_t{20} << 20});
  const Metadata persistent{{"waybill-to", "Depot"}, {"waybill-delivery", "persistent"}};
  const std::string large = NoteOf(std::string(size_t{9} << 20, 'x'));
  std::vector<std::unique_ptr<PlainCall>> unread;
  while (unread.size() < 2) unread.emplace_back(small.client.Start(kAsk, large, persistent))->Headers();
  const ParcelsInstance instance({.broker = small.broker->addresses().front()});
  const Answer second = unread.back()->Finish();
  EXPECT_THAT(second, Fails(StatusCode::kResourceExhausted, "ran", "its reply was not sent"));
  EXPECT_NE(ValueOf(second.trailers, "waybill-id"), "");
  EXPECT_EQ(unread.front()->Finish().code, StatusCode::kOk);
}

TEST(GrpcTaskQueueTest, ConnectionsTakeTurnsAndEachKeepsItsOrder) {
  plain_grpc::TaskQueue queue;
  for (const uint64_t call : {11, 12, 13, 21})
    queue.Push({.connection = call / 10, .call_number = call, .run = {}});
  queue.Close();
  std::vector<uint64_t> order;
  std::vector<plain_grpc::TaskQueue::Task> tasks;
  for (bool has_more = true; has_more;) {
    has_more = queue.PopRound(plain_grpc::Clock::now(), tasks);
    for (const auto& task : tasks) order.push_back(task.call_number);
  }
  EXPECT_THAT(order, ElementsAre(11, 21, 12, 13));
}

TEST(GrpcLimitsTest, AStreamThatWaitsForTheServerIsEnded) {
  const Metadata to{{"waybill-to", "Depot"}};
  EXPECT_THAT(SmallBroker({.request_time = absl::Milliseconds(20)}).client.Open(kTrack, to)->Finish(),
              IsRefused(StatusCode::kDeadlineExceeded, "no request has come"));
  const SmallBroker small({.closing_time = absl::Milliseconds(20)});
  const auto open = small.client.Open(kTrack, to);
  open->Write("");
  EXPECT_THAT(open->Finish(), IsRefused(StatusCode::kUnimplemented, "stays open"));
}

TEST(GrpcLimitsTest, IdleStreamsMakeWayForNewOnes) {
  const SmallBroker small({.health_streams = 1});
  const auto watch = small.client.Start(kWatch, "");
  EXPECT_EQ(HealthIn(watch->Read()), Health::SERVING);
  EXPECT_EQ(HealthIn(small.client.Call(kCheck, "").reply), Health::SERVING);
  // It is cancelled instead, if the broker has yet to learn that its write has completed.
  EXPECT_THAT(watch->Finish().code, ::testing::AnyOf(StatusCode::kUnavailable, StatusCode::kCancelled));
}

}  // namespace
}  // namespace waybill::grpc_test
