#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/effects.h"
#include "broker/core/now.h"
#include "broker/storage/records/encoded_message.h"
#include "waybill/message.pb.h"

namespace waybill::core {

// Logs failures, dead letters and lost instances in a bounded number of lines.
//
// Events of one kind with the same queue, method, code and reason are a group. A group's first event is
// logged at once, and the rest are counted in one line for each interval.
class FailureLog final : public Task {
 public:
  static constexpr Millis kInterval = 10'000;
  // For each kind. The events of further groups share one line.
  static constexpr size_t kMaxGroups = 10;

  FailureLog(Scheduler& scheduler, const Now& now, Effects& effects)
      : Task(scheduler), now_(now), effects_(effects) {}

  // For an attempt of a queued message, or for a direct call.
  void OnFailure(const std::string& application, const wire::Message& envelope, const wire::Status& error);
  void OnDeadLetter(const std::string& queue, const records::QueuedMessage& letter);
  // `held` counts its queued messages and direct calls.
  void OnInstanceLost(const std::string& application, const std::string& description, size_t held,
                      const absl::Status& why);

 private:
  enum class Kind : uint8_t { kAttempt, kDirectCall, kDeadLetter, kLostInstance };

  struct Group {
    std::string queue;
    std::string method;
    absl::StatusCode code = absl::StatusCode::kOk;
    admin::MessageReport::Reason reason = admin::MessageReport::NO_REASON;
    // The events since its last line, and the first of them.
    uint64_t count = 0;
    std::string example{};
  };

  struct Groups {
    std::vector<Group> named;
    Group rest;
  };

  void Add(Kind kind, const std::string& queue, const std::string& method, absl::StatusCode code,
           admin::MessageReport::Reason reason, absl::FunctionRef<std::string()> example);
  void Step(Wakeup& wakeup) override;
  void Summarize(Kind kind, Groups& groups);
  static std::string Noun(Kind kind, uint64_t count);
  static std::string Place(const Group& group);

  const Now& now_;
  Effects& effects_;
  std::array<Groups, 4> kinds_;
  Millis next_summary_ = kNever;
};

}  // namespace waybill::core
