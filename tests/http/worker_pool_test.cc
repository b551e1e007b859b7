#include "broker/gateways/http/worker_pool.h"

#include <atomic>
#include <future>

#include "tests/http/fixture.h"

namespace waybill::http_test {
namespace {

TEST(WorkerPoolTest, AStuckGroupDelaysOnlyItsOwnJobs) {
  constexpr size_t kJobs = 2 * http::WorkerPool::kMaxThreads;
  std::atomic<size_t> started = 0;
  std::atomic<bool> other_ran = false;
  std::promise<void> release;
  http::WorkerPool pool;
  const auto stuck_job = [&, released = release.get_future().share()] {
    ++started;
    released.wait();
  };
  for (size_t i = 0; i < kJobs; ++i) pool.Post("stuck", stuck_job);
  EXPECT_TRUE(Eventually([&] { return started == http::WorkerPool::kMaxThreadsPerGroup; }));
  pool.Post("other", [&] { other_ran = true; });
  EXPECT_TRUE(Eventually([&] { return other_ran.load(); }));
  EXPECT_EQ(pool.QueueLength("stuck"), kJobs - http::WorkerPool::kMaxThreadsPerGroup);

  release.set_value();
  EXPECT_TRUE(Eventually([&] { return started == kJobs; }));
}

}  // namespace
}  // namespace waybill::http_test
