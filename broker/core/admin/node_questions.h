#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "broker/core/common/admin_responder.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/now.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

absl::StatusOr<admin::Response> ResponseIn(wire::Answer&& answer);

// For an error of ResponseIn(): whether the request may have been carried out.
wire::Progress ProgressIn(const absl::Status& error);

// Whether the error says that the node was not heard, and so says nothing of what it has.
bool IsUnanswered(const absl::Status& error);

// Asks several nodes at once, and waits a limited time for their answers.
class NodeQuestions final : public Task {
 public:
  using Sender = std::function<void(const wire::Question&, const AdminResponder&)>;
  using Answers = std::vector<absl::StatusOr<admin::Response>>;
  using Done = std::function<void(Answers&)>;

  NodeQuestions(Scheduler& scheduler, const std::string& self, const Now& now, Sender send);

  // Each question names its node. `done` gets the answers in their order, with UNAVAILABLE for each other
  // node that takes longer than `patience`. A node that still owes such an answer is sent only requests
  // that change something.
  void Ask(const std::vector<wire::Question>& questions, Millis patience, Done done);

 private:
  struct Round {
    Millis deadline = 0;
    // By the index of the question, the nodes that have yet to answer.
    std::map<size_t, std::string> open{};
    Answers answers{};
    Done done{};
  };

  void Step(Wakeup& wakeup) override;
  void OnAnswer(uint64_t round_id, size_t index, absl::StatusOr<admin::Response> answer);
  void GiveUpOnOtherNodes(Round& round);

  const std::string& self_;
  const Now& now_;
  const Sender send_;
  uint64_t last_round_ = 0;
  std::map<uint64_t, Round> rounds_;
  std::set<std::string> overdue_;
};

}  // namespace waybill::core
