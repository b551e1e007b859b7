// The layout of a store's keys, and its format version.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "broker/storage/records/keys.h"
#include "broker/storage/records/startup_state.h"
#include "broker/storage/store/memory_store.h"

namespace waybill::records {
namespace {

using ::testing::HasSubstr;
using namespace std::string_literals;

bool IsUnder(const std::string& prefix, const std::string& key) {
  return prefix <= key && key < PrefixEnd(prefix);
}

// A change here makes existing stores unreadable, and takes a new format version.
TEST(KeysTest, TheBytesAreThoseOfFormatTwo) {
  EXPECT_EQ(kFormatVersion, 2);
  EXPECT_EQ(SegmentKey("Mail", 0x0102), "qMail\0\0\0\0\0\0\0\1\2"s);
  EXPECT_EQ(ParkedKey("Mail", "key", 1), "kMail\0\0\3key\0\0\0\0\0\0\0\1"s);
  EXPECT_EQ(DelayedKey("Mail", 2, 1), "tMail\0\0\0\0\0\0\0\0\2\0\0\0\0\0\0\0\1"s);
}

TEST(KeysTest, NumbersSortAsNumbersAndTimeComesBeforePosition) {
  uint64_t last = 0;
  for (const uint64_t next : {127UL, 128UL, 255UL, 256UL, 1UL << 32, UINT64_MAX}) {
    EXPECT_LT(SegmentKey("Mail", last), SegmentKey("Mail", next));
    last = next;
  }
  EXPECT_LT(DelayedKey("Mail", 255, UINT64_MAX), DelayedKey("Mail", 256, 0));
  EXPECT_LT(RetryingKey("Mail", 255, UINT64_MAX), RetryingKey("Mail", 256, 0));
}

TEST(KeysTest, AQueuesRangeHoldsNoOtherQueuesKeys) {
  const std::string mail = Prefix(Kind::kSegment, "Mail");
  EXPECT_TRUE(IsUnder(mail, SegmentKey("Mail", UINT64_MAX)));
  for (const char* other : {"Mai", "Mail2", "Mail.", "mail"})
    EXPECT_FALSE(IsUnder(mail, SegmentKey(other, 1))) << other;
}

TEST(KeysTest, AUsersKeyOfAnyBytesHasARangeOfItsOwn) {
  const std::vector<std::string> keys = {
      "a", "a\0"s, "ab", "a\xff", "\xff\xff", "\0"s, std::string(1024, '\xff')};
  for (const std::string& key : keys) {
    for (const std::string& other : keys) {
      EXPECT_EQ(IsUnder(ParkedPrefix("Mail", key), ParkedKey("Mail", other, UINT64_MAX)), key == other);
    }
    const std::string location = ParkedKey("Mail", key, 7);
    KeyReader reader(location);
    EXPECT_EQ(reader.Name(), "Mail");
    EXPECT_EQ(reader.Bytes(), key);
    EXPECT_EQ(PositionOf(location), 7);
  }
}

class FormatTest : public ::testing::Test {
 protected:
  std::string RefusalFor(const std::string& node) { return Load(store, node).status().ToString(); }
  void Put(const std::string& key, const std::string& value) {
    ASSERT_TRUE(store.Commit({{key, value}}).ok());
  }

  store::MemoryStore store;
};

TEST_F(FormatTest, AnEmptyStoreBecomesTheNodesAndNoOthers) {
  EXPECT_EQ(RefusalFor("edge"), "OK");
  EXPECT_EQ(store.Get(Prefix(Kind::kFormat)).value(), "2");
  EXPECT_THAT(RefusalFor("hub"), HasSubstr("belongs to node \"edge\""));
  EXPECT_EQ(RefusalFor("edge"), "OK");
}

TEST_F(FormatTest, ANewerOrDamagedVersionIsRefused) {
  Put(Prefix(Kind::kFormat), "3");
  EXPECT_THAT(RefusalFor("edge"), HasSubstr("format version 3"));
  Put(Prefix(Kind::kFormat), "two");
  EXPECT_THAT(RefusalFor("edge"), HasSubstr("DATA_LOSS"));
}

TEST_F(FormatTest, SomebodyElsesDataIsRefusedAndLeftAlone) {
  Put("customer/7", "x");
  EXPECT_THAT(RefusalFor("edge"), HasSubstr("not Waybill's"));
  EXPECT_EQ(store.Get(Prefix(Kind::kFormat)).value(), std::nullopt);
}

TEST_F(FormatTest, ADamagedRecordIsNamed) {
  ASSERT_EQ(RefusalFor("edge"), "OK");
  Put(Prefix(Kind::kQueue, "Mail"), "\xff");
  EXPECT_THAT(RefusalFor("edge"), HasSubstr("the record \"QMail"));
}

}  // namespace
}  // namespace waybill::records
