// A subscription holds only while its account has the right to it.

#include <gtest/gtest.h>

#include "mail.waybill.h"
#include "tests/client/matchers.h"
#include "tests/security/vault.h"
#include "tests/support/eventually.h"
#include "waybill/service_application.h"

namespace waybill::security_test {
namespace {

using story::Must;
using test_support::BrokerProcess;
using test_support::Eventually;

class SubscriptionRightsTest : public ::testing::Test {
 protected:
  std::string ConfigWithRight(const std::string& pattern) const {
    return vault_.TlsTable() + vault_.AccountTable("ops", "role = 'admin'") +
           vault_.AccountTable("Guest", "subscribe = '" + pattern + "'");
  }

  int Subscribers() const {
    return Must(vault_.Connect(broker_, "ops").Publish("orders.paid", sample::Phone())).subscribers;
  }

  void ExpectEventsOnlyWithTheRight() {
    EXPECT_EQ(Subscribers(), 1);
    broker_.Reload(ConfigWithRight("users.#"));
    broker_.process().AwaitLine("gets no events for \"orders.*\"");
    EXPECT_EQ(Subscribers(), 0);
    broker_.Kill();
    broker_.Start();
    EXPECT_EQ(Subscribers(), 0);
    broker_.Reload(ConfigWithRight("orders.#"));
    EXPECT_TRUE(Eventually([&] { return Subscribers() == 1; }));
  }

  Vault vault_;
  BrokerProcess broker_{ConfigWithRight("orders.#")};
};

TEST_F(SubscriptionRightsTest, OneThatWasAdded) {
  Must(vault_.Connect(broker_, "Guest").Subscribe("orders.*"));
  ExpectEventsOnlyWithTheRight();
}

TEST_F(SubscriptionRightsTest, OneThatIsDeclaredInCode) {
  ServiceApplication guest("Guest", vault_.OptionsFor(broker_, "Guest"));
  guest.Subscribe<sample::Phone>("orders.*", [](Context&, const sample::Phone&) { return absl::OkStatus(); });
  Must(guest.Start());
  Must(guest.Shutdown());
  ExpectEventsOnlyWithTheRight();
}

}  // namespace
}  // namespace waybill::security_test
