#pragma once

#include <gmock/gmock.h>

#include <atomic>
#include <mutex>
#include <string>
#include <vector>

#include "jobs.waybill.h"
#include "tests/client/matchers.h"
#include "tests/support/eventually.h"
#include "waybill/schedules.h"
#include "waybill/service_application.h"
#include "waybill/testing/test_broker.h"

namespace waybill::schedules_test {

using enum absl::StatusCode;
using admin::ScheduleRun;
using admin::ScheduleSettings;
using story::Fails;
using story::IsOk;
using story::Must;
using test_support::Eventually;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Texts = std::vector<std::string>;

inline std::string Minute(absl::Time time) {
  return absl::FormatTime("%m-%d %H:%M", time, absl::UTCTimeZone());
}

// Notes what handlers have seen, on any thread.
class Notes {
 public:
  void Add(std::string text) {
    const std::lock_guard lock(mutex_);
    texts_.push_back(std::move(text));
  }
  Texts all() const {
    const std::lock_guard lock(mutex_);
    return texts_;
  }

 private:
  mutable std::mutex mutex_;
  Texts texts_;
};

// An instance that notes when each run was due.
class Receiver {
 public:
  explicit Receiver(Client client) : client_(std::move(client)) {
    Must(client_.OnMessage([this](Context& context, const std::string&) -> absl::StatusOr<std::string> {
      minutes.Add(Minute(context.scheduled_at().value()));
      times.Add(absl::StrCat(absl::ToUnixMillis(context.scheduled_at().value())));
      if (fails) return absl::InvalidArgumentError("a bad night");
      return "";
    }));
  }
  ~Receiver() { client_.Close().IgnoreError(); }

  Notes minutes;
  Notes times;
  std::atomic<bool> fails = false;

 private:
  Client client_;
};

// Notes "KEY DAYS CALLER NOW" for each call.
class NotingJobs final : public JobsSkeleton {
 public:
  absl::Status Run(Context& context, const Job& job) override {
    calls.Add(absl::StrCat(context.key(), " ", job.days(), " ", context.caller().ToString(), " ",
                           Minute(context.now())));
    tenants.Add(context.tenant());
    return absl::OkStatus();
  }

  Notes calls;
  Notes tenants;
};

}  // namespace waybill::schedules_test
