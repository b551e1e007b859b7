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

// The limits of a broker's configuration.
constexpr int64_t kMaxWeight = 1'000'000;
constexpr size_t kMaxRouteParts = 1000;
constexpr size_t kMaxTomlBytes = size_t{4} << 20;

// An empty field of a Filter matches everything. An empty field of a Target keeps the message's own value.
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

std::string NodeIn(const Element& element, const char* attribute, ConfigWriter& writer) {
  const std::string name = element.Attribute(attribute);
  if (name.empty()) return "";
  if (absl::EqualsIgnoreCase(name, "this")) return "this";
  if (std::string known = writer.nodes.Find(name); !known.empty()) return known;
  writer.Warn(element, absl::StrCat("the server ", wire::Quoted(name), " is not among the <Servers>"));
  return *writer.all_nodes.insert(writer.nodes.Declare(name, element)).first;
}

// An undeclared application gets no warning, since it may exist on another server only.
std::string ApplicationIn(const Element& element, const char* attribute, ConfigWriter& writer) {
  const std::string name = element.Attribute(attribute);
  if (name.empty()) return "";
  if (std::string known = writer.applications.Find(name); !known.empty()) return known;
  return writer.applications.Declare(name, element);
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

absl::StatusOr<Route> ReadRoute(const Element& element, ConfigWriter& writer) {
  Route route{.random = absl::EqualsIgnoreCase(element.Attribute("DistributionType"), "Random")};
  for (const Element* filter : element.ChildrenOf("Filters")) {
    const absl::StatusOr<std::string> delivery = DeliveryIn(*filter);
    if (!delivery.ok()) return delivery.status();
    route.filters.push_back({NodeIn(*filter, "SourceServer", writer),
                             ApplicationIn(*filter, "SourceApplication", writer),
                             NodeIn(*filter, "DestinationServer", writer),
                             ApplicationIn(*filter, "DestinationApplication", writer), *delivery});
  }
  for (const Element* destination : element.ChildrenOf("Destinations")) {
    const absl::StatusOr<int64_t> weight = WeightIn(*destination);
    if (!weight.ok()) return weight.status();
    route.targets.push_back({NodeIn(*destination, "Server", writer),
                             ApplicationIn(*destination, "Application", writer), *weight});
  }
  if (route.filters.size() > kMaxRouteParts || route.targets.size() > kMaxRouteParts)
    return element.Error(
        absl::StrCat("a route has at most ", kMaxRouteParts, " filters, and as many destinations"));
  return route;
}

// The part of a route that is about messages for one node.
Route NarrowedTo(const std::string& node, const Route& route, const ConfigWriter& writer) {
  Route part{.random = route.random};
  for (const Filter& filter : route.filters) {
    if (filter.to_node.empty() || (filter.to_node == "this" ? writer.this_node : filter.to_node) == node)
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
    if (!value.empty()) conditions.push_back(absl::StrCat(key, " = ", TomlString(value)));
  }
  return conditions.empty() ? "{}" : absl::StrCat("{ ", absl::StrJoin(conditions, ", "), " }");
}

std::string InlineTable(const Target& target) {
  return absl::StrCat("{ address = ", TomlString(target.application + "@" + target.node),
                      ", weight = ", target.weight, " }");
}

std::string InlineTables(const auto& parts) {
  if (parts.size() == 1) return absl::StrCat("[", InlineTable(parts.front()), "]");
  std::string lines;
  for (const auto& part : parts) absl::StrAppend(&lines, "  ", InlineTable(part), ",\n");
  return absl::StrCat("[\n", lines, "]");
}

// The route names its node, because the input describes one server while the output may serve all of them.
void Write(const std::string& name, const Route& route, ConfigWriter& writer) {
  writer.Table("[[route]]");
  writer.Set("name", TomlString(name));
  writer.Set("nodes", TomlStrings({writer.this_node}));
  writer.Set("match", InlineTables(route.filters));
  writer.Set("distribution", TomlString(route.random ? "random" : "sequential"));
  writer.Set("to", InlineTables(route.targets));
}

absl::Status WriteRoute(const Element& element, NameMap& names, ConfigWriter& writer) {
  const absl::StatusOr<Route> route = ReadRoute(element, writer);
  if (!route.ok()) return route.status();
  const std::string name = element.Attribute("Name").empty() ? "route" : element.Attribute("Name");
  if (route->filters.empty() || route->targets.empty()) {
    writer.Warn(element, absl::StrCat("left out the route ", wire::Quoted(name),
                                      ", which lacks a filter or a destination"));
  } else if (std::ranges::none_of(route->targets, [](const Target& target) { return target.node.empty(); })) {
    Write(names.Unique(name), *route, writer);
  } else {
    writer.Warn(element, absl::StrCat("the route ", wire::Quoted(name),
                                      " keeps a message's server, so it became one route for each server"));
    for (const std::string& node : writer.all_nodes) {
      const Route part = NarrowedTo(node, *route, writer);
      if (!part.filters.empty()) Write(names.Unique(absl::StrCat(name, "-", node)), part, writer);
      if (writer.toml.size() > kMaxTomlBytes) break;
    }
  }
  if (writer.toml.size() > kMaxTomlBytes)
    return element.Error("the routes make a configuration of over 4 MiB");
  return absl::OkStatus();
}

}  // namespace

absl::Status WriteRoutes(const Element& root, ConfigWriter& writer) {
  NameMap names("route", writer.warnings);
  names.Reserve(root.ChildrenOf("Routes"));
  for (const Element* route : root.ChildrenOf("Routes")) {
    if (absl::Status written = WriteRoute(*route, names, writer); !written.ok()) return written;
  }
  return absl::OkStatus();
}

}  // namespace waybill::dotnetmq
