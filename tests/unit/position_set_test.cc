#include "broker/storage/records/position_set.h"

#include <gmock/gmock.h>

#include <random>
#include <set>

#include "waybill/storage.pb.h"

namespace waybill::records {
namespace {

TEST(PositionSetTest, NeighboursJoinIntoOneRange) {
  PositionSet set;
  EXPECT_TRUE(set.empty());
  for (const uint64_t position : {5, 3, 9, 4, 4}) set.Add(position);
  PositionSet::Encoded encoded;
  set.EncodeTo(encoded);
  EXPECT_THAT(encoded, ::testing::ElementsAre(3, 5, 9, 9));
}

TEST(PositionSetTest, ItAgreesWithAPlainSetAlsoAfterEncoding) {
  constexpr uint64_t kLimit = 64;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    std::mt19937_64 random(seed);
    std::set<uint64_t> expected;
    PositionSet set;
    for (uint64_t i = 0; i < seed; ++i) set.Add(*expected.insert(1 + (random() % kLimit)).first);
    PositionSet::Encoded encoded;
    set.EncodeTo(encoded);
    const PositionSet decoded(encoded);
    for (uint64_t position = 0; position <= kLimit + 1; ++position)
      ASSERT_EQ(decoded.Contains(position), expected.contains(position)) << "seed " << seed;
    const auto ranges =
        std::ranges::count_if(expected, [&](uint64_t p) { return !expected.contains(p - 1); });
    ASSERT_EQ(encoded.size(), 2 * ranges) << "seed " << seed;
  }
}

}  // namespace
}  // namespace waybill::records
