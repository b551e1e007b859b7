// Plain gRPC calls through a real broker.
#include <future>

#include "broker/gateways/grpc/details.h"
#include "broker/gateways/grpc/details.pb.h"
#include "tests/grpc/fixture.h"
#include "waybill/errors.h"

namespace waybill::grpc_test {
namespace {

using ::testing::ElementsAre;
using ::testing::ElementsAreArray;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;
using ::testing::UnorderedElementsAre;
using PlainCallTest = PlainTest;

const Metadata kToDepot{{"waybill-to", "Depot"}};
const Metadata kStoreForDepot{
    {"waybill-to", "Depot"}, {"waybill-delivery", "persistent"}, {"waybill-wait", "accepted"}};

std::string IdOf(const Answer& answer) { return ValueOf(answer.trailers, "waybill-id"); }

TEST_F(PlainCallTest, ReachesTheOneHostDirectlyAndTellsItsId) {
  const ParcelsInstance instance(options());
  const Answer answer = client_.Call(kAsk, NoteOf("hello"));
  const Seen seen = SeenIn(answer);
  EXPECT_EQ(seen.text(), "hello");
  EXPECT_EQ(seen.delivery(), "direct");
  EXPECT_EQ(seen.caller(), "grpc@local");
  EXPECT_EQ(IdOf(answer), seen.id());
  EXPECT_EQ(ValueOf(answer.headers, "waybill-id"), seen.id());
  EXPECT_EQ(SeenIn(client_.Call(kAsk, "", {{"waybill-as", "Shop"}})).caller(), "Shop@local");
  const std::string large(size_t{9} << 20, 'x');
  EXPECT_TRUE(SeenIn(client_.Call(kAsk, NoteOf(large))).text() == large);
}

TEST_F(PlainCallTest, AServiceThatIsOnlyInAGivenSchemaCountsAfterOneThatAnInstanceHosts) {
  const ParcelsInstance depot(options());
  const std::string source = WAYBILL_SOURCE_DIR;
  ASSERT_EQ(broker_.Cli({"app", "add", "Hook"}).exit_code, 0);
  ASSERT_EQ(broker_.Cli({"schema", "add", "Hook", source + "/tests/grpc/parcels.proto"}).exit_code, 0);
  EXPECT_THAT(client_.Call(kAsk, NoteOf("hosted")), IsOk());
  EXPECT_THAT(depot.texts(), ElementsAre("hosted"));
}

TEST_F(PlainCallTest, AHostThatAlsoHasAGivenSchemaStaysTheHostWhileItsInstanceIsAway) {
  const std::string proto = std::string(WAYBILL_SOURCE_DIR) + "/tests/grpc/parcels.proto";
  {
    const ParcelsInstance depot(options());
    ASSERT_THAT(client_.Call(kAsk, NoteOf("hosted")), IsOk());
  }
  ASSERT_EQ(broker_.Cli({"schema", "add", "Depot", proto}).exit_code, 0);
  ASSERT_EQ(broker_.Cli({"app", "add", "Hook"}).exit_code, 0);
  ASSERT_EQ(broker_.Cli({"schema", "add", "Hook", proto}).exit_code, 0);
  const Metadata store{{"waybill-delivery", "persistent"}, {"waybill-wait", "accepted"}};
  EXPECT_THAT(client_.Call(kAsk, NoteOf("stored"), store), IsOk());
  EXPECT_THAT(broker_.Cli({"queue", "peek", "Depot"}).out, HasSubstr("stored"));
}

TEST_F(PlainCallTest, OfTwoWithOneGivenSchemaOneThatNamesOtherServicesIsPassedOver) {
  const std::string source = WAYBILL_SOURCE_DIR;
  const std::string proto = "proto = '" + source + "/tests/grpc/parcels.proto'\n";
  broker_.Reload("[[application]]\nname = 'Depot'\n" + proto + "[[application]]\nname = 'Hook'\n" + proto +
                 "services = ['shop.Other']\n");
  const Metadata store{{"waybill-delivery", "persistent"}, {"waybill-wait", "accepted"}};
  ASSERT_TRUE(
      Eventually([&] { return client_.Call(kAsk, NoteOf("stored"), store).code == StatusCode::kOk; }));
  EXPECT_THAT(broker_.Cli({"queue", "peek", "Depot"}).out, HasSubstr("stored"));
}

TEST_F(PlainCallTest, NeedsAnAddressUnlessThereIsExactlyOneHost) {
  EXPECT_THAT(client_.Call(kAsk, ""), IsRefused(StatusCode::kUnimplemented, "waybill-to"));
  const ParcelsInstance depot(options());
  const ParcelsInstance annex(options(), "Annex");
  EXPECT_THAT(client_.Call(kAsk, ""), IsRefused(StatusCode::kFailedPrecondition, "Annex@local, Depot@local"));
  EXPECT_THAT(client_.Call(kAsk, NoteOf("named"), kToDepot), IsOk());

  broker_.Reload(
      "[[application]]\nname = 'Depot'\n"
      "[[application]]\nname = 'Annex'\nservices = ['waybill.grpc_test.Parcels']\n");
  ASSERT_TRUE(Eventually([&] { return client_.Call(kAsk, NoteOf("assigned")).reply.has_value(); }));
  EXPECT_THAT(depot.texts(), ElementsAre("named"));
  EXPECT_THAT(annex.texts(), ElementsAre("assigned"));
  EXPECT_THAT(client_.Call(kAsk, "", {{"waybill-to", "Depto"}}), IsRefused(StatusCode::kNotFound, "Depot"));
}

TEST_F(PlainCallTest, MetadataComesBeforeTheSchemaForDeliveryAndKey) {
  const ParcelsInstance instance(options());
  EXPECT_EQ(SeenIn(client_.Call(kAskDurably, "")).delivery(), "persistent");
  EXPECT_EQ(SeenIn(client_.Call(kAskDurably, "", {{"waybill-delivery", "direct"}})).delivery(), "direct");
  EXPECT_EQ(SeenIn(client_.Call(kAsk, "", {{"waybill-delivery", "Transient"}})).delivery(), "transient");
  EXPECT_EQ(SeenIn(client_.Call(kAsk, NoteOf("", "p-7"))).key(), "p-7");
  EXPECT_EQ(SeenIn(client_.Call(kAskDurably, NoteOf("", "p-7"), {{"waybill-key", "mine"}})).key(), "mine");
}

TEST_F(PlainCallTest, AMethodThatReturnsEmptyIsQueuedOnlyIfSomeoneSaysSo) {
  HostOnce();
  const Answer offline = client_.Call(kTell, NoteOf("lost"));
  EXPECT_THAT(offline, IsRefused(StatusCode::kUnavailable, "no instance"));
  // A header would rule out the client's own retries.
  EXPECT_THAT(offline.headers, IsEmpty());
  EXPECT_THAT(client_.Call(kTell, NoteOf("asked", "p"), {{"waybill-delivery", "persistent"}}), IsOk());
  EXPECT_THAT(client_.Call(kTellDurably, NoteOf("declared", "p")), IsOk());

  const ParcelsInstance instance(options());
  EXPECT_THAT(client_.Call(kTellDurably, NoteOf("fail", "p"), {{"waybill-wait", "result"}}),
              Fails(StatusCode::kOutOfRange, "ran", "zu schwer"));
  EXPECT_THAT(instance.texts(), ElementsAre("asked", "declared", "fail"));
}

TEST_F(PlainCallTest, AcceptedCallsSurviveAKilledBrokerAndRunInOrder) {
  std::vector<std::string> texts;
  Answer last;
  for (int i = 0; i < 20; ++i) {
    last = client_.Call(kAsk, NoteOf(texts.emplace_back(std::to_string(i))), kStoreForDepot);
    ASSERT_EQ(last.reply, "") << last;
  }
  broker_.Kill();
  broker_.Start();
  const ParcelsInstance instance(options());
  EXPECT_THAT(broker_.Cli({"result", IdOf(last)}).out, HasSubstr(R"("text":"19")"));
  EXPECT_THAT(instance.texts(), ElementsAreArray(texts));
}

TEST_F(PlainCallTest, AWaitingCallHasItsIdEarlyAndOutlivesItsCaller) {
  HostOnce();
  const auto patient = client_.Start(kAskDurably, NoteOf("patient"));
  const std::string patient_id = ValueOf(patient->Headers(), "waybill-id");
  const std::string gone_id = ValueOf(client_.Start(kAskDurably, NoteOf("gone"))->Headers(), "waybill-id");
  const Answer late = client_.Call(kAskDurably, NoteOf("late"), {{"waybill-timeout", "50ms"}});
  EXPECT_THAT(late, Fails(StatusCode::kDeadlineExceeded, "may-have-run", "waybill-timeout"));

  const ParcelsInstance instance(options());
  EXPECT_EQ(SeenIn(patient->Finish()).id(), patient_id);
  EXPECT_THAT(broker_.Cli({"result", gone_id}).out, HasSubstr(R"("text":"gone")"));
  EXPECT_THAT(broker_.Cli({"result", IdOf(late)}).out, HasSubstr(R"("text":"late")"));
}

TEST_F(PlainCallTest, ARepeatedIdempotencyKeyGivesTheFirstIdAndResult) {
  const ParcelsInstance instance(options());
  const Metadata once{{"waybill-idempotency-key", "invoice-7"}};
  const Answer first = client_.Call(kAskDurably, NoteOf("once"), once);
  const Answer second = PlainClient(broker_.address()).Call(kAskDurably, NoteOf("once"), once);
  EXPECT_EQ(IdOf(second), SeenIn(first).id());
  EXPECT_EQ(second.reply, first.reply);
  EXPECT_THAT(client_.Call(kAskDurably, NoteOf("other"), once), IsRefused(StatusCode::kAlreadyExists, ""));
  EXPECT_THAT(instance.texts(), ElementsAre("once"));
}

TEST_F(PlainCallTest, ADelayedCallWaits) {
  const ParcelsInstance instance(options());
  const Answer delayed = client_.Call(kTellDurably, NoteOf("later"), {{"waybill-delay", "1h"}});
  EXPECT_THAT(client_.Call(kAskDurably, NoteOf("now")), IsOk());
  EXPECT_THAT(instance.texts(), ElementsAre("now"));
  EXPECT_EQ(broker_.Cli({"cancel", IdOf(delayed)}).exit_code, 0);
}

TEST_F(PlainCallTest, MetadataIsStoredAsHeadersButForCredentialsAndTheTransport) {
  const ParcelsInstance instance(options());
  const std::string bytes("\0\xFF", 2);
  const Seen seen = SeenIn(client_.Call(kAskDurably, "",
                                        {{"authorization", "Bearer secret"},
                                         {"grpc-previous-rpc-attempts", "1"},
                                         {"waybill-key", "k"},
                                         {"waybill-attempt", "3"},
                                         {"tag", "a"},
                                         {"tag", "b"},
                                         {"blob-bin", bytes}}));
  EXPECT_THAT(seen.headers(), UnorderedElementsAre(Pair("tag", "a,b"), Pair("blob-bin", bytes)));
}

TEST_F(PlainCallTest, AHandlersErrorArrivesWithItsCodeTextAndDetails) {
  const ParcelsInstance instance(options());
  for (const std::string& path : {kAsk, kAskDurably}) {
    const Answer answer = client_.Call(path, NoteOf("fail"));
    EXPECT_THAT(answer, Fails(StatusCode::kOutOfRange, "ran", "zu schwer für uns\n100%"));
    EXPECT_TRUE(MessageId::Parse(IdOf(answer)).ok());
    plain_grpc::DetailedStatus status;
    ASSERT_TRUE(status.ParseFromString(answer.details));
    EXPECT_EQ(status.code(), static_cast<int>(StatusCode::kOutOfRange));
    EXPECT_EQ(status.message(), answer.message);
    ASSERT_EQ(status.details_size(), 1);
    EXPECT_EQ(status.details(0).type_url(), kNoteType);
    EXPECT_EQ(status.details(0).value(), NoteOf("a detail"));
  }
  EXPECT_THAT(client_.Call(kAsk, NoteOf("garble")), Fails(StatusCode::kOutOfRange, "ran", "cut \\xc3"));
}

TEST(GrpcDetailsTest, APeerCannotPoseAsWaybill) {
  plain_grpc::DetailedStatus status;
  for (const auto& [type, value] : {std::pair("a/B", "first"), {"a/B", "second"}, {"waybill/progress", ""}}) {
    status.add_details()->set_type_url(type);
    status.mutable_details()->rbegin()->set_value(value);
  }
  const absl::Status error = plain_grpc::WithDetails(absl::AbortedError("no"), status.SerializeAsString());
  EXPECT_EQ(std::string(error.GetPayload("a/B").value()), "first");
  EXPECT_TRUE(MayHaveRun(error));
  EXPECT_EQ(plain_grpc::WithDetails(absl::AbortedError("no"), "\xFF"), absl::AbortedError("no"));
  EXPECT_EQ(plain_grpc::DetailsOf(Permanent(absl::AbortedError("no"))), plain_grpc::Details());
}

TEST_F(PlainCallTest, CancellingReachesTheHandler) {
  const ParcelsInstance instance(options());
  auto call = client_.Start(kAsk, NoteOf("hang"), {}, absl::Hours(1));
  ASSERT_TRUE(Eventually([&] { return !instance.texts().empty(); }));
  call.reset();
  EXPECT_TRUE(Eventually([&] { return instance.was_cancelled(); }));
}

TEST_F(PlainCallTest, TheDeadlineReachesTheHandler) {
  const ParcelsInstance instance(options());
  // On a busy machine, a deadline may pass before the handler has started.
  ASSERT_TRUE(Eventually([&] {
    EXPECT_EQ(client_.Call(kAsk, NoteOf("hang"), {}, absl::Milliseconds(300)).code,
              StatusCode::kDeadlineExceeded);
    return !instance.texts().empty();
  }));
  EXPECT_TRUE(Eventually([&] { return instance.was_cancelled(); }));
}

TEST_F(PlainCallTest, AStreamWithoutASchemaIsUnimplementedAndNoPartOfItRuns) {
  const auto two = client_.Open(kTell, kStoreForDepot);
  two->Write(NoteOf("first of two"));
  two->WriteLast(NoteOf("second of two"));
  EXPECT_THAT(two->Finish(), IsRefused(StatusCode::kUnimplemented, "a second request"));
  const auto none = client_.Open(kTell, kStoreForDepot);
  none->Close();
  EXPECT_THAT(none->Finish(), IsRefused(StatusCode::kUnimplemented, "without a request"));

  const ParcelsInstance instance(options());
  const auto lacks_request = client_.Open(kTrack);
  lacks_request->Close();
  EXPECT_THAT(lacks_request->Finish(), IsRefused(StatusCode::kInvalidArgument, "takes one request"));
  EXPECT_THAT(client_.Call(kAskDurably, NoteOf("unary")), IsOk());
  EXPECT_THAT(instance.texts(), ElementsAre("unary"));
}

TEST_F(PlainCallTest, BadInputIsRefusedWithItsCause) {
  const ParcelsInstance instance(options());
  Metadata too_many;
  for (int i = 0; i < 65; ++i) too_many.emplace("h" + std::to_string(i), "");
  const std::vector<std::pair<Metadata, std::string>> cases{
      {{{"waybill-delivry", "direct"}}, "did you mean \"delivery\""},
      {{{"waybill-delivery", "soon"}}, "\"soon\" is not persistent"},
      {{{"waybill-key", "a"}, {"waybill-key", "b"}}, "twice"},
      {{{"blob-bin", "a"}, {"blob-bin", "b"}}, "twice"},
      {{{"waybill-to", "a b"}}, "waybill-to"},
      {{{"waybill-delay", "5s"}}, "a direct call cannot be delayed"},
      {{{"waybill-idempotency-key", "k"}}, "make it persistent"},
      {{{"waybill-key", std::string(1025, 'k')}}, "over the limit"},
      {too_many, "the number of headers"}};
  for (const auto& [metadata, cause] : cases)
    EXPECT_THAT(client_.Call(kAsk, "", metadata), IsRefused(StatusCode::kInvalidArgument, cause));
  EXPECT_THAT(client_.Call(kAskDurably, "\xFF"), IsRefused(StatusCode::kInvalidArgument, "not a valid"));
  EXPECT_THAT(client_.Call("/Ask", ""), IsRefused(StatusCode::kUnimplemented, "/package.Service/Method"));
  EXPECT_THAT(client_.Call(kAsk + "s", ""), IsRefused(StatusCode::kUnimplemented, "Asks"));
  EXPECT_THAT(instance.texts(), IsEmpty());
}

TEST_F(PlainCallTest, AStoppingBrokerTellsWaitingCallersAndKeepsTheirCalls) {
  HostOnce();
  const auto waiting = client_.Start(kAskDurably, NoteOf("kept"));
  const std::string id = ValueOf(waiting->Headers(), "waybill-id");
  const auto unsent = client_.Open(kAsk);
  auto answer = std::async(std::launch::async, [&] { return waiting->Finish(); });
  EXPECT_EQ(broker_.Stop(), 0);
  EXPECT_THAT(answer.get(), Fails(StatusCode::kUnavailable, "may-have-run", "stopping"));
  EXPECT_EQ(unsent->Finish().code, StatusCode::kUnavailable);

  broker_.Start();
  const ParcelsInstance instance(options());
  EXPECT_THAT(broker_.Cli({"result", id}).out, HasSubstr(R"("text":"kept")"));
}

TEST(PythonSampleTest, CallsWaitForTheServerAndMixWithCpp) {
  const test_support::ScratchFolder folder;
  const test_support::Process sample(
      {WAYBILL_SOURCE_DIR "/samples/python/run.sh", test_support::ProgramPath("")},
      {.environment = {{"TMPDIR", folder.path()}}});
  ASSERT_TRUE(Eventually([&] { return !sample.running(); }, 4 * test_support::kPatience)) << sample.out();
  ASSERT_EQ(sample.Wait(), 0) << sample.out() << sample.err();
  const std::string output = sample.out();
  EXPECT_THAT(output, HasSubstr("check +15550100\nvalid\n"));
  EXPECT_THAT(output, HasSubstr("lost\nUNAVAILABLE: "));
  EXPECT_THAT(output, HasSubstr("OK: one\nOK: two\nOK: three\n"));
  EXPECT_THAT(output, HasSubstr("in order.\nPython texts +15550100: 'one'\nPython texts +15550100: 'two'\n"
                                "Python texts +15550100: 'three'\n\n"));
  EXPECT_THAT(output, HasSubstr("Python texts +15550101: 'Welcome!'\n"));
  EXPECT_THAT(output, HasSubstr("SMS from grpc to +15550102: four\n"));
}

}  // namespace
}  // namespace waybill::grpc_test
