// What every store must do alike.

#include "tests/store/conformance_test.h"

#include <random>

namespace waybill::store {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Key;

TEST_P(ConformanceTest, OneBatchAddsReplacesAndErases) {
  Commit({{"kept", "1"}, {"replaced", "2"}, {"erased", "3"}});
  Commit({{"replaced", "4"}, {"erased", std::nullopt}, {"added", "5"}, {"never there", std::nullopt}});
  Commit({});
  EXPECT_EQ(Read(), (Contents{{"added", "5"}, {"kept", "1"}, {"replaced", "4"}}));
}

TEST_P(ConformanceTest, EmptyValueDiffersFromNone) {
  Commit({{"empty", ""}, {"", "empty key"}});
  EXPECT_EQ(Get("empty"), "");
  EXPECT_EQ(Get(""), "empty key");
  EXPECT_EQ(Get("absent"), std::nullopt);
}

TEST_P(ConformanceTest, KeysAreOrderedAsUnsignedBytes) {
  Commit({{"\xff", ""}, {"\x80", ""}, {"\x7f", ""}, {"a\0"s, "\0\xff"s}, {"a", ""}, {"\0"s, ""}});
  EXPECT_THAT(Read(), ElementsAre(Key("\0"s), Key("a"), Key("a\0"s), Key("\x7f"), Key("\x80"), Key("\xff")));
  EXPECT_EQ(Get("a\0"s), "\0\xff"s);
}

TEST_P(ConformanceTest, ScanIncludesItsBeginningButNotItsEnd) {
  Commit({{"a", ""}, {"b", ""}, {"c", ""}, {"d", ""}});
  EXPECT_THAT(Read("b", "d"), ElementsAre(Key("b"), Key("c")));
  EXPECT_THAT(Read("b", "b"), IsEmpty());
  EXPECT_THAT(Read("d", "a"), IsEmpty());
  EXPECT_THAT(Read("a", ""), IsEmpty());
}

TEST_P(ConformanceTest, VisitorMayReadAndMayStop) {
  Commit({{"i1", "v1"}, {"i2", "v2"}, {"i3", "v3"}, {"v1", "one"}, {"v2", "two"}});
  std::vector<std::string> seen;
  const absl::Status scanned = store_->Scan("i", "j", [&](std::string_view /*key*/, std::string_view target) {
    EXPECT_EQ(Read("v", "w").size(), 2U);
    seen.push_back(Get(target).value_or("none"));
    return seen.size() < 2;
  });
  EXPECT_EQ(scanned, absl::OkStatus());
  EXPECT_THAT(seen, ElementsAre("one", "two"));
}

TEST_P(ConformanceTest, HoldsAValueFarLargerThanItsBuffers) {
  const std::string large = std::string(65 << 20, 'x') + "end";
  Commit({{"large", large}});
  Commit({{"next", "small"}});
  EXPECT_TRUE(Get("large") == large);
  EXPECT_TRUE(Read() == (Contents{{"large", large}, {"next", "small"}}));
}

TEST_P(ConformanceTest, ShorterValueLeavesNothingOfTheLongerOne) {
  for (const size_t size : {6 << 20, 5 << 20, 640 << 10, (320 << 10) + 1, 2049, 2048, 257, 256, 0}) {
    std::string value(size, '\0');
    for (size_t i = 0; i < size; ++i) value[i] = static_cast<char>((i + size) % 257);
    Commit({{"key", value}});
    EXPECT_TRUE(Get("key") == value) << size;
    EXPECT_TRUE(Read() == (Contents{{"key", value}})) << size;
  }
}

TEST_P(ConformanceTest, HoldsManyOfTheLongestKeysInOneBatch) {
  Contents contents;
  for (int i = 1000; i < 1700; ++i) contents[std::string(2044, '\'') + std::to_string(i)] = "x'00'";
  Commit(Batch(contents.begin(), contents.end()));
  EXPECT_TRUE(Read() == contents);
}

TEST_P(ConformanceTest, AgreesWithAMapThroughRandomChangesAndReclaiming) {
  std::seed_seq seed{1};
  std::mt19937 random(seed);
  const auto any_key = [&] { return static_cast<char>('a' + random() % 3) + std::to_string(random() % 300); };
  Contents model;
  for (int round = 0; round < 300; ++round) {
    Batch batch;
    for (int i = 0; i < 10; ++i) batch[any_key()] = std::string(random() % 4000, static_cast<char>(round));
    for (int i = 0; i < 10; ++i) batch[any_key()] = std::nullopt;
    Commit(batch);
    for (const auto& [key, value] : batch) {
      model.erase(key);
      if (value) model[key] = *value;
    }
    if (round % 20 != 19) continue;
    store_->Reclaim(/*urgent=*/round % 40 == 39);
    ASSERT_TRUE(Read() == model) << "in round " << round;
  }
}

}  // namespace
}  // namespace waybill::store
