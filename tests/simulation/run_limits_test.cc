// Workflows beside the journal's limits, flow control, schedules and schema checks.
#include "google/protobuf/descriptor.pb.h"
#include "rpc/wire/workflows.h"
#include "tests/simulation/disk_checks.h"
#include "tests/simulation/run_fixture.h"
#include "waybill/options.pb.h"

namespace waybill::simulation {
namespace {

using testing::HasSubstr;
using testing::StartsWith;
using wire::JournalEntry;
using wire::RunReport;

class RunLimitsTest : public RunTest {
 protected:
  static TurnBuilder Filling(size_t bytes) {
    return TurnBuilder().Add(JournalEntry::MARKER, std::string(bytes, 'm'));
  }

  // The signal's request has one field, with this number.
  static wire::Offer OfferWithSchema(int field_number) {
    google::protobuf::FileDescriptorSet files;
    google::protobuf::FileDescriptorProto& file = *files.add_file();
    file.set_name("flow.proto");
    file.set_package("sim");
    file.set_syntax("proto3");
    file.add_message_type()->set_name("Input");
    file.add_message_type()->set_name("Approval");
    google::protobuf::FieldDescriptorProto& field = *file.mutable_message_type(1)->add_field();
    field.set_name("amount");
    field.set_number(field_number);
    field.set_type(google::protobuf::FieldDescriptorProto::TYPE_INT32);
    file.add_service()->set_name("Flow");
    for (const bool is_signal : {false, true}) {
      google::protobuf::MethodDescriptorProto& rpc = *file.mutable_service(0)->add_method();
      rpc.set_name(is_signal ? "Signal" : "Run");
      rpc.set_input_type(is_signal ? ".sim.Approval" : ".sim.Input");
      rpc.set_output_type(".sim.Input");
      rpc.mutable_options()->MutableExtension(waybill::method)->set_signal(is_signal);
    }
    wire::Offer offer = FlowOffer();
    offer.mutable_schema()->add_services()->set_name("sim.Flow");
    offer.mutable_schema()->set_files(files.SerializeAsString());
    return offer;
  }

  admin::ApplicationSettings& flow_settings() { return settings_.applications[0]; }

