#include "broker/core/admin/network_desk.h"

#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "waybill/address.h"

namespace waybill::core {

absl::StatusOr<admin::Response> NetworkDesk::Ask(const admin::Request& request) {
  if (request.has_explain()) return Explain(request.explain());
  if (request.has_schema()) return GetSchema(request.schema().address());
  admin::Response response;
  if (request.has_list_routes()) {
    for (admin::RouteStatus& route : network_.plan().Routes()) *response.add_routes() = std::move(route);
    return response;
  }
  if (absl::Status changed = ChangePlan(request); !changed.ok()) return changed;
  network_.OnPlanChanged();
  post_.OnPlanChanged();
  return response;
}

absl::Status NetworkDesk::ChangePlan(const admin::Request& request) {
  Plan& plan = network_.plan();
  if (request.has_add_node()) return plan.AddNode(request.add_node());
  if (request.has_add_route()) return plan.AddRoute(request.add_route());
  if (request.has_remove_route()) return plan.RemoveRoute(request.remove_route());
  if (request.has_link()) {
    const admin::LinkChange& change = request.link();
    return plan.ChangeLink(change.from().empty() ? commons_.settings.node : change.from(), change.to(),
                           change.remove());
  }
  const absl::Status removed = plan.RemoveNode(request.remove_node());
  return absl::IsNotFound(removed) && network_.links().Forget(request.remove_node()) ? absl::OkStatus()
                                                                                     : removed;
}

absl::StatusOr<admin::Response> NetworkDesk::Explain(wire::Message message) {
  const Address from(message.source());
  absl::Status valid = Address(message.destination()).Check();
  if (!message.source().empty()) valid.Update(from.Check());
  if (!valid.ok()) return valid;
  message.set_source(std::string(from.application()));
  message.mutable_id()->set_node(from.node().empty() ? commons_.settings.node : std::string(from.node()));
  admin::Response response;
  *response.mutable_explanation() = post_.Explain(message);
  return response;
}

// The schema of wherever a call to the address would go.
absl::StatusOr<admin::Response> NetworkDesk::GetSchema(const std::string& address) {
  wire::Message call;
  call.set_destination(address);
  call.set_rule(wire::DIRECT);
  const absl::StatusOr<admin::Response> explained = Explain(call);
  if (!explained.ok()) return explained.status();
  absl::Status why;
  for (const admin::Explanation::Destination& destination : explained->explanation().destinations()) {
    const Address place(destination.address());
    const wire::Advert* advert =
        network_.adverts().Find({std::string(place.node()), std::string(place.application())});
    if (admin::Response response; advert != nullptr && !advert->content().empty() &&
                                  response.mutable_schema()->ParseFromString(advert->content())) {
      return response;
    }
    if (destination.has_refusal()) why.Update(wire::Decode(destination.refusal()));
    if (place.node() == commons_.settings.node) why.Update(directory_.Get(place.application()).status());
  }
  why.Update(absl::NotFoundError(absl::StrCat(address, " has never hosted a service")));
  return why;
}

void NetworkDesk::Describe(admin::NodeStatus& status) {
  std::map<std::string, admin::LinkStatus*> links;
  for (const auto& [node, link] : network_.links().all()) {
    admin::LinkStatus& described = *(links[node] = status.add_links());
    described.set_node(node);
    described.set_address(link.address);
    described.set_up(link.up());
    described.set_last_error(link.last_error);
  }
  for (const auto& [name, transit] : transits_.all()) {
    const Queue& queue = transit.queue();
    if (queue.messages() == 0 && queue.record().dead() == 0) continue;
    admin::TransitStatus& described = *status.add_transits();
    described.set_name(name);
    described.set_next_node(transit.NextHop());
    described.set_messages(queue.messages());
    described.set_bytes(queue.bytes());
    described.set_dead(queue.record().dead());
    described.set_oldest_at_ms(queue.oldest_at());
    if (const auto link = links.find(transit.NextHop()); link != links.end()) {
      link->second->set_messages(link->second->messages() + queue.messages());
      link->second->set_bytes(link->second->bytes() + queue.bytes());
    }
  }
  DescribeNodes(status);
  status.mutable_alarms()->Assign(commons_.alarms.begin(), commons_.alarms.end());
}

void NetworkDesk::DescribeNodes(admin::NodeStatus& status) {
  const Atlas& atlas = network_.atlas();
  const auto& profiles = network_.adverts().profiles();
  for (const auto& [name, links] : atlas.graph()) {
    admin::KnownNode& node = *status.add_nodes();
    node.set_name(name);
    node.set_reachable(atlas.IsReachable(name));
    node.set_next_node(atlas.NextHop(name, /*pinned=*/false));
    node.mutable_links()->Assign(links.begin(), links.end());
    if (name == commons_.settings.node) {
      for (const auto& [hosted, application] : directory_.all()) node.add_applications(hosted);
    } else if (const auto profile = profiles.find(name); profile != profiles.end()) {
      for (const auto& application : profile->second.applications())
        node.add_applications(application.name());
    }
  }
}

}  // namespace waybill::core
