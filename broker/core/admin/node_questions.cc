#include "broker/core/admin/node_questions.h"

#include <utility>

#include "broker/core/common/authorizer.h"
#include "rpc/wire/status.h"
#include "waybill/errors.h"

namespace waybill::core {

absl::StatusOr<admin::Response> ResponseIn(wire::Answer&& answer) {
  if (answer.has_error()) return wire::Decode(answer.error());
  return std::move(*answer.mutable_response());
}

wire::Progress ProgressIn(const absl::Status& error) {
  return ProgressOf(error) == Progress::kDidNotRun ? wire::DID_NOT_RUN : wire::MAY_HAVE_RUN;
}

bool IsUnanswered(const absl::Status& error) { return absl::IsUnavailable(error); }

NodeQuestions::NodeQuestions(Scheduler& scheduler, const std::string& self, const Now& now, Sender send)
    : Task(scheduler), self_(self), now_(now), send_(std::move(send)) {}

void NodeQuestions::Ask(const std::vector<wire::Question>& questions, Millis patience, Done done) {
  const uint64_t id = ++last_round_;
  Round& round = rounds_[id];
  round.deadline = now_.steady + patience;
  round.answers.assign(questions.size(), absl::UnavailableError("it is connected, but silent"));
  round.done = std::move(done);
  for (size_t index = 0; index < questions.size(); ++index) {
    const std::string& node = questions[index].request().node();
    if (overdue_.contains(node) && IsReadOnly(questions[index].request())) continue;
    round.open[index] = node;
    send_(questions[index], AdminResponder([this, id, index, node](wire::Answer&& answer) {
            overdue_.erase(node);
            OnAnswer(id, index, ResponseIn(std::move(answer)));
          }));
  }
  Schedule();
}

void NodeQuestions::OnAnswer(uint64_t round_id, size_t index, absl::StatusOr<admin::Response> answer) {
  const auto round = rounds_.find(round_id);
  if (round == rounds_.end()) return;
  round->second.answers[index] = std::move(answer);
  round->second.open.erase(index);
  Schedule();
}

void NodeQuestions::GiveUpOnOtherNodes(Round& round) {
  std::erase_if(round.open, [&](const auto& open) {
    if (open.second != self_) overdue_.insert(open.second);
    return open.second != self_;
  });
  round.deadline = kNever;
}

void NodeQuestions::Step(Wakeup& wakeup) {
  std::vector<Round> ended;
  for (auto next = rounds_.begin(); next != rounds_.end();) {
    Round& round = next->second;
    if (round.deadline <= now_.steady) GiveUpOnOtherNodes(round);
    if (round.open.empty()) {
      ended.push_back(std::move(rounds_.extract(next++).mapped()));
    } else {
      wakeup.AtSteady(round.deadline);
      ++next;
    }
  }
  for (Round& round : ended) round.done(round.answers);
}

}  // namespace waybill::core
