// The interface that the broker's gateways use.

#include "rpc/client/gateway_api.h"

#include <future>

#include "tests/client/fixture.h"

namespace waybill::story {
namespace {

using gateway_api::PendingCall;
using gateway_api::WaitFor;

class GatewayApiTest : public ClientTest {
 protected:
  PendingCall StartOrder(WaitFor wait_for) const {
    RawCall call{
        .method = DeskMethods::kOrder.name, .payload = NoteOf("x").SerializeAsString(), .wants_result = true};
    return PendingCall::Start(shop, "Desk", std::move(call), {}, wait_for);
  }

  static absl::StatusOr<std::string> AwaitResult(const PendingCall& call) {
    std::promise<absl::StatusOr<std::string>> result;
    call.OnDone([&](const PendingCall& done) { result.set_value(done.result()); });
    return result.get_future().get();
  }
};

TEST_F(GatewayApiTest, ACallThatEndsOnAcceptanceKeepsItsResultForAttach) {
  const PendingCall call = StartOrder(WaitFor::kAcceptance);
  EXPECT_TRUE(call.ends_on_acceptance());
  ASSERT_THAT(AwaitResult(call), IsOk());

  const DeskInstance instance = StartDesk();
  EXPECT_EQ(Must(AwaitResult(PendingCall::Attach(shop, call.id()))), NoteOf("re: x").SerializeAsString());
}

TEST_F(GatewayApiTest, StopWaitingEndsTheCallAndLeavesItsMessageQueued) {
  const PendingCall call = StartOrder(WaitFor::kResult);
  ASSERT_TRUE(Eventually([&] { return call.accepted(); }));
  EXPECT_FALSE(call.done());

  call.StopWaiting(absl::CancelledError("the caller has gone"));
  EXPECT_THAT(call.result(), Fails(kCancelled, "has gone"));
  EXPECT_TRUE(call.accepted());
  EXPECT_EQ(StatusOfDesk().messages(), 1);
}

TEST_F(GatewayApiTest, AClosedClientAcceptsNoNewCalls) {
  const Client client = Connect("Shop");
  EXPECT_TRUE(gateway_api::AcceptsNewCalls(client));
  Must(client.Close());
  EXPECT_FALSE(gateway_api::AcceptsNewCalls(client));
}

}  // namespace
}  // namespace waybill::story
