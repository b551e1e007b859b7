#include "cli/states.h"

#include <optional>
#include <utility>
#include <vector>

#include "cli/client_flags.h"
#include "cli/listing.h"
#include "view/states.h"
#include "view/text.h"

namespace waybill::cli {

StatePrinter::StatePrinter(const Arguments& arguments, const Client& client, const std::string& application)
    : decoder_(Admin(client)),
      owner_(view::Receiver::At(application, arguments.Find(kAnsweringNode).value_or(client.node()))) {}

view::JsonObject StatePrinter::Json(const admin::KeyState& entry) {
  return view::StateJson(entry, owner_, decoder_);
}

Row StatePrinter::RowOf(const admin::KeyState& entry) {
  const std::optional<view::SagaProgress> saga = view::AsSaga(entry.state());
  const wire::State& state = saga ? saga->data : entry.state();
  return {view::Printable(entry.key(), kWidestCell), saga ? saga->phase : "", state.type(),
          Decode(state).ToText(kWidestCell)};
}

absl::Status ListStates(const Arguments& arguments, const admin::StateSelection& selection,
                        std::string_view none) {
  const absl::StatusOr<Client> client = Connect(arguments);
  if (!client.ok()) return client.status();
  StatePrinter printer(arguments, *client, selection.application());
  std::vector<Row> rows{{"KEY", "PHASE", "TYPE", "STATE"}};
  const auto page = [&](uint32_t limit, const std::string& cursor) {
    admin::Request request;
    *request.mutable_list_states() = selection;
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
  return EndList(arguments, met, none);
}

}  // namespace waybill::cli
