#include "tests/simulation/flow_checks.h"

#include <algorithm>

#include "rpc/wire/flow.h"
#include "tests/support/runs.h"

namespace waybill::simulation {
namespace {

// A delivery may wait this long for a stalled disk, and then leave together with later ones.
constexpr Millis kLongestHoldUp = 1200;

}  // namespace

void FlowChecks::OnSent(core::ConnectionId connection, const wire::Frame& frame,
                        const admin::ApplicationSettings& limits) {
  if (frame.has_goodbye()) return OnClosed(connection);
  const auto instance = instances_.find(connection);
  if (instance == instances_.end() || frame.deliveries().empty()) return;
  const wire::Frame plain = test_support::WithoutRuns(frame);
  for (const wire::Delivery& delivery : plain.deliveries()) {
    const wire::Message& first = delivery.messages(0);
    if (!first.has_request_status()) model_.CallOf(first).last_token = delivery.token();
    CheckRate("", limits.rate(), limits.burst());
    if (!first.tenant().empty()) CheckRate(first.tenant(), limits.rate_per_tenant(), limits.burst());
    // The broker may have given up a direct call at its deadline, and said so only later.
    if (first.rule() == wire::DIRECT || delivery.round() != instance->second.round) continue;
    instance->second.held[delivery.token()] = first.tenant();
    CheckRunning(first.tenant(), limits);
  }
}

void FlowChecks::OnReceived(core::ConnectionId connection, const wire::Frame& frame) {
  if (frame.hello().application() == kWork) {
    // The broker ends a client's earlier connection now, but may say so after the next delivery.
    std::erase_if(instances_,
                  [&](const auto& entry) { return entry.second.client == frame.hello().incarnation(); });
    instances_[connection].client = frame.hello().incarnation();
  }
  const auto found = instances_.find(connection);
  if (found == instances_.end()) return;
  Instance& instance = found->second;
  for (const wire::Outcome& outcome : frame.outcomes()) instance.held.erase(outcome.token());
  for (const uint64_t token : frame.acknowledgements()) instance.held.erase(token);
  if (!frame.has_credit() || frame.credit().round() == instance.round) return;
  instance.round = frame.credit().round();
  instance.held.erase(instance.held.upper_bound(frame.credit().started()), instance.held.end());
}

void FlowChecks::OnCrash() {
  instances_.clear();
  paced_until_.clear();
}

void FlowChecks::CheckRunning(const std::string& tenant, const admin::ApplicationSettings& limits) {
  size_t all = 0;
  size_t own = 0;
  for (const auto& [connection, instance] : instances_) {
    all += instance.held.size();
    own += std::ranges::count_if(instance.held, [&](const auto& held) { return held.second == tenant; });
  }
  const auto check = [&](size_t running, uint32_t limit) {
    if (limit != 0 && running == limit) ++model_.report().at_limit;
    if (limit != 0 && running > limit) model_.Violation("more handlers ran than a limit allows");
  };
  check(all, limits.max_running());
  if (!tenant.empty()) check(own, limits.max_running_per_tenant());
}

void FlowChecks::CheckRate(const std::string& tenant, const std::string& rate, uint32_t burst) {
  if (rate.empty()) return;
  const Millis interval = absl::ToInt64Milliseconds(*wire::ParseRate(rate));
  Millis& paced_until = paced_until_[tenant];
  paced_until = std::max(paced_until, world_.now()) + interval;
  if (paced_until > world_.now() + (burst * interval) + kLongestHoldUp)
    model_.Violation("handlers started faster than a rate allows");
}

}  // namespace waybill::simulation
