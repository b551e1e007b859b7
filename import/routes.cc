#include "import/routes.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "rpc/wire/names.h"

namespace waybill::dotnetmq {
namespace {

// What a broker reads.
constexpr int64_t kMaxWeight = 1'000'000;
constexpr size_t kMaxRouteParts = 1000;
constexpr size_t kMaxTomlBytes = size_t{4} << 20;

// In these two, what is empty matches all, or stays as it was.
struct Filter {
  std::string from_node;
  std::string from_application;
  std::string to_node;
  std::string to_application;
  std::string delivery;
};

struct Target {
  std::string node;
  std::string application;
  int64_t weight;
};

struct Route {
  bool random = false;
  std::vector<Filter> filters{};
  std::vector<Target> targets{};
};

std::string NodeIn(const Element& element, const char* attribute, Draft& draft) {
  const std::string name = element.Attribute(attribute);
  if (name.empty()) return "";
  if (absl::EqualsIgnoreCase(name, "this")) return "this";
  if (std::string known = draft.nodes.Find(name); !known.empty()) return known;
  draft.Warn(element, absl::StrCat("the server ", wire::Quoted(name), " is not among the <Servers>"));
  return *draft.all_nodes.insert(draft.nodes.Declare(name, element)).first;
}

// It may exist on another server only.
std::string ApplicationIn(const Element& element, const char* attribute, Draft& draft) {
  const std::string name = element.Attribute(attribute);
  if (name.empty()) return "";
  if (std::string known = draft.applications.Find(name); !known.empty()) return known;
  return draft.applications.Declare(name, element);
}

absl::StatusOr<std::string> DeliveryIn(const Element& filter) {
  const std::string rule = absl::AsciiStrToLower(filter.Attribute("TransmitRule"));
  if (rule.empty()) return "";
  if (rule == "storeandforward") return "persistent";
  if (rule == "nonpersistent") return "transient";
  if (rule == "directlysend") return "direct";
  return filter.Error(absl::StrCat("bad TransmitRule ", wire::Quoted(filter.Attribute("TransmitRule")),
                                   ": write StoreAndForward, NonPersistent or DirectlySend"));
}

absl::StatusOr<int64_t> WeightIn(const Element& destination) {
  const std::string factor = destination.Attribute("RouteFactor");
  int64_t weight = 1;
  if (factor.empty() || (absl::SimpleAtoi(factor, &weight) && weight <= kMaxWeight))
    return std::max<int64_t>(weight, 1);
  return destination.Error(absl::StrCat("bad RouteFactor ", wire::Quoted(factor),
                                        ": write a whole number, in digits alone, up to ", kMaxWeight));
}

absl::StatusOr<Route> ReadRoute(const Element& element, Draft& draft) {
  Route route{.random = absl::EqualsIgnoreCase(element.Attribute("DistributionType"), "Random")};
  for (const Element* filter : element.In("Filters")) {
    const absl::StatusOr<std::string> delivery = DeliveryIn(*filter);
    if (!delivery.ok()) return delivery.status();
    route.filters.push_back({NodeIn(*filter, "SourceServer", draft),
                             ApplicationIn(*filter, "SourceApplication", draft),
                             NodeIn(*filter, "DestinationServer", draft),
                             ApplicationIn(*filter, "DestinationApplication", draft), *delivery});
  }
  for (const Element* destination : element.In("Destinations")) {
    const absl::StatusOr<int64_t> weight = WeightIn(*destination);
    if (!weight.ok()) return weight.status();
    route.targets.push_back(
        {NodeIn(*destination, "Server", draft), ApplicationIn(*destination, "Application", draft), *weight});
  }
  if (route.filters.size() > kMaxRouteParts || route.targets.size() > kMaxRouteParts)
    return element.Error(
        absl::StrCat("a route has at most ", kMaxRouteParts, " filters, and as many destinations"));
  return route;
}

// The part of a route that is about messages for one node.
Route NarrowedTo(const std::string& node, const Route& route, const Draft& draft) {
  Route part{.random = route.random};
  for (const Filter& filter : route.filters) {
    if (filter.to_node.empty() || (filter.to_node == "this" ? draft.this_node : filter.to_node) == node)
      part.filters.emplace_back(filter).to_node = node;
  }
  if (part.filters.empty()) return part;
  part.targets = route.targets;
  for (Target& target : part.targets) {
    if (target.node.empty()) target.node = node;
  }
  return part;
}

std::string InlineTable(const Filter& filter) {
  std::vector<std::string> conditions;
  for (const auto& [key, value] : {std::pair("from_node", filter.from_node),
                                   {"from_application", filter.from_application},
                                   {"to_node", filter.to_node},
                                   {"to_application", filter.to_application},
                                   {"delivery", filter.delivery}}) {
    if (!value.empty()) conditions.push_back(absl::StrCat(key, " = ", Text(value)));
  }
  return conditions.empty() ? "{}" : absl::StrCat("{ ", absl::StrJoin(conditions, ", "), " }");
}

std::string InlineTable(const Target& target) {
  return absl::StrCat("{ address = ", Text(target.application + "@" + target.node),
                      ", weight = ", target.weight, " }");
}

std::string InlineTables(const auto& parts) {
  if (parts.size() == 1) return absl::StrCat("[", InlineTable(parts.front()), "]");
  std::string lines;
  for (const auto& part : parts) absl::StrAppend(&lines, "  ", InlineTable(part), ",\n");
  return absl::StrCat("[\n", lines, "]");
}

// A file of DotNetMQ's is one server's, while the result may serve the whole network.
void Write(const std::string& name, const Route& route, Draft& draft) {
  draft.Table("[[route]]");
  draft.Set("name", Text(name));
  draft.Set("nodes", Texts({draft.this_node}));
  draft.Set("match", InlineTables(route.filters));
  draft.Set("distribution", Text(route.random ? "random" : "sequential"));
  draft.Set("to", InlineTables(route.targets));
}

absl::Status WriteRoute(const Element& element, Names& names, Draft& draft) {
  const absl::StatusOr<Route> route = ReadRoute(element, draft);
  if (!route.ok()) return route.status();
  const std::string name = element.Attribute("Name").empty() ? "route" : element.Attribute("Name");
  if (route->filters.empty() || route->targets.empty()) {
    draft.Warn(element, absl::StrCat("left out the route ", wire::Quoted(name),
                                     ", which lacks a filter or a destination"));
  } else if (std::ranges::none_of(route->targets, [](const Target& target) { return target.node.empty(); })) {
    Write(names.Fresh(name), *route, draft);
  } else {
    draft.Warn(element, absl::StrCat("the route ", wire::Quoted(name),
                                     " keeps a message's server, so it became one route for each server"));
    for (const std::string& node : draft.all_nodes) {
      const Route part = NarrowedTo(node, *route, draft);
      if (!part.filters.empty()) Write(names.Fresh(absl::StrCat(name, "-", node)), part, draft);
      if (draft.toml.size() > kMaxTomlBytes)
        return element.Error("the routes make a configuration of over 4 MiB");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status WriteRoutes(const Element& root, Draft& draft) {
  Names names("route", draft.warnings);
  names.Reserve(root.In("Routes"));
  for (const Element* route : root.In("Routes")) {
    if (absl::Status written = WriteRoute(*route, names, draft); !written.ok()) return written;
  }
  return absl::OkStatus();
}

}  // namespace waybill::dotnetmq
