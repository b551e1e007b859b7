// A workflow that calls an application on a node of release 0.1.
#include "rpc/wire/topics.h"
#include "tests/simulation/run_fixture.h"
#include "waybill/wire_id.h"

namespace waybill::simulation {
namespace {

// The test speaks for the node "old", which lists no features.
class RunOldNodeTest : public RunTest {
 protected:
  static core::Settings WithNeighbour() {
    core::Settings settings = DefaultSettings();
    settings.applications[0].add_callers("Caller");
    settings.nodes.resize(2);
    settings.nodes[0].set_name("old");
    settings.nodes[0].add_links("local");
    settings.nodes[1].set_name("local");
    settings.nodes[1].set_address("1");
    return settings;
  }

  RunOldNodeTest() : RunTest(WithNeighbour()) {
    const auto pipe = std::make_shared<Pipe>(world_);
    link_ = pipe->Attach(0, {[this](const wire::Frame& frame) { OnFrame(frame); }, [] {}});
    machine_.Accept(pipe);
    wire::Frame hello;
    hello.mutable_link_hello()->set_protocol(1);
    hello.mutable_link_hello()->set_node("old");
    hello.mutable_link_hello()->set_to("local");
    hello.mutable_link_hello()->set_max_message_bytes(core::kMiB);
    link_.Send(hello);
    wire::Profile profile;
    profile.add_links()->set_node("local");
    profile.mutable_links(0)->set_up(true);
    profile.add_applications()->set_name(kFlowService);
    wire::Frame frame;
    frame.add_adverts()->set_node("old");
    frame.mutable_adverts(0)->set_version(1);
    frame.mutable_adverts(0)->set_content(profile.SerializeAsString());
    link_.Send(frame);
  }

  void OnFrame(const wire::Frame& frame) {
    for (const wire::Shipment& shipment : frame.shipments()) {
      received_.insert(received_.end(), shipment.messages().begin(), shipment.messages().end());
      wire::Frame answer;
      answer.add_landings()->set_lane(shipment.lane());
      answer.mutable_landings(0)->set_sequence(shipment.sequence());
      link_.Send(answer);
    }
  }

  // As release 0.1 makes a continuation.
  void Reply(const wire::Message& request, const std::string& reply) {
    wire::Frame frame;
    frame.add_shipments()->set_lane(1);
    frame.mutable_shipments(0)->set_sequence(1);
    wire::Message& call = *frame.mutable_shipments(0)->add_messages();
    *call.mutable_id() = ToWire({"old", 1, 1});
    call.set_source(wire::kBrokerName);
    call.set_destination(request.source() + "@local");
    call.set_routed(true);
    *call.mutable_parent() = request.id();
    call.set_method(request.continuation().method());
    call.set_key(request.continuation().key());
    call.set_payload(reply);
    call.mutable_request_status();
    link_.Send(frame);
    world_.RunFor(1000);
  }

  Pipe::End link_;
  std::vector<wire::Message> received_;
};

TEST_F(RunOldNodeTest, ItGetsNoCancelAndItsReplyFindsItsStep) {
  Open("k", TurnBuilder().Call("Service@old"));
  Signal("k", "stop");
  Take(TurnBuilder().Stop(1, /*keep_open=*/true));
  ASSERT_EQ(received_.size(), 1);
  Reply(received_[0], "done");
  const wire::JournalEntry result = flow_.Next().turn().input();
  EXPECT_EQ(EntryText(result), "RESULT done");
  EXPECT_EQ(result.step(), 1);
}

}  // namespace
}  // namespace waybill::simulation
