// The schemas in pitfalls/ are hard on a generator. That this file builds is half the test: it includes
// every generated header, as the generated sources do in a translation unit of their own.
#include "a-b.waybill_mock.h"
#include "a_b.waybill_mock.h"
#include "comments.waybill_mock.h"
#include "gtest/gtest.h"
#include "in_std.waybill_mock.h"
#include "names.waybill_mock.h"
#include "no_package.waybill_mock.h"
#include "types.waybill_mock.h"

namespace {

static_assert(a::waybill::NamesMethods::kDelete.name == "a.waybill.Names/delete");
static_assert(a::waybill::NamesMethods::kCoAwait.name == "a.waybill.Names/co_await");
static_assert(BorrowerMethods::kSay.name == "Borrower/Say");
static_assert(a::absl::TypesMethods::kLocalEmpty.delivery == waybill::Delivery::kDirect);
static_assert(a::absl::TypesMethods::kGoogleEmpty.delivery == waybill::Delivery::kPersistent);

TEST(PitfallsTest, KeysAreReadFromAwkwardFields) {
  files::Old old;
  old.set_class_("\xFF");
  EXPECT_EQ(files::UnderscoreMethods::kSay.key_of(old), "\xFF");
  EXPECT_EQ(a::absl::TypesMethods::kNested.key_of({}), "");
}

TEST(PitfallsTest, DescriptorIsLinkedThoughItsFileHasNoMessage) {
  const BorrowerSkeleton skeleton;
  EXPECT_NE(google::protobuf::DescriptorPool::generated_pool()->FindServiceByName("Borrower"), nullptr);
}

}  // namespace
