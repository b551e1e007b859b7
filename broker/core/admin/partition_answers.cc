#include "broker/core/admin/partition_answers.h"

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "broker/core/admin/message_requests.h"
#include "rpc/wire/status.h"

namespace waybill::core {
namespace {

// How much an answer says of a message or a run.
enum class Finding : uint8_t { kNothing, kEmptyList, kEndedOrLeft, kRefused, kEndedRun, kFound };

Finding FindingIn(const absl::StatusOr<admin::Response>& answer) {
  if (absl::IsNotFound(answer.status())) return Finding::kNothing;
  if (answer.status().message() == MessageRequests::EndedOrLeft().message()) return Finding::kEndedOrLeft;
  if (!answer.ok()) return Finding::kRefused;
  if (answer->ByteSizeLong() == 0) return Finding::kEmptyList;
  if (answer->runs().empty()) return Finding::kFound;
  const wire::RunReport::State state = answer->runs(0).state();
  return state == wire::RunReport::RUNNING || state == wire::RunReport::HELD ? Finding::kFound
                                                                             : Finding::kEndedRun;
}

std::pair<Finding, int64_t> RankOfAnswer(const absl::StatusOr<admin::Response>& answer) {
  return {FindingIn(answer), answer.ok() && !answer->runs().empty() ? answer->runs(0).updated_at_ms() : 0};
}

std::string SilenceOf(const ApplicationPart& part, const absl::Status& why) {
  return absl::StrCat("node \"", part.node, "\", which has a part of application \"", part.name,
                      "\", did not answer (", why.message(), ")");
}

}  // namespace

absl::Status PartMissing(const ApplicationPart& part, const absl::Status& why) {
  return wire::With(absl::UnavailableError(SilenceOf(part, why) + "; to reach the others, name each node"),
                    ProgressIn(why));
}

admin::Response WithoutPart(const ApplicationPart& part, const absl::Status& why) {
  admin::Response response;
  admin::UnansweredNode& unanswered = *response.add_unanswered();
  unanswered.set_node(part.node);
  unanswered.set_application(part.name);
  unanswered.set_error(std::string(why.message()));
  return response;
}

absl::StatusOr<admin::Response> JoinChanges(const ApplicationParts& parts, NodeQuestions::Answers& answers) {
  admin::Response joined;
  std::vector<std::string> done;
  std::vector<std::string> failures;
  absl::Status first_error;
  auto answer = answers.begin();
  for (const ApplicationPart& part : parts) {
    first_error.Update(answer->status());
    if (answer->ok()) {
      done.push_back(part.node);
      for (const std::string& warning : (*answer)->warnings())
        joined.add_warnings(absl::StrCat("on node ", part.node, ": ", warning));
    } else {
      failures.push_back(absl::StrCat(part.node, " (", answer->status().message(), ")"));
    }
    ++answer;
  }
  if (first_error.ok()) return joined;
  const std::string text = absl::StrCat(done.empty() ? "" : "done on " + absl::StrJoin(done, ", ") + ", but ",
                                        "not confirmed by ", absl::StrJoin(failures, ", "));
  const bool has_changed_nothing = done.empty() && !IsUnanswered(first_error);
  return wire::With({first_error.code(), text}, has_changed_nothing ? wire::DID_NOT_RUN : wire::MAY_HAVE_RUN);
}

bool MayBeElsewhere(const absl::StatusOr<admin::Response>& answer) {
  const Finding finding = FindingIn(answer);
  return finding != Finding::kFound && finding != Finding::kRefused;
}

absl::StatusOr<admin::Response> BestAnswer(absl::StatusOr<admin::Response> first,
                                           const ApplicationParts& others, NodeQuestions::Answers& answers) {
  absl::StatusOr<admin::Response> best = std::move(first);
  absl::Status silence;
  auto answer = answers.begin();
  for (const ApplicationPart& part : others) {
    if (IsUnanswered(answer->status())) {
      silence =
          wire::With(absl::UnavailableError(SilenceOf(part, answer->status())), ProgressIn(answer->status()));
    } else if (RankOfAnswer(*answer) > RankOfAnswer(best)) {
      best = std::move(*answer);
    }
    ++answer;
  }
  if (silence.ok() || FindingIn(best) >= Finding::kRefused) return best;
  if (best.ok()) return silence;
  return wire::With(absl::UnavailableError(absl::StrCat(best.status().message(), "; ", silence.message())),
                    ProgressIn(silence));
}

}  // namespace waybill::core
