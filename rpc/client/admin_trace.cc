// The methods of Admin that look for messages from node to node.

#include <algorithm>
#include <deque>
#include <iterator>
#include <set>
#include <tuple>

#include "rpc/wire/names.h"
#include "rpc/wire/status.h"
#include "waybill/admin.h"

namespace waybill {
namespace {

bool WasForwarded(const admin::MessageReport& report) {
  return report.state() == admin::MessageReport::FORWARDED;
}

}  // namespace

absl::StatusOr<Journey> Admin::Follow(const MessageId& id) const {
  admin::Request request;
  *request.mutable_trace() = ToWire(id);
  Journey journey;
  absl::Status first_error;
  std::set<std::string> asked;
  // The origin first; this node too, in case the origin is out of reach or has forgotten.
  for (std::deque<std::string> nodes{id.node(), client_.node()}; !nodes.empty(); nodes.pop_front()) {
    if (!asked.insert(nodes.front()).second) continue;
    request.set_node(nodes.front());
    absl::StatusOr<admin::Response> response = Ask(request);
    first_error.Update(response.status());
    if (!response.ok()) {
      if (!absl::IsNotFound(response.status()))
        journey.unreachable.push_back({nodes.front(), response.status()});
      continue;
    }
    for (admin::MessageReport& report : *response->mutable_messages()) {
      const bool may_be_at_next_node =
          WasForwarded(report) || report.state() == admin::MessageReport::IN_TRANSIT;
      if (may_be_at_next_node && !report.next_node().empty())
        nodes.insert(nodes.begin() + 1, report.next_node());
      // The trail leads to the nodes that lie behind one which gave no answer.
      for (const wire::Hop& hop : report.message().trail()) nodes.push_back(hop.node());
      journey.reports.push_back(std::move(report));
    }
  }
  if (journey.reports.empty())
    return first_error.ok() ? absl::InternalError("the broker's answer holds no report") : first_error;
  std::ranges::stable_sort(journey.reports, {}, [](const admin::MessageReport& report) {
    // An unseen failure is listed at the origin, but it is the end of the journey.
    return std::tuple(report.reason() == admin::MessageReport::UNSEEN, !WasForwarded(report),
                      report.message().trail_size());
  });
  return journey;
}

absl::StatusOr<admin::MessageReport> Admin::Trace(const MessageId& id) const {
  absl::StatusOr<Journey> journey = Follow(id);
  if (!journey.ok()) return journey.status();
  return std::move(journey->reports.back());
}

absl::StatusOr<Correlated> Admin::FindCorrelated(const std::string& correlation_id, uint32_t limit) const {
  if (correlation_id.empty()) return absl::InvalidArgumentError("the correlation id is empty");
  admin::Request request;
  request.mutable_status();
  const absl::StatusOr<admin::Response> network = Ask(request);
  if (!network.ok()) return network.status();
  limit = std::min<uint32_t>(limit, INT32_MAX - 1);
  request.mutable_find()->set_correlation_id(correlation_id);
  request.mutable_find()->set_limit(limit + 1);
  Correlated found;
  for (const admin::KnownNode& node : network->status().nodes()) {
    if (wire::IsFleet(node.name())) continue;
    request.set_node(node.name());
    absl::StatusOr<admin::Response> response = AskAll(request);
    if (!response.ok() && node.name() == client_.node()) return response.status();
    if (!response.ok()) found.unreachable.push_back({node.name(), response.status()});
    if (response.ok()) std::ranges::move(*response->mutable_messages(), std::back_inserter(found.reports));
    std::ranges::stable_sort(found.reports, {}, [](const admin::MessageReport& report) {
      const wire::Message& message = report.message();
      return std::tuple(message.accepted_at_ms(), message.has_parent(), message.id().stream(),
                        message.id().number(), !WasForwarded(report), message.trail_size());
    });
    found.more |= found.reports.size() > limit;
    if (found.reports.size() > limit) found.reports.resize(limit);
  }
  return found;
}

}  // namespace waybill
