// What a check of a schema finds in the journals of open runs.
#include "google/protobuf/descriptor.pb.h"
#include "tests/simulation/run_fixture.h"

namespace waybill::simulation {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class RunSchemaTest : public RunTest {
 protected:
  static constexpr const char* kCharge = "sim.Bank/Charge";
  // A sim.Receipt whose field 1 is set.
  static constexpr const char* kReceipt = "\x08\x01";

  // It declares the service sim.Bank, whose reply has one field with this number.
  static wire::Schema SchemaWith(int field_number) {
    google::protobuf::FileDescriptorSet files;
    google::protobuf::FileDescriptorProto& file = *files.add_file();
    file.set_name("bank.proto");
    file.set_package("sim");
    file.set_syntax("proto3");
    file.add_message_type()->set_name("Receipt");
    file.add_message_type()->set_name("Bill");
    google::protobuf::FieldDescriptorProto& field = *file.mutable_message_type(0)->add_field();
    field.set_name("amount");
    field.set_number(field_number);
    field.set_type(google::protobuf::FieldDescriptorProto::TYPE_INT32);
    file.add_service()->set_name("Bank");
    google::protobuf::MethodDescriptorProto& rpc = *file.mutable_service(0)->add_method();
    rpc.set_name("Charge");
    rpc.set_input_type(".sim.Bill");
    rpc.set_output_type(".sim.Receipt");
    wire::Schema schema;
    schema.add_services()->set_name("sim.Bank");
    schema.set_files(files.SerializeAsString());
    return schema;
  }

  RunSchemaTest() {
    wire::Offer offer = FlowOffer();
    *offer.mutable_schema() = SchemaWith(1);
    flow_.Deploy(offer);
  }

  // The findings of one kind if the field gets another number.
  std::vector<std::string> Findings(const std::string& application, admin::SchemaFinding::Affected affected) {
    admin::Request request;
    request.mutable_check_schema()->set_address(application);
    *request.mutable_check_schema()->mutable_schema() = SchemaWith(2);
    std::vector<std::string> changes;
    do {
      const admin::Response page = admin_.Ask(request).response();
      for (const admin::SchemaFinding& finding : page.schema_findings()) {
        if (finding.affected() == affected) changes.push_back(finding.change());
      }
      request.mutable_check_schema()->set_cursor(page.cursor());
    } while (!request.check_schema().cursor().empty());
    return changes;
  }

  void RunFunctionThatGives(const std::string& type) {
    TurnBuilder turn = TurnBuilder().Add(wire::JournalEntry::RUN);
    turn.outcome.mutable_turn()->mutable_commands(0)->set_result_type(type);
    Open("k", turn);
    Take(TurnBuilder().Result(kReceipt, /*continued=*/true));
  }
};

TEST_F(RunSchemaTest, TheReplyOfACallCountsForTheCallerAndTheCalleeUntilTheRunEnds) {
  wire::Offer offer;
  offer.add_methods()->set_name(kCharge);
  *offer.mutable_schema() = SchemaWith(1);
  ScriptedClient bank(world_, model_, machine_, kFlowService, offer);
  TurnBuilder turn = TurnBuilder().Call(kFlowService);
  turn.outcome.mutable_sends(0)->set_method(kCharge);
  turn.outcome.mutable_turn()->mutable_commands(0)->set_method(kCharge);
  Open("k", turn);
  wire::Outcome reply;
  reply.set_reply(kReceipt);
  bank.Answer(bank.Next(), reply);
  Take();

  for (const char* application : {kFlow, kFlowService})
    EXPECT_THAT(Findings(application, admin::SchemaFinding::RUNS),
                ElementsAre(HasSubstr("sim.Receipt.amount")));
  Change("k", wire::RunChange::TERMINATE);
  EXPECT_THAT(Findings(kFlowService, admin::SchemaFinding::RUNS), IsEmpty());
}

TEST_F(RunSchemaTest, TheResultOfAFunctionCounts) {
  RunFunctionThatGives("sim.Receipt");
  EXPECT_THAT(Findings(kFlow, admin::SchemaFinding::RUNS), ElementsAre(HasSubstr("sim.Receipt.amount")));
}

TEST_F(RunSchemaTest, AResultOfAnUnknownTypeIsNamedAsNotChecked) {
  RunFunctionThatGives("other.Type");
  EXPECT_THAT(Findings(kFlow, admin::SchemaFinding::RUNS), IsEmpty());
  EXPECT_THAT(Findings(kFlow, admin::SchemaFinding::NOTHING),
              testing::Contains(HasSubstr("\"other.Type\" are not checked")));
}

}  // namespace
}  // namespace waybill::simulation