  core::Settings settings_ = DefaultSettings();
};

TEST_F(RunLimitsTest, OpenStepsEndPastTheLimitAndACancelPassesTheInputWithoutRoom) {
  const wire::Id start =
      Open("k", Filling(wire::kMaxJournalBytes - 1000).Add(JournalEntry::RUN).Add(JournalEntry::RUN));
  Take(TurnBuilder().Result(std::string(5000, 'r'), /*continued=*/true));
  const wire::Delivery second = flow_.Next();
  EXPECT_GT(RunOf("k").bytes(), wire::kMaxJournalBytes);
  flow_.Answer(second, TurnBuilder().Result("two", /*continued=*/false));
  Take(TurnBuilder().Add(JournalEntry::RUN));
  EXPECT_EQ(RunOf("k").state(), RunReport::HELD);

  Cancel(start);
  EXPECT_EQ(Take(TurnBuilder().Timer(now())), "CANCEL CANCELLED");
  EXPECT_EQ(Take(), "RESULT two");
  EXPECT_EQ(Take(TurnBuilder().End("", absl::CancelledError("undone"))), "RESULT");
  EXPECT_EQ(caller_.ResultOf(start), "CANCELLED: undone");
}

TEST_F(RunLimitsTest, SignalsThatNobodyAwaitsCannotFillTheJournal) {
  Open("k", Filling((wire::kMaxJournalBytes / 2) - 1000));
  const wire::Id large = Signal("k", std::string(100'000, 's'));
  Take();
  EXPECT_THAT(caller_.ResultOf(large), StartsWith("RESOURCE_EXHAUSTED"));
  const wire::Id small = Signal("k", std::string(2000, 's'));
  Take();
  EXPECT_EQ(caller_.ResultOf(small), "");
  EXPECT_EQ(RunOf("k").state(), RunReport::RUNNING);
}

TEST_F(RunLimitsTest, EachFiringIsARunOfItsOwnAndAFailedOneIsADeadLetter) {
  admin::ScheduleSettings& schedule = settings_.schedules.emplace_back();
  schedule.set_name("often");
  schedule.set_every_ms(10'000);
  schedule.set_to(kFlow);
  schedule.set_method(kFlowMethod);
  schedule.set_key("k");
  schedule.set_overlap(admin::ScheduleSettings::QUEUE);
  machine_.Reload(settings_);
  world_.RunFor(45'000);
  machine_.Reload(DefaultSettings());

  uint64_t last = 0;
  for (int firing = 0; firing < 4; ++firing) {
    const wire::Delivery first = flow_.Next();
    EXPECT_GT(first.turn().input().message().number(), last);
    last = first.turn().input().message().number();
    if (firing == 1) {
      flow_.Answer(first, TurnBuilder().End("", absl::NotFoundError("no stock")));
      continue;
    }
    flow_.Answer(first, TurnBuilder());
    Signal("k", "go");
    EXPECT_EQ(Take(TurnBuilder().End("")), "SIGNAL go");
  }
  EXPECT_FALSE(flow_.has_delivery());
  EXPECT_EQ(StatusOfFlow().dead(), 1);
  EXPECT_THAT(CheckDiskAtRest(machine_.disk(), /*all_lapsed=*/false), testing::IsEmpty());
}

TEST_F(RunLimitsTest, ADeadLetterOfAWorkflowHoldsNoKey) {
  flow_settings().set_hold_key_on_dead_letter(true);
  machine_.Reload(settings_);
  Open("k");
  caller_.Call(kFlowMethod, "k", "another input", {});
  EXPECT_EQ(StatusOfFlow().dead(), 1);
  Signal("k", "go");
  EXPECT_EQ(Take(), "SIGNAL go");
}

TEST_F(RunLimitsTest, ACallsResultHasTheRunsPriorityAndTenant) {
  wire::Offer anything;
  anything.set_takes_anything(true);
  ScriptedClient service(world_, model_, machine_, kFlowService, anything);
  wire::Message urgent;
  urgent.set_priority(wire::URGENT);
  urgent.set_tenant("acme");
  caller_.Call(kFlowMethod, "k", "in", urgent);
  Take(TurnBuilder().Call(kFlowService));
  service.Answer(service.Next(), {});
  const wire::Message result = flow_.Next().messages(0);
  EXPECT_EQ(result.priority(), wire::URGENT);
  EXPECT_EQ(result.tenant(), "acme");
}

TEST_F(RunLimitsTest, ARateOfStartsStopsNoRunThatHasStarted) {
  flow_settings().add_methods()->set_name(kFlowMethod);
  flow_settings().mutable_methods(0)->set_rate("1/h");
  machine_.Reload(settings_);
  const wire::Id start = Start("k");
  Start("later");
  Signal("k", "go");
  const wire::Id joined = Start("k");
  EXPECT_EQ(Take(TurnBuilder().Timer(now() + 5000)), "START in");
  EXPECT_EQ(Take(), "SIGNAL go");
  world_.RunFor(5000);
  EXPECT_EQ(Take(TurnBuilder().End("out")), "RESULT");
  EXPECT_EQ(caller_.ResultOf(start), "out");
  EXPECT_EQ(caller_.ResultOf(joined), "out");
  EXPECT_FALSE(flow_.has_delivery());
}

TEST_F(RunLimitsTest, AChangedSignalIsIncompatibleWhileARunIsOpen) {
  flow_settings().set_schema_changes(admin::REFUSE);
  machine_.Reload(settings_);
  flow_.Deploy(OfferWithSchema(1));
  Start("k", "");
  Take();
  flow_.Deploy(OfferWithSchema(2));
  const admin::ApplicationStatus refused = StatusOfFlow();
  EXPECT_EQ(refused.instances(), 0);
  EXPECT_THAT(refused.warnings(),
              testing::Contains(HasSubstr("a signal that open runs of sim.Flow/Run may have taken")));
  Change("k", wire::RunChange::TERMINATE);
  flow_.Deploy(OfferWithSchema(2));
  EXPECT_EQ(StatusOfFlow().instances(), 1);
}

}  // namespace
}  // namespace waybill::simulation
