#include "broker/core/admin/network_requests.h"

#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/common/settings_revision.h"
#include "broker/core/queue/queue_counters.h"
#include "broker/core/topology/routing_table.h"
#include "broker/core/topology/topology_config.h"
#include "rpc/wire/status.h"
#include "waybill/address.h"
#include "waybill/storage.pb.h"
#include "waybill/wire.pb.h"

namespace waybill::core {
namespace {

void DescribeEnd(const Link& link, admin::LinkEnd& end) {
  end.set_node(link.node);
  end.set_up(link.up());
  end.set_leaf(link.leaf);
  end.set_dials(!link.address.empty());
}

void DescribeEnd(const wire::Profile::Link& link, admin::LinkEnd& end) {
  end.set_node(link.node());
  end.set_up(link.up());
  if (link.has_leaf()) end.set_leaf(link.leaf());
  if (link.has_dials()) end.set_dials(link.dials());
}

}  // namespace

absl::StatusOr<admin::Response> NetworkRequests::Ask(const admin::Request& request) {
  if (request.has_explain()) return Explain(request.explain());
  if (request.has_schema()) return GetSchema(request.schema().address());
  admin::Response response;
  if (request.has_list_routes()) {
    for (admin::RouteStatus& route : deps_.network.config().Routes()) {
      route.set_revision(RevisionOf(route.settings()));
      *response.add_routes() = std::move(route);
    }
    return response;
  }
  if (absl::Status changed = ChangeConfig(request); !changed.ok()) return changed;
  deps_.network.OnConfigChanged();
  deps_.router.OnConfigChanged();
  return response;
}

absl::Status NetworkRequests::ChangeConfig(const admin::Request& request) {
  TopologyConfig& config = deps_.network.config();
  if (request.has_add_node()) return config.AddNode(request.add_node());
  if (request.has_add_route()) return config.AddRoute(request.add_route());
  if (request.has_remove_route()) return config.RemoveRoute(request.remove_route());
  if (request.has_link()) {
    const admin::LinkChange& change = request.link();
    return config.ChangeLink(change.from().empty() ? deps_.settings.node : change.from(), change.to(),
                             change.remove());
  }
  const absl::Status removed = config.RemoveNode(request.remove_node());
  return absl::IsNotFound(removed) && deps_.network.links().Forget(request.remove_node()) ? absl::OkStatus()
                                                                                          : removed;
}

absl::StatusOr<admin::Response> NetworkRequests::Explain(wire::Message message) {
  const Address from(message.source());
  absl::Status valid = Address(message.destination()).Check();
  if (!message.source().empty()) valid.Update(from.Check());
  if (!valid.ok()) return valid;
  message.set_source(std::string(from.application()));
  message.mutable_id()->set_node(from.node().empty() ? deps_.settings.node : std::string(from.node()));
  admin::Response response;
  *response.mutable_explanation() = deps_.router.Explain(message);
  return response;
}

// The schema of wherever a call to the address would go.
absl::StatusOr<admin::Response> NetworkRequests::GetSchema(const std::string& address) {
  wire::Message call;
  call.set_destination(address);
  call.set_rule(wire::DIRECT);
  const absl::StatusOr<admin::Response> explained = Explain(call);
  if (!explained.ok()) return explained.status();
  absl::Status why;
  for (const admin::Explanation::Destination& destination : explained->explanation().destinations()) {
    const Address place(destination.address());
    const wire::Advert* advert =
        deps_.network.adverts().Find({std::string(place.node()), std::string(place.application())});
    if (admin::Response response; advert != nullptr && !advert->content().empty() &&
                                  response.mutable_schema()->ParseFromString(advert->content())) {
      return response;
    }
    if (destination.has_refusal()) why.Update(wire::Decode(destination.refusal()));
    if (place.node() == deps_.settings.node) why.Update(deps_.applications.Get(place.application()).status());
  }
  why.Update(absl::NotFoundError(absl::StrCat(address, " has never hosted a service")));
  return why;
}

void NetworkRequests::Describe(admin::NodeStatus& status) {
  std::map<std::string, admin::LinkStatus*> links;
  for (const auto& [node, link] : deps_.network.links().all()) {
    admin::LinkStatus& described = *(links[node] = status.add_links());
    described.set_node(node);
    described.set_address(link.address);
    described.set_up(link.up());
    described.set_last_error(link.last_error);
  }
  for (const auto& [name, queue] : deps_.queues.all()) {
    if (queue->id().kind == storage::Queue::APPLICATION || queue->empty()) continue;
    const QueueCounters& counters = queue->counters();
    admin::TransitStatus& described = *status.add_transits();
    described.set_name(queue->name());
    if (queue->id().leaves_node()) described.set_next_node(deps_.transits.all().at(queue->name()).NextHop());
    described.set_messages(counters.messages());
    described.set_bytes(counters.bytes());
    described.set_dead(counters.record().dead());
    described.set_unseen(counters.record().unseen());
    described.set_oldest_at_ms(counters.OldestAt(deps_.now.wall));
    if (const auto link = links.find(described.next_node()); link != links.end()) {
      link->second->set_messages(link->second->messages() + counters.messages());
      link->second->set_bytes(link->second->bytes() + counters.bytes());
    }
  }
  DescribeNodes(status);
  for (admin::DeclaredNode& node : deps_.network.config().DeclaredNodes())
    *status.add_declared_nodes() = std::move(node);
  for (std::string& node : deps_.network.links().RefusedNodes()) status.add_refused_nodes(std::move(node));
  status.set_links_use_tls(deps_.settings.links_are_proved);
}

void NetworkRequests::DescribeNodes(admin::NodeStatus& status) {
  const RoutingTable& routing_table = deps_.network.routing_table();
  const auto& profiles = deps_.network.adverts().profiles();
  for (const auto& [name, links] : routing_table.graph()) {
    admin::KnownNode& node = *status.add_nodes();
    node.set_name(name);
    node.set_reachable(routing_table.IsReachable(name));
    node.set_next_node(routing_table.NextHop(name, /*pinned=*/false));
    node.mutable_links()->Assign(links.begin(), links.end());
    if (name == deps_.settings.node) {
      for (const auto& [hosted, application] : deps_.applications.all()) node.add_applications(hosted);
      for (const auto& [other, link] : deps_.network.links().all()) DescribeEnd(link, *node.add_ends());
    } else if (const auto profile = profiles.find(name); profile != profiles.end()) {
      for (const auto& application : profile->second.applications())
        node.add_applications(application.name());
      for (const wire::Profile::Link& link : profile->second.links()) DescribeEnd(link, *node.add_ends());
    }
  }
}

}  // namespace waybill::core
