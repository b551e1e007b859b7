// The committed golden files, compiled and used as a caller's unit test would use them.
#include <type_traits>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/codegen/golden/mail.waybill_mock.h"
#include "tests/codegen/golden/shipping.waybill_mock.h"

namespace golden {
namespace {

using ::testing::_;
using ::testing::Field;
using ::testing::Property;
using ::testing::Return;

static_assert(MailMethods::kSendSms.name == "golden.Mail/SendSms");
static_assert(MailMethods::kSendSms.delivery == waybill::Delivery::kPersistent);
static_assert(MailMethods::kIsValidPhone.delivery == waybill::Delivery::kDirect);
static_assert(MailMethods::kRender.delivery == waybill::Delivery::kPersistent);
static_assert(MailMethods::kArchive.delivery == waybill::Delivery::kTransient);
static_assert(std::is_copy_assignable_v<MailProxy>);
static_assert(!std::is_copy_constructible_v<MailProxyPost>, "a copy would slip past a mock");

Sms SmsTo(const std::string& phone) {
  Sms sms;
  sms.set_phone(phone);
  return sms;
}

TEST(GoldenTest, KeyComesFromTheMarkedField) {
  EXPECT_EQ(MailMethods::kSendSms.key_of(SmsTo("555")), "555");
  EXPECT_EQ(MailMethods::kIsValidPhone.key_of, nullptr);

  Page page;
  EXPECT_EQ(MailMethods::kRender.key_of(page), "");
  page.set_document(0);
  EXPECT_EQ(MailMethods::kRender.key_of(page), "0");
}

class MockProxyTest : public ::testing::Test {
 protected:
  MockMailProxy mock_;
  const MailProxy& mail_ = mock_;
};

TEST_F(MockProxyTest, TakesBlockingCalls) {
  EXPECT_CALL(mock_, SendSms(Property(&Sms::phone, "555"), _)).WillOnce(Return(absl::AbortedError("busy")));
  EXPECT_EQ(mail_.SendSms(SmsTo("555")), absl::AbortedError("busy"));
}

TEST_F(MockProxyTest, TakesPostedCalls) {
  EXPECT_CALL(mock_.post(), Render(_, Field(&waybill::CallOptions::delay, absl::Minutes(5))))
      .WillOnce(Return(absl::ResourceExhaustedError("full")));
  EXPECT_EQ(mail_.post().Render(Page(), {.delay = absl::Minutes(5)}).status(),
            absl::ResourceExhaustedError("full"));
}

TEST_F(MockProxyTest, TakesAsyncCalls) {
  Pdf pdf;
  pdf.set_content("%PDF");
  EXPECT_CALL(mock_.async(), Render).WillOnce(Return(waybill::Call<Pdf>::Finished(pdf)));
  EXPECT_EQ(mail_.async().Render(Page()).Result().value().content(), "%PDF");
}

TEST(GoldenTest, ACallerOfAWorkflowCanBeMocked) {
  static_assert(ShippingMethods::kShip.delivery == waybill::Delivery::kPersistent);
  static_assert(std::is_same_v<decltype(ShippingMethods::kApprove), const waybill::SignalMethod<Order>>);
  MockShippingProxy mock;
  const ShippingProxy& shipping = mock;
  EXPECT_CALL(mock, Approve).WillOnce(Return(absl::OkStatus()));
  EXPECT_CALL(mock, Ship).WillOnce(Return(absl::AlreadyExistsError("running")));
  EXPECT_EQ(shipping.Approve(Order()), absl::OkStatus());
  EXPECT_EQ(shipping.Ship(Order()).status(), absl::AlreadyExistsError("running"));
}

}  // namespace
}  // namespace golden
