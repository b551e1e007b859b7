#include <optional>
#include <utility>
#include <vector>

#include "cli/client_flags.h"
#include "cli/commands/commands.h"
#include "cli/listing.h"
#include "cli/output.h"
#include "view/states.h"
#include "view/text.h"

namespace waybill::cli::state_command {
namespace {

constexpr Option<std::string> kApplication{"APP", ReadApplication, "The application that keeps the state"};
constexpr Option<std::string> kKey{"KEY", ReadNonEmpty, "The key of the messages that it belongs to"};

// Shows one application's states, decoded with its schema.
class StatePrinter {
 public:
  StatePrinter(const Arguments& arguments, const Client& client)
      : decoder_(Admin(client)),
        owner_(view::Receiver::At(arguments.Get(kApplication),
                                  arguments.Find(kAnsweringNode).value_or(client.node()))) {}

  view::Payload Decode(const wire::State& state) { return decoder_.Masked(owner_, state); }

  view::JsonObject Json(const admin::KeyState& entry) { return view::StateJson(entry, owner_, decoder_); }

  // A saga's row has its own data, without the bookkeeping around that.
  Row RowOf(const admin::KeyState& entry) {
    const std::optional<view::SagaProgress> saga = view::AsSaga(entry.state());
    const wire::State& state = saga ? saga->data : entry.state();
    return {view::Printable(entry.key(), kWidestCell), saga ? saga->phase : "", state.type(),
            Decode(state).ToText(kWidestCell)};
  }

 private:
  view::PayloadDecoder decoder_;
  const view::Receiver owner_;
};

admin::StateSelection SelectionOf(const Arguments& arguments) {
  admin::StateSelection selection;
  selection.set_application(arguments.Get(kApplication));
  selection.set_key(arguments.Find(kKey).value_or(""));
  return selection;
}

absl::Status ListStates(const Arguments& arguments) {
  const absl::StatusOr<Client> client = Connect(arguments);
  if (!client.ok()) return client.status();
  StatePrinter printer(arguments, *client);
  std::vector<Row> rows{{"KEY", "PHASE", "TYPE", "STATE"}};
  const auto page = [&](uint32_t limit, const std::string& cursor) {
    admin::Request request;
    *request.mutable_list_states() = SelectionOf(arguments);
    request.mutable_list_states()->set_limit(limit);
    request.mutable_list_states()->set_cursor(cursor);
    return request;
  };
  const auto take = [&](const admin::Response& response, int index) {
    if (arguments.Has(kJson)) return Print(printer.Json(response.states(index)).ToString());
    rows.push_back(printer.RowOf(response.states(index)));
  };
  const absl::StatusOr<int64_t> met = ForEachListed(arguments, Admin(*client), page, take);
  if (rows.size() > 1) PrintTable(std::move(rows));
  return EndList(arguments, met, "the application keeps no state");
}

absl::Status Show(const Arguments& arguments) {
  const absl::StatusOr<Client> client = Connect(arguments);
  if (!client.ok()) return client.status();
  admin::Request request;
  *request.mutable_list_states() = SelectionOf(arguments);
  const absl::StatusOr<admin::Response> response =
      Admin(*client).Ask(Addressed(arguments, std::move(request)));
  if (!response.ok()) return response.status();
  StatePrinter printer(arguments, *client);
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
               .parameters = WithAdminFlags({Required(kApplication), kLimit}),
               .run = ListStates},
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
