// Cancelling one copy of a message leaves the others.

#include "tests/faults/fixture.h"

namespace waybill::faults {
namespace {

class CancelCopyTest : public ::testing::Test {
 protected:
  void ExpectOnlyAuditsCopyGoes(const MessageId& id) {
    const std::string cancel = "cancel_copy { application: 'Audit' id $ID }";
    EXPECT_EQ(Must(operator_.Ask(cancel, id)).affected(), 1);
    EXPECT_THAT(operator_.Ask(cancel, id), Fails(kFailedPrecondition, "too late"));
    EXPECT_THAT(operator_.Ask("cancel_copy { application: 'Other' id $ID }", id),
                Fails(kNotFound, "no copy"));
    broker_.Kill();
    broker_.Start();
    EXPECT_EQ(Operator(broker_.address()).StatusOf("Audit").messages(), 0);
    EXPECT_TRUE(Must(Connect(broker_.address(), "Billing").Receive(kPatience)).payload() == payload_);
  }

  BrokerProcess broker_{R"(
    application = [{ name = "Audit", subscribe = "orders" }, { name = "Billing", subscribe = "orders" },
                   { name = "Other" }]
    [[route]]
    name = "both"
    match = [{ to_application = "Orders" }]
    distribution = "all"
    to = [{ address = "Audit" }, { address = "Billing" }])"};
  const Operator operator_{broker_.address()};
  const Client shop_ = Connect(broker_.address(), "Shop");
  // Large enough for the copies to share it on disk.
  const std::string payload_ = std::string(kMiB, 'x');
};

TEST_F(CancelCopyTest, OfAnEvent) { ExpectOnlyAuditsCopyGoes(Must(shop_.Publish("orders", payload_)).id); }

TEST_F(CancelCopyTest, FromARoute) { ExpectOnlyAuditsCopyGoes(Must(shop_.Send("Orders", payload_))); }

TEST_F(CancelCopyTest, TheSendersCancelRemovesEveryCopy) {
  Must(shop_.Cancel(Must(shop_.Publish("orders", payload_)).id));
  EXPECT_EQ(operator_.StatusOf("Audit").messages() + operator_.StatusOf("Billing").messages(), 0);
}

}  // namespace
}  // namespace waybill::faults
