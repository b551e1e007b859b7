// Hosts the workflows that workflow_bench measures.

#include <chrono>

#include "workflows.waybill.h"

namespace waybill::workflow_bench {
namespace {

Sum SumOf(int first, int second) {
  Sum sum;
  sum.set_number(first + second);
  return sum;
}

StepTimes TimeNow() {
  StepTimes times;
  times.add_nanoseconds(
      std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count());
  return times;
}

class JobService : public JobsSkeleton {
 public:
  Task<Sum> ThreeSteps(Workflow& flow, Job job) override {
    Sum sum = SumOf(job.number(), 0);
    for (int addend = 1; addend <= 3; ++addend) {
      const absl::StatusOr<Sum> next =
          co_await flow.Run("add", [&](Step&) { return SumOf(sum.number(), addend); });
      if (!next.ok()) co_return next.status();
      sum = *next;
    }
    co_return sum;
  }

  Task<StepTimes> ManySteps(Workflow& flow, Job job) override {
    StepTimes times;
    while (times.nanoseconds_size() < job.number()) {
      const absl::StatusOr<StepTimes> time = co_await flow.Run("time", [](Step&) { return TimeNow(); });
      if (!time.ok()) co_return time.status();
      times.MergeFrom(*time);
    }
    co_return times;
  }

  Task<Sum> Sleep(Workflow& flow, Job job) override {
    const absl::Status slept = co_await flow.Sleep(absl::Hours(24));
    if (!slept.ok()) co_return slept;
    co_return SumOf(job.number(), 0);
  }
};

}  // namespace
}  // namespace waybill::workflow_bench

int main(int argc, char** argv) {
  waybill::workflow_bench::JobService jobs;
  return waybill::ServiceApplication("Jobs").Add(jobs).Run(argc, argv);
}
