#include "cli/routes.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "cli/output.h"
#include "cli/values.h"
#include "rpc/wire/names.h"
#include "view/report.h"
#include "view/text.h"

namespace waybill::cli {
namespace {

using Route = admin::RouteSettings;
using Destination = admin::Explanation::Destination;
using Condition = std::pair<std::string, std::string>;

constexpr absl::string_view kAnyMessage = "any";

// Every condition by its name. One that is not set is empty.
std::vector<Condition> ConditionsOf(const Route::Filter& filter) {
  return {
      {"to_node", filter.to_node()},
      {"to_application", filter.to_application()},
      {"from_node", filter.from_node()},
      {"from_application", filter.from_application()},
      {"delivery", filter.has_delivery() ? absl::AsciiStrToLower(wire::Rule_Name(filter.delivery())) : ""},
      {"method", filter.method()}};
}

absl::Status CheckIsOpen(const Route::Filter& filter, const std::string& name) {
  std::vector<std::string> known;
  for (const auto& [condition, value] : ConditionsOf(filter)) {
    if (condition == name)
      return value.empty() ? absl::OkStatus() : absl::InvalidArgumentError(name + " is given twice");
    known.push_back(condition);
  }
  return absl::InvalidArgumentError(
      absl::StrCat("unknown condition ", wire::Quoted(name), "; use one of: ", absl::StrJoin(known, ", ")));
}

absl::Status SetCondition(Route::Filter& filter, const std::string& name, const std::string& value) {
  if (absl::Status open = CheckIsOpen(filter, name); !open.ok()) return open;
  if (value.empty()) return absl::InvalidArgumentError(absl::StrCat("write ", name, "=VALUE"));
  if (name == "to_node") filter.set_to_node(value);
  if (name == "to_application") filter.set_to_application(value);
  if (name == "from_node") filter.set_from_node(value);
  if (name == "from_application") filter.set_from_application(value);
  if (name == "method") filter.set_method(value);
  if (name != "delivery") return absl::OkStatus();
  const absl::StatusOr<wire::Rule> rule = ReadRule(value);
  if (rule.ok()) filter.set_delivery(*rule);
  return rule.status();
}

std::string FilterText(const Route::Filter& filter) {
  std::vector<Condition> conditions = ConditionsOf(filter);
  std::erase_if(conditions, [](const Condition& condition) { return condition.second.empty(); });
  return conditions.empty() ? std::string(kAnyMessage)
                            : absl::StrJoin(conditions, ",", absl::PairFormatter("="));
}

view::JsonObject FilterJson(const Route::Filter& filter) {
  view::JsonObject json;
  for (const auto& [name, value] : ConditionsOf(filter)) {
    if (!value.empty()) json.Text(name, value);
  }
  return json;
}

std::string TargetText(const Route::Target& target) {
  return target.weight() > 1 ? absl::StrCat(target.address(), "=", target.weight()) : target.address();
}

view::JsonObject TargetJson(const Route::Target& target) {
  return view::JsonObject().Text("address", target.address()).Number("weight", std::max(target.weight(), 1U));
}

std::string DistributionName(Route::Distribution distribution) {
  return absl::AsciiStrToLower(Route::Distribution_Name(distribution));
}

std::string OriginName(const admin::RouteStatus& route) { return route.from_file() ? "file" : "added"; }

std::string Joined(const auto& items, absl::string_view separator, auto text_of) {
  return absl::StrJoin(items, separator,
                       [&](std::string* text, const auto& item) { *text += text_of(item); });
}

view::JsonObject DestinationJson(const Destination& destination) {
  view::JsonObject json;
  json.Text("address", destination.address()).Number("weight", destination.weight());
  json.Flag("eligible", destination.eligible()).Flag("reachable", destination.reachable());
  json.Texts("path", {destination.path().begin(), destination.path().end()});
  if (destination.has_refusal()) json.Object("refusal", view::ErrorJson(destination.refusal()));
  return json;
}

}  // namespace

absl::StatusOr<Route::Filter> ReadFilter(std::string_view text) {
  Route::Filter filter;
  if (absl::EqualsIgnoreCase(wire::Absl(text), kAnyMessage)) return filter;
  for (const absl::string_view part : absl::StrSplit(wire::Absl(text), ',')) {
    Condition condition = absl::StrSplit(part, absl::MaxSplits('=', 1));
    absl::StripAsciiWhitespace(&condition.first);
    absl::StripAsciiWhitespace(&condition.second);
    if (absl::Status set = SetCondition(filter, condition.first, condition.second); !set.ok()) return set;
  }
  return filter;
}

absl::StatusOr<Route::Target> ReadTarget(std::string_view text) {
  const size_t equals = text.find('=');
  Route::Target target;
  target.set_address(std::string(text.substr(0, equals)));
  if (equals == std::string_view::npos) return target;
  uint32_t weight = 0;
  if (!absl::SimpleAtoi(wire::Absl(text.substr(equals + 1)), &weight) || weight == 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("the weight in ", wire::Quoted(text), " is not a whole number from 1 to 1000000"));
  }
  target.set_weight(weight);
  return target;
}

