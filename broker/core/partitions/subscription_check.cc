#include "broker/core/partitions/subscription_check.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "rpc/wire/names.h"

namespace waybill::core {

std::string SubscriptionCheck::FindProblem() const {
  const Application* own = context_.deps.applications.Find(context_.name);
  if (own == nullptr || !context_.Lists(context_.self())) return "";
  const std::string& first = context_.declared->nodes(0);
  const wire::Profile::Application* there =
      context_.deps.network.adverts().FindApplication(first, context_.name);
  if (first == context_.self() || there == nullptr) return "";
  for (const wire::Subscription& subscription : own->subscriptions()) {
    if (std::ranges::count(there->subscriptions(), subscription.pattern(), &wire::Subscription::pattern) > 0)
      continue;
    return absl::StrCat("application \"", context_.name, "\" gets no events for ",
                        wire::Quoted(subscription.pattern()), " until it also subscribes on node \"", first,
                        "\", the first of its `nodes`");
  }
  return "";
}

// A problem must last from one check to the next, since instances start in any order.
void SubscriptionCheck::Step(Wakeup& wakeup) {
  constexpr Millis kCheckInterval = 15'000;
  if (const Millis now = context_.deps.now.steady; now >= next_check_) {
    next_check_ = now + kCheckInterval;
    std::string problem = FindProblem();
    if (problem != last_problem_) {
      context_.deps.alarms.Clear(std::exchange(last_problem_, std::move(problem)));
    } else if (!problem.empty()) {
      context_.deps.alarms.Raise(std::move(problem));
    }
  }
  if (context_.declared && context_.declared->nodes_size() > 1) wakeup.AtSteady(next_check_);
}

}  // namespace waybill::core
