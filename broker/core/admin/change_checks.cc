#include "broker/core/admin/change_checks.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/application/effective_settings.h"
#include "broker/core/common/settings_revision.h"
#include "broker/core/routing/stranded_state.h"
#include "broker/core/topology/routing_table.h"
#include "rpc/wire/names.h"
#include "rpc/wire/settings_checks.h"
#include "rpc/wire/settings_update.h"

namespace waybill::core {
namespace {

constexpr size_t kMaxConcerns = 20;

void AddConcern(std::vector<std::string>& concerns, const std::string& subject, const std::string& concern) {
  if (!concern.empty() && concerns.size() < kMaxConcerns) concerns.push_back(subject + concern);
}

std::string ConcernAboutPauses(const wire::RetryPolicy& retry) {
  if (retry.max_ms() == 0 || retry.first_ms() <= retry.max_ms()) return "";
  return absl::StrCat("the first pause (", retry.first_ms(), " ms) is longer than the longest (",
                      retry.max_ms(), " ms), so every pause is cut to the longest");
}

// `after` is null if the route is removed.
void AddStateConcerns(std::vector<std::string>& concerns, const std::string& name,
                      const admin::RouteSettings* after, const ChangeChecks::Deps& deps) {
  const std::vector<admin::RouteStatus> routes = deps.network.config().Routes();
  const auto found = std::ranges::find(routes, name, [](const auto& one) { return one.settings().name(); });
  const admin::RouteSettings* before = found == routes.end() ? nullptr : &found->settings();
  if (before == nullptr && after == nullptr) return;
  for (const std::string& warning : StrandedState(before, after, deps.settings, deps.network.adverts()))
    AddConcern(concerns, "", warning);
}

}  // namespace

absl::Status CompareRevisions(const char* noun, const std::string& name, const std::string& expected,
                              const std::string& present) {
  if (expected == present) return absl::OkStatus();
  const std::string subject = absl::StrCat(noun, " ", wire::Quoted(name));
  if (expected.empty()) return absl::AlreadyExistsError(subject + " exists already");
  return absl::AbortedError(absl::StrCat(subject, " has been ", present.empty() ? "removed" : "changed",
                                         " since you read it, so nothing was changed"));
}

std::string ChangeChecks::ApplicationRevision(const std::string& name) const {
  const Application* application = deps_.applications.Find(name);
  return application == nullptr ? "" : RevisionOf(application->settings());
}

std::string ChangeChecks::NodeRevision(const std::string& name) const {
  for (const admin::DeclaredNode& node : deps_.network.config().DeclaredNodes()) {
    if (node.settings().name() == name && !node.from_file()) return node.revision();
  }
  return "";
}

std::string ChangeChecks::RouteRevision(const std::string& name) const {
  for (const admin::RouteStatus& route : deps_.network.config().Routes()) {
    if (route.settings().name() == name) return RevisionOf(route.settings());
  }
  return "";
}

absl::Status ChangeChecks::CheckRevision(const admin::Request& request) const {
  if (!request.has_if_revision()) return absl::OkStatus();
  const std::string& expected = request.if_revision();
  if (request.has_add_application() || request.has_update_application() || request.has_remove_application()) {
    const std::string name = request.add_application().name() +
                             request.update_application().settings().name() +
                             request.remove_application().name();
    return CompareRevisions("application", name, expected, ApplicationRevision(name));
  }
  if (request.has_add_node() || request.has_remove_node()) {
    const std::string name = request.add_node().name() + request.remove_node();
    return CompareRevisions("node", name, expected, NodeRevision(name));
  }
  if (request.has_add_route() || request.has_remove_route()) {
    const std::string name = request.add_route().name() + request.remove_route();
    return CompareRevisions("route", name, expected, RouteRevision(name));
  }
  // These wait for reads, and are checked after those.
  if (request.has_add_schedule() || request.change_schedule().action() == admin::ScheduleChange::REMOVE)
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      "if_revision is only for adding or removing an application, node, route or schedule");
}

std::string ChangeChecks::ConcernAboutNode(const std::string& node) const {
  if (node.empty() || node == "this" || wire::IsFleet(node)) return "";
  return std::string(deps_.network.routing_table().CheckKnown(node).message());
}

std::string ChangeChecks::ConcernAboutAddress(const std::string& address) const {
  if (const size_t at = address.find('@'); at != std::string::npos)
    return ConcernAboutNode(address.substr(at + 1));
  if (address.empty() || deps_.applications.Find(address) != nullptr) return "";
  if (deps_.network.routing_table().graph().contains(address))
    return absl::StrCat("this is a node's name, and is taken for an application's; write NAME@", address);
  const bool is_declared = std::ranges::any_of(
      deps_.settings.applications, [&](const auto& application) { return application.name() == address; });
  return is_declared ? "" : std::string(deps_.applications.Peek(address).status().message());
}

std::vector<std::string> ChangeChecks::Concerns(const admin::ApplicationSettings& application) const {
  std::vector<std::string> concerns;
  AddConcern(concerns, "", ConcernAboutPauses(application.retry()));
  for (const admin::MethodSettings& method : application.methods())
    AddConcern(concerns, absl::StrCat("method ", method.name(), ": "), ConcernAboutPauses(method.retry()));
  AddConcern(concerns, absl::StrCat("the address for faults, ", wire::Quoted(application.faults()), ": "),
             ConcernAboutAddress(application.faults()));
  return concerns;
}

std::vector<std::string> ChangeChecks::Concerns(const admin::RouteSettings& route) const {
  std::vector<std::string> concerns;
  if (std::ranges::any_of(route.match(), [](const auto& filter) { return filter.ByteSizeLong() == 0; }))
    concerns.emplace_back("a filter has no condition, so the route redirects every message on this node");
  for (const admin::RouteSettings::Filter& filter : route.match()) {
    for (const std::string* node : {&filter.to_node(), &filter.from_node()})
      AddConcern(concerns, "in a filter: ", ConcernAboutNode(*node));
  }
  for (const admin::RouteSettings::Target& target : route.to()) {
    AddConcern(concerns, absl::StrCat("destination ", wire::Quoted(target.address()), ": "),
               ConcernAboutAddress(target.address()));
  }
  AddStateConcerns(concerns, route.name(), &route, deps_);
  return concerns;
}

// Settings that are not valid have no concerns, so that their error comes first.
std::vector<std::string> ChangeChecks::Concerns(const admin::Request& request) const {
  if (request.has_add_application() && CheckSettings(request.add_application()).ok())
    return Concerns(request.add_application());
  const admin::ApplicationUpdate& update = request.update_application();
  if (const Application* existing = deps_.applications.Find(update.settings().name());
      existing != nullptr && wire::CheckUpdate(update).ok()) {
    if (const auto updated = wire::Updated(existing->settings(), update); CheckSettings(updated).ok())
      return Concerns(updated);
  }
  if (request.has_add_route() && wire::CheckSettings(request.add_route()).ok())
    return Concerns(request.add_route());
  std::vector<std::string> concerns;
  if (request.has_remove_route()) AddStateConcerns(concerns, request.remove_route(), nullptr, deps_);
  return concerns;
}

}  // namespace waybill::core