absl::StatusOr<Route::Distribution> ReadDistribution(std::string_view text) {
  Route::Distribution distribution{};
  if (Route::Distribution_Parse(absl::AsciiStrToUpper(wire::Absl(text)), &distribution)) return distribution;
  return absl::InvalidArgumentError(wire::Quoted(text) + " is not sequential, random or all");
}

view::JsonObject RouteJson(const admin::RouteStatus& route) {
  const Route& settings = route.settings();
  view::JsonObject json;
  json.Text("name", settings.name()).Text("origin", OriginName(route));
  json.Texts("nodes", {settings.nodes().begin(), settings.nodes().end()});
  json.Objects("match", view::EachAsJson(settings.match(), FilterJson));
  json.Text("distribution", DistributionName(settings.distribution()));
  return json.Objects("to", view::EachAsJson(settings.to(), TargetJson));
}

void PrintRoutes(const google::protobuf::RepeatedPtrField<admin::RouteStatus>& routes) {
  std::vector<Row> rows{{"ROUTE", "ORIGIN", "NODES", "MATCH", "DISTRIBUTION", "TO"}};
  for (const admin::RouteStatus& route : routes) {
    const Route& settings = route.settings();
    rows.push_back({settings.name(), OriginName(route), absl::StrJoin(settings.nodes(), ", "),
                    Joined(settings.match(), " or ", FilterText), DistributionName(settings.distribution()),
                    Joined(settings.to(), ", ", TargetText)});
  }
  PrintTable(std::move(rows));
}

view::JsonObject ExplanationJson(const admin::Explanation& explanation) {
  view::JsonObject json;
  if (!explanation.route().empty())
    json.Text("route", explanation.route())
        .Text("distribution", DistributionName(explanation.distribution()));
  return json.Objects("destinations", view::EachAsJson(explanation.destinations(), DestinationJson));
}

void PrintExplanation(const admin::Explanation& explanation) {
  Print(explanation.route().empty()
            ? "no route matches at this node"
            : view::Printable(absl::StrCat("route ", explanation.route(), " matches, with the distribution ",
                                           DistributionName(explanation.distribution()))));
  std::vector<Row> rows{{"DESTINATION", "WEIGHT", "ELIGIBLE", "REACHABLE", "PATH", "REFUSAL"}};
  for (const Destination& destination : explanation.destinations()) {
    rows.push_back({destination.address(), absl::StrCat(destination.weight()),
                    destination.eligible() ? "yes" : "no", destination.reachable() ? "yes" : "no",
                    absl::StrJoin(destination.path(), " > "),
                    destination.has_refusal() ? view::ErrorText(destination.refusal()) : ""});
  }
  PrintTable(std::move(rows));
}

}  // namespace waybill::cli
