// Three ways to test: a handler alone, a caller alone, and both through a broker in this process.
#include "samples/mail/mail.h"

#include <sstream>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mail.waybill_mock.h"
#include "samples/mail/welcome.h"
#include "waybill/testing/test_broker.h"
#include "waybill/testing/test_context.h"

namespace sample {
namespace {

using ::testing::Return;
using ::waybill::testing::TestBroker;
using ::waybill::testing::TestContext;

TEST(MailHandlerTest, SendsTheTextInTheCallersName) {
  std::ostringstream network;
  TestContext context({.caller = "Shop@edge"});
  Sms sms;
  sms.set_phone("+15550100");
  sms.set_text("Your order has shipped");

  EXPECT_EQ(Mail(network).SendSms(context, sms), absl::OkStatus());
  EXPECT_EQ(network.str(), "SMS from Shop to +15550100: Your order has shipped\n");
}

TEST(MailHandlerTest, AsksForARetryWhileTheNetworkIsDown) {
  std::ostream network(nullptr);
  TestContext context;
  Sms sms;
  sms.set_phone("+15550100");

  EXPECT_TRUE(absl::IsUnavailable(Mail(network).SendSms(context, sms)));
}

TEST(WelcomeTest, SendsNothingToAnInvalidNumber) {
  const MockMailProxy mail;
  Validity invalid;
  invalid.set_valid(false);
  EXPECT_CALL(mail, IsValidPhone).WillOnce(Return(invalid));
  EXPECT_CALL(mail, SendSms).Times(0);

  EXPECT_TRUE(absl::IsInvalidArgument(Welcome(mail, "reception")));
}

TEST(WelcomeTest, AsksOnceForAnOpinionADayLater) {
  TestBroker broker;
  std::ostringstream network;
  Mail service(network);
  waybill::ServiceApplication application("Mail", broker.client_options());
  ASSERT_EQ(application.Add(service).Start(), absl::OkStatus());
  const MailProxy mail(broker.Connect("Shop"), "Mail");

  ASSERT_EQ(Welcome(mail, "+15550100"), absl::OkStatus());
  ASSERT_EQ(Welcome(mail, "+15550100"), absl::OkStatus());
  broker.Advance(absl::Hours(23));
  EXPECT_EQ(network.str(), "SMS from Shop to +15550100: Welcome!\n");

  network.str("");
  broker.Advance(absl::Hours(1));
  EXPECT_EQ(network.str(), "SMS from Shop to +15550100: How was your first day?\n");
}

}  // namespace
}  // namespace sample
