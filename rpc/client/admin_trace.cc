// The methods of Admin that look for messages from node to node.

#include <algorithm>
#include <deque>
#include <iterator>
#include <set>
#include <string>
#include <tuple>
#include <utility>

#include "rpc/wire/names.h"
#include "rpc/wire/status.h"
#include "waybill/address.h"
#include "waybill/admin.h"

namespace waybill {
namespace {

bool WasForwarded(const admin::MessageReport& report) {
  return report.state() == admin::MessageReport::FORWARDED;
}

bool MayBeFor(const Journey& journey, const std::string& application) {
  return journey.reports.empty() ||
         std::ranges::any_of(journey.reports, [&](const admin::MessageReport& report) {
           return report.application() == application ||
                  Address(report.message().destination()).application() == application;
         });
}

// The nodes with partitions that the message may be for, as `informant` knows them.
std::set<std::string> PossibleOwners(const Admin& admin, const Journey& journey,
                                     const std::string& informant) {
  admin::Request request;
  request.set_node(informant);
  request.mutable_status()->set_only_partitioned(true);
  const admin::Response known = admin.Ask(request).value_or(admin::Response());
  std::set<std::string> owners;
  for (const admin::PartitionedStatus& partitioned : known.status().partitioned()) {
    if (!MayBeFor(journey, partitioned.application())) continue;
    request.set_list_partitions(partitioned.application());
    const admin::Response listed = admin.Ask(request).value_or(admin::Response());
    for (const admin::PartitionMap::Partition& partition : listed.partition_map().partitions()) {
      owners.insert(partition.owner());
      if (!partition.moving_to().empty()) owners.insert(partition.moving_to());
    }
  }
  return owners;
}

// Whether the reports end at a node that is gone or has forgotten the message.
bool BreaksOff(const Journey& journey) {
  return journey.reports.empty() ? !journey.unreachable.empty()
                                 : std::ranges::all_of(journey.reports, WasForwarded);
}

}  // namespace

absl::StatusOr<Journey> Admin::Follow(const MessageId& id) const {
  admin::Request request;
  *request.mutable_trace() = ToWire(id);
  Journey journey;
  absl::Status first_error;
  std::set<std::string> asked;
  const auto visit = [&](std::deque<std::string> nodes) {
    for (; !nodes.empty(); nodes.pop_front()) {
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
  };
  // The origin first; this node too, in case the origin is out of reach or has forgotten.
  visit({id.node(), client_.node()});
  // It may have moved on with its partition.
  std::set<std::string> informants{client_.node()};
  for (const admin::MessageReport& report : journey.reports) informants.insert(report.node());
  for (const std::string& informant : informants) {
    if (!BreaksOff(journey)) break;
    const std::set<std::string> owners = PossibleOwners(*this, journey, informant);
    visit(std::deque<std::string>(owners.begin(), owners.end()));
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
