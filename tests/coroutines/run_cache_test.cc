#include "rpc/host/run_cache.h"

#include <memory>

#include "gtest/gtest.h"

namespace waybill::internal {
namespace {

std::weak_ptr<CachedRun> UseRun(RunCache& cache, uint64_t run, size_t bytes) {
  std::weak_ptr<CachedRun> cached = cache.Get({1, run});
  cache.Update({1, run}, bytes);
  return cached;
}

TEST(RunCacheTest, EvictsTheLeastRecentlyUsed) {
  RunCache cache(100);
  const auto first = UseRun(cache, 1, 40);
  const auto second = UseRun(cache, 2, 40);
  UseRun(cache, 1, 50);
  const auto third = UseRun(cache, 3, 40);
  EXPECT_FALSE(first.expired());
  EXPECT_TRUE(second.expired());
  EXPECT_FALSE(third.expired());
}

TEST(RunCacheTest, ARunThatIsTooLargeEvictsNoOther) {
  RunCache cache(100);
  const auto small = UseRun(cache, 1, 40);
  EXPECT_TRUE(UseRun(cache, 2, 101).expired());
  EXPECT_FALSE(small.expired());
}

TEST(RunCacheTest, EachConnectionHasItsOwnRuns) {
  RunCache cache(100);
  EXPECT_NE(cache.Get({1, 7}), cache.Get({2, 7}));
}

}  // namespace
}  // namespace waybill::internal
