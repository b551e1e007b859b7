#include <utility>

#include "cli/call_flags.h"
#include "cli/client_flags.h"
#include "cli/commands/commands.h"
#include "cli/failure.h"
#include "cli/output.h"
#include "cli/routes.h"
#include "rpc/wire/settings_checks.h"

namespace waybill::cli::route_command {
namespace {

using Route = admin::RouteSettings;

constexpr Option<std::string> kName{"ROUTE", ReadRouteName, "The route's name"};
constexpr Option<Route::Filter> kMatch{"--match FILTER", ReadFilter,
                                       "CONDITION=VALUE,... of to_node, to_application, from_node, "
                                       "from_application, delivery and method; or any"};
constexpr Option<Route::Target> kTo{"--to ADDRESS[=WEIGHT]", ReadTarget,
                                    "A destination; @NODE keeps the message's application"};
constexpr Option<Route::Distribution> kDistribution{"--distribution HOW", ReadDistribution,
                                                    "sequential, random or all (default: sequential)"};
constexpr Option<Address> kFrom{"--from ADDRESS", ReadAddress,
                                "The sender: APP or APP@NODE (default: as --as)"};
constexpr Option<std::string> kMethod{"--method METHOD", ReadMethod,
                                      "As in pkg.Service/Method (default: a raw message)"};
constexpr Option<wire::Rule> kRule{"--delivery RULE", ReadRule,
                                   "persistent, transient or direct (default: persistent)"};
constexpr Option<std::string> kKey{"--key KEY", ReadNonEmpty, "The message's key"};

absl::Status List(const Arguments& arguments) {
  admin::Request request;
  request.mutable_list_routes();
  const absl::StatusOr<admin::Response> response = Query(arguments, std::move(request));
  if (!response.ok()) return response.status();
  if (arguments.Has(kJson)) {
    for (const admin::RouteStatus& route : response->routes()) Print(RouteJson(route).ToString());
  } else if (response->routes().empty()) {
    Note("there are no routes");
  } else {
    PrintRoutes(response->routes());
  }
  return absl::OkStatus();
}

absl::Status Add(const Arguments& arguments) {
  admin::Request request;
  Route& route = *request.mutable_add_route();
  route.set_name(arguments.Get(kName));
  for (Route::Filter& filter : arguments.All(kMatch)) *route.add_match() = std::move(filter);
  for (Route::Target& target : arguments.All(kTo)) *route.add_to() = std::move(target);
  route.set_distribution(arguments.Find(kDistribution).value_or(Route::SEQUENTIAL));
  if (const absl::Status valid = wire::CheckSettings(route); !valid.ok())
    return UsageError(std::string(valid.message()));
  return ChangeNamed(arguments, std::move(request), "added", arguments.Get(kName));
}

absl::Status Remove(const Arguments& arguments) {
  admin::Request request;
  request.set_remove_route(arguments.Get(kName));
  return ChangeNamed(arguments, std::move(request), "removed", arguments.Get(kName));
}

absl::Status ExplainMessage(const Arguments& arguments) {
  admin::Request request;
  wire::Message& message = *request.mutable_explain();
  const Address self(arguments.Find(kAs).value_or(std::string(kDefaultApplication)));
  message.set_source(arguments.Find(kFrom).value_or(self).ToString());
  message.set_destination(arguments.Get(kAddress).ToString());
  message.set_method(arguments.Find(kMethod).value_or(""));
  message.set_rule(arguments.Find(kRule).value_or(wire::PERSISTENT));
  message.set_key(arguments.Find(kKey).value_or(""));
  const absl::StatusOr<admin::Response> response = Query(arguments, std::move(request));
  if (!response.ok()) return response.status();
  if (arguments.Has(kJson)) {
    Print(ExplanationJson(response->explanation()).ToString());
  } else {
    PrintExplanation(response->explanation());
  }
  return absl::OkStatus();
}

}  // namespace

Command Definition() {
  return {.name = "route",
          .summary = "List, add or remove routes, or see where a message would go",
          .examples = {"waybill route list", "waybill route explain Votes"},
          .subcommands = {
              {.name = "list",
               .summary = "List the routes in the order in which they are tried",
               .examples = {"waybill route list --node hub"},
               .parameters = WithAdminFlags({}),
               .run = List},
              {.name = "add",
               .summary = "Add a route to one node, or replace it; it matches when any one --match does",
               .examples = {"waybill route add spread --match to_application=Votes --to @a --to @b=3",
                            "waybill route add audit --match from_application=Shop,method=sample.Mail --to "
                            "Mail@hub --to Audit --distribution all"},
               .parameters = WithAdminFlags(
                   {Required(kName), Required(Repeated(kMatch)), Required(Repeated(kTo)), kDistribution}),
               .run = Add},
              {.name = "remove",
               .summary = "Remove a route that was added",
               .examples = {"waybill route remove spread"},
               .parameters = WithAdminFlags({Required(kName)}),
               .run = Remove},
              {.name = "explain",
               .summary = "Show where a message would go, and by which path; nothing is sent",
               .examples = {"waybill route explain Mail@hub",
                            "waybill route explain Votes --from Gate --key +15550100"},
               .parameters = WithAdminFlags({Required(kAddress), kFrom, kMethod, kRule, kKey}),
               .run = ExplainMessage},
          }};
}

}  // namespace waybill::cli::route_command
