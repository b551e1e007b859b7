#pragma once

#include <cstdint>
#include <string>

#include "jobs.waybill.h"

namespace waybill::durable_test {

class JobService final : public jobs::JobsSkeleton {
 public:
  absl::Status Run(Context& context, const jobs::Job& job, StreamWriter<jobs::Step>& steps) override {
    const absl::StatusOr<uint64_t> stored = job.resumes() ? steps.Resume() : uint64_t{0};
    if (!stored.ok()) return stored.status();
    jobs::Step step;
    step.set_attempt(static_cast<uint32_t>(context.attempt()));
    step.set_first(static_cast<uint32_t>(*stored) + 1);
    step.set_padding(std::string(job.padding(), 'p'));
    step.set_secret("hush");
    for (uint32_t number = step.first(); number <= job.steps(); ++number) {
      step.set_number(number);
      if (absl::Status written = steps.Write(step); !written.ok()) return written;
      if (number == job.interrupt_after() && context.attempt() == 1)
        return RetryAfter(absl::UnavailableError("interrupted"), absl::ZeroDuration());
    }
    return job.fails() ? absl::InvalidArgumentError("a bad job") : absl::OkStatus();
  }

  absl::Status Preview(Context& context, const jobs::Job& job, StreamWriter<jobs::Step>& steps) override {
    return Run(context, job, steps);
  }
};

}  // namespace waybill::durable_test
