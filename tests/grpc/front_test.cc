// Health, reflection, accounts and limits.
#include "broker/gateways/grpc/front.h"

#include "broker/gateways/grpc/health.pb.h"
#include "broker/gateways/grpc/reflection.pb.h"
#include "broker/storage/store/memory_store.h"
#include "google/protobuf/descriptor.pb.h"
#include "google/protobuf/descriptor_database.h"
#include "google/protobuf/text_format.h"
#include "tests/grpc/fixture.h"

namespace waybill::grpc_test {
namespace {

namespace pb = google::protobuf;
using grpc::reflection::v1::ServerReflectionResponse;
using ::testing::Contains;
using ::testing::ElementsAre;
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

ServerReflectionResponse Reflect(PlainCall& stream, const std::string& question) {
  grpc::reflection::v1::ServerReflectionRequest request;
  EXPECT_TRUE(pb::TextFormat::ParseFromString(question, &request));
  stream.Write(request.SerializeAsString());
  ServerReflectionResponse response;
  EXPECT_TRUE(response.ParseFromString(stream.Read().value_or("\xFF"))) << question;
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
    for (const char* question :
         {"file_containing_symbol: 'waybill.grpc_test.Parcels.Ask'",
          "file_containing_symbol: 'waybill.grpc_test.Note'", "file_by_filename: 'parcels.proto'"}) {
      EXPECT_EQ(FileIn(Reflect(*stream, question)), "parcels.proto");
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
  Clerk clerk_{{.broker = broker_.address(),
                .token = TokenOf("Depot"),
                .tls = {.authority = secrets_.PathOf("ca.pem")}}};
};

TEST_F(GrpcAccountsTest, ACallNeedsATokenOrACertificateAndIsHeldToItsAccount) {
  EXPECT_THAT(client_.Call(kAsk, ""), IsRefused(StatusCode::kUnauthenticated, "token"));
  EXPECT_THAT(client_.Call(kAsk, "", {{"authorization", "Bearer not-a-token"}}),
              IsRefused(StatusCode::kUnauthenticated, "token"));
  EXPECT_THAT(client_.Call(kAskDurably, "", As("Guest")), IsRefused(StatusCode::kPermissionDenied, "Guest"));
  EXPECT_THAT(clerk_.texts(), ElementsAre());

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

// A broker in this process, so that its limits can be small.
struct SmallBroker {
  explicit SmallBroker(const plain_grpc::Limits& limits) : front(plain_grpc::Front::Open(gateway, limits)) {}

  static std::unique_ptr<server::Broker> Start() {
    const auto open_store = [] { return std::make_unique<store::MemoryStore>(); };
    return server::Broker::Start({.listen = {"127.0.0.1:0"}}, {.open_store = open_store}).value();
  }

  // Returns once the call is accepted and waits for its result, or has been refused.
  std::unique_ptr<PlainCall> Wait(const std::string& address) const {
    auto call = client.Start(kAsk, "", {{"waybill-to", address}, {"waybill-delivery", "persistent"}});
    call->Headers();
    return call;
  }

  std::unique_ptr<server::Broker> broker = Start();
  gateway::Gateway gateway{*broker};
  std::unique_ptr<plain_grpc::Front> front;
  PlainClient client{broker->addresses().front()};
};

TEST(GrpcLimitsTest, OneAddressCannotTakeAllTheRoom) {
  const SmallBroker small({.calls = 3, .calls_to_one_address = 2});
  const auto first = small.Wait("Offline");
  const auto second = small.Wait("Offline");
  EXPECT_THAT(small.Wait("Offline")->Finish(), IsRefused(StatusCode::kResourceExhausted, "calls to Offline"));
  const Clerk clerk({.broker = small.broker->addresses().front()});
  EXPECT_TRUE(Eventually([&] { return small.client.Call(kAsk, "").reply.has_value(); }));
}

TEST(GrpcLimitsTest, AFullBrokerRefusesCallsAnswersHealthAndRecoversWhenACallerLeaves) {
  const SmallBroker small({.calls = 2});
  const Clerk clerk({.broker = small.broker->addresses().front()});
  const auto first = small.Wait("Offline");
  auto second = small.Wait("Away");
  EXPECT_THAT(small.client.Call(kAsk, ""), IsRefused(StatusCode::kResourceExhausted, "2 plain gRPC calls"));
  EXPECT_EQ(HealthIn(small.client.Call(kCheck, "").reply), Health::SERVING);
  second.reset();
  EXPECT_TRUE(Eventually([&] { return small.client.Call(kAsk, "").reply.has_value(); }));
}

TEST(GrpcLimitsTest, RequestsHoldBoundedMemory) {
  const SmallBroker small({.bytes = 1000, .closing_time = absl::Hours(1)});
  const Clerk clerk({.broker = small.broker->addresses().front()});
  const auto code = [&] { return small.client.Call(kAsk, "").code; };
  const auto large = small.client.Open(kAsk);
  large->Write(NoteOf(std::string(1000, 'x')));
  EXPECT_TRUE(Eventually([&] { return code() == StatusCode::kResourceExhausted; }));
  large->Close();
  EXPECT_THAT(large->Finish(), IsOk());
  EXPECT_TRUE(Eventually([&] { return code() == StatusCode::kOk; }));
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
  // It is cancelled instead, if the broker has yet to learn that its write is through.
  EXPECT_THAT(watch->Finish().code, ::testing::AnyOf(StatusCode::kUnavailable, StatusCode::kCancelled));
}

}  // namespace
}  // namespace waybill::grpc_test
