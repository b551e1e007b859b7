// Priorities and tenants on links.

#include <algorithm>

#include "tests/network/fixture.h"

namespace waybill::network_test {
namespace {

using PriorityOnLinksTest = NetworkTest;

TEST_F(PriorityOnLinksTest, AnUrgentCallAndAnotherTenantOvertakeTheBacklogOfADepot) {
  constexpr int kBacklog = 3000;
  Join("hub", "depot");
  LinkProxy& last_link = Join("shop", "depot");
  At("depot").settings().cache_bytes = 256 << 10;
  StartAll();
  last_link.Cut();
  AwaitReachable("hub", "shop", false);

  const Client client = At("hub").Connect();
  SendAll(client, "Till@shop", Numbers(kBacklog), {.tenant = "big"});
  Must(client.Send("Till@shop", "small", {.tenant = "small"}));
  Must(client.Send("Till@shop", "urgent", {.priority = Priority::kUrgent, .tenant = "big"}));
  ASSERT_TRUE(Eventually([&] { return BacklogIn(At("depot").Status()) == kBacklog + 2; }));

  // The shop takes only the first shipment, so what it has was not sorted there.
  At("shop").DeclareApplication("Till").set_max_messages(1);
  At("shop").Reload();
  last_link.Repair();
  ASSERT_TRUE(Eventually([&] { return ApplicationIn(At("shop").Status(), "Till").messages() > 0; }));
  const admin::ApplicationStatus till = ApplicationIn(At("shop").Status(), "Till");
  EXPECT_LT(till.messages(), kBacklog / 2);
  EXPECT_EQ(till.tenants(), 2);
  const Receiver receiver(At("shop"), "Till");
  EXPECT_EQ(receiver.Await(kBacklog + 2).front(), "urgent");
}

}  // namespace
}  // namespace waybill::network_test
