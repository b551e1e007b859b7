// Persistent calls while the broker is killed again and again.
#include <algorithm>
#include <atomic>
#include <deque>

#include "tests/e2e/fixture.h"
#include "worker.waybill.h"

namespace waybill::e2e_test {
namespace {

constexpr int kNumberedCalls = 100'000;
constexpr int kKills = 20;
constexpr int kCallsBetweenKills = kNumberedCalls / (kKills + 1);
// Far less than the calls between two kills, so each broker has confirmed thousands before it dies.
constexpr size_t kInFlight = 1000;

// Counts how often each number is handled.
class Tally final : public e2e::WorkerSkeleton {
 public:
  absl::Status Work(Context& /*context*/, const e2e::Task& task) override {
    ++runs_.at(task.number());
    return absl::OkStatus();
  }

  int64_t NumbersHandled(int times) const {
    return std::ranges::count(runs_, times, [](const auto& runs) { return runs.load(); });
  }

 private:
  std::vector<std::atomic<int>> runs_ = std::vector<std::atomic<int>>(kNumberedCalls);
};

class CrashTest : public BrokerTest {
 protected:
  void SendAllThroughKills() {
    const e2e::WorkerProxy worker(client_, "Worker");
    e2e::Task task;
    for (int number = 0; number < kNumberedCalls; ++number) {
      ASSERT_NO_FATAL_FAILURE(AwaitAllBut(kInFlight - 1));
      task.set_number(number);
      in_flight_.push_back(worker.async().Work(task));
      if (kills_in_flight_ < kKills && number >= (kills_in_flight_ + 1) * kCallsBetweenKills) {
        ASSERT_NO_FATAL_FAILURE(KillAndRestart());
      }
    }
    ASSERT_NO_FATAL_FAILURE(AwaitAllBut(0));
    ASSERT_EQ(kills_in_flight_, kKills);
  }

  void Serve() {
    ASSERT_EQ(application_.Add(tally_).Start(), absl::OkStatus());
    serving_ = true;
  }

  bool AwaitEmptyQueue() const {
    return Eventually([&] { return StatusOf("Worker").messages() == 0; });
  }

  Tally tally_;

 private:
  void AwaitAllBut(size_t count) {
    for (; in_flight_.size() > count; in_flight_.pop_front()) {
      ASSERT_EQ(in_flight_.front().Result(kWait), absl::OkStatus());
    }
  }

  // A kill counts only if it leaves a call without its OK. Otherwise the next call brings another.
  void KillAndRestart() {
    broker_.Kill();
    ASSERT_TRUE(Eventually([&] { return !client_.connected(); }));
    if (absl::IsDeadlineExceeded(in_flight_.back().Result(absl::ZeroDuration()))) ++kills_in_flight_;
    broker_.Start();
    // Otherwise the service could miss the next kill while it waits to reconnect.
    ASSERT_TRUE(Eventually([&] { return !serving_ || StatusOf("Worker").instances() == 1; }));
  }

  ServiceApplication application_{"Worker", {.broker = broker_.address()}};
  const Client client_ = Connect("Caller");
  std::deque<Call<google::protobuf::Empty>> in_flight_;
  int kills_in_flight_ = 0;
  bool serving_ = false;
};

TEST_F(CrashTest, EachCallIsStoredExactlyOnce) {
  ASSERT_NO_FATAL_FAILURE(SendAllThroughKills());
  EXPECT_EQ(StatusOf("Worker").messages(), kNumberedCalls);

  ASSERT_NO_FATAL_FAILURE(Serve());
  ASSERT_TRUE(AwaitEmptyQueue());
  EXPECT_EQ(tally_.NumbersHandled(1), kNumberedCalls);
  EXPECT_EQ(StatusOf("Worker").handled(), kNumberedCalls);
}

TEST_F(CrashTest, ARunningServiceHandlesEachCallAtLeastOnce) {
  ASSERT_NO_FATAL_FAILURE(Serve());
  ASSERT_NO_FATAL_FAILURE(SendAllThroughKills());
  EXPECT_LT(tally_.NumbersHandled(0), kNumberedCalls) << "the service took no part in the kills";

  ASSERT_TRUE(AwaitEmptyQueue());
  EXPECT_EQ(tally_.NumbersHandled(0), 0);
  // A handler may have run again, but each outcome has committed once.
  EXPECT_EQ(StatusOf("Worker").handled(), kNumberedCalls);
}

}  // namespace
}  // namespace waybill::e2e_test
