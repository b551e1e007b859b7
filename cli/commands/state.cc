#include <utility>

#include "cli/client_flags.h"
#include "cli/commands/commands.h"
#include "cli/listing.h"
#include "cli/output.h"
#include "cli/states.h"

namespace waybill::cli::state_command {
namespace {

constexpr Option<std::string> kApplication{"APP", ReadApplication, "The application that keeps the state"};
constexpr Option<std::string> kKey{"KEY", ReadNonEmpty, "The key of the messages that it belongs to"};

admin::StateSelection SelectionOf(const Arguments& arguments) {
  admin::StateSelection selection;
  selection.set_application(arguments.Get(kApplication));
  selection.set_key(arguments.Find(kKey).value_or(""));
  selection.set_phase(arguments.Find(kPhase).value_or(""));
  selection.set_key_prefix(arguments.Find(kKeyPrefix).value_or(""));
  return selection;
}

absl::Status List(const Arguments& arguments) {
  return ListStates(arguments, SelectionOf(arguments),
                    arguments.Has(kPhase) || arguments.Has(kKeyPrefix) ? "no state matches"
                                                                       : "the application keeps no state");
}

absl::Status Show(const Arguments& arguments) {
  const absl::StatusOr<Client> client = Connect(arguments);
  if (!client.ok()) return client.status();
  admin::Request request;
  *request.mutable_list_states() = SelectionOf(arguments);
  const absl::StatusOr<admin::Response> response =
      Admin(*client).Ask(Addressed(arguments, std::move(request)));
  if (!response.ok()) return response.status();
  StatePrinter printer(arguments, *client, arguments.Get(kApplication));
  for (const admin::KeyState& entry : response->states())
    Print(arguments.Has(kJson) ? printer.Json(entry).ToString() : printer.Decode(entry.state()).ToText());
  return absl::OkStatus();
}

absl::Status Drop(const Arguments& arguments) {
  admin::Request request;
  *request.mutable_drop_state() = SelectionOf(arguments);
  return ChangeMessages(arguments, std::move(request), "dropped", "state");
}

}  // namespace

Command Definition() {
  return {.name = "state",
          .summary = "List, show or drop what an application keeps for its keys, such as sagas",
          .examples = {"waybill state list Orders", "waybill state show Orders order-7"},
          .subcommands = {
              {.name = "list",
               .summary = "List the keys that have a state, with each saga's phase",
               .examples = {"waybill state list Orders --node hub --limit unlimited --json"},
               .parameters = WithAdminFlags({Required(kApplication), kPhase, kKeyPrefix, kLimit}),
               .run = List},
              {.name = "show",
               .summary = "Print one key's whole state as JSON",
               .examples = {"waybill state show Orders order-7"},
               .parameters = WithAdminFlags({Required(kApplication), Required(kKey)}),
               .run = Show},
              {.name = "drop",
               .summary = "Delete one key's state, for good; a saga ends without compensating",
               .examples = {"waybill state drop Orders order-7"},
               .parameters = WithAdminFlags({Required(kApplication), Required(kKey)}),
               .run = Drop},
          }};
}

}  // namespace waybill::cli::state_command
