#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "cli/client_flags.h"
#include "cli/commands/commands.h"
#include "cli/failure.h"
#include "cli/listing.h"
#include "cli/output.h"
#include "cli/states.h"
#include "rpc/wire/names.h"
#include "view/report.h"
#include "view/sagas.h"
#include "view/text.h"

namespace waybill::cli::saga_command {
namespace {

absl::StatusOr<wire::SagaEnd::Ending> ReadEnding(std::string_view text) {
  wire::SagaEnd::Ending ending{};
  if (wire::SagaEnd::Ending_Parse(absl::AsciiStrToUpper(wire::Absl(text)), &ending) &&
      ending != wire::SagaEnd::NO_ENDING)
    return ending;
  return absl::InvalidArgumentError(wire::Quoted(text) + " is not completed, compensated or dropped");
}

constexpr Option<std::string> kApplication{"APP", ReadApplication, "The application that has the sagas"};
constexpr Option<std::string> kOnlyKey{"--key KEY", ReadNonEmpty, "Only the saga with this key"};
constexpr Option<wire::SagaEnd::Ending> kEnding{"--ending HOW", ReadEnding,
                                                "completed, compensated or dropped"};
constexpr Option<std::string> kChosenKey{"--key KEY", ReadNonEmpty,
                                         "A saga to change; may be repeated (default: all in --phase)"};
constexpr Option<std::string> kMethod{"METHOD", ReadUtf8, "pkg.Service/Method, or a typed event's pkg.Type"};
constexpr Option<std::string> kEvent{"JSON", ReadNonEmpty,
                                     "The event; its key field is set to each saga's key"};
constexpr Option<std::string> kReason{"--reason TEXT", ReadUtf8, "Why, for the record of each saga's end"};
constexpr Option<std::string> kRequestId{
    "--request-id ID", ReadUtf8,
    "Skip a repeat with this id for a day; without one, any repeat for a minute"};

admin::StateSelection SagaSelection(const Arguments& arguments) {
  admin::StateSelection selection;
  selection.set_application(arguments.Get(kApplication));
  selection.set_key(arguments.Find(kOnlyKey).value_or(""));
  selection.set_phase(arguments.Find(kPhase).value_or(""));
  selection.set_key_prefix(arguments.Find(kKeyPrefix).value_or(""));
  selection.set_ending(arguments.Find(kEnding).value_or(wire::SagaEnd::NO_ENDING));
  return selection;
}

absl::Status ListRunning(const Arguments& arguments) {
  absl::Status listed = ListStates(arguments, SagaSelection(arguments), "no running saga matches");
  if (!absl::IsNotFound(listed) || !arguments.Has(kOnlyKey)) return listed;
  return WithAdvice(listed, "`waybill saga ended` says how a saga has ended");
}

Row RowOf(const admin::EndedSaga& saga) {
  const wire::SagaEnd& end = saga.end();
  return {view::Printable(saga.key(), kWidestCell),
          view::EndingName(end.ending()),
          end.phase(),
          view::TimeText(saga.ended_at_ms()),
          saga.account(),
          end.has_why() ? view::Printable(view::ErrorText(end.why()), kWidestCell) : ""};
}

absl::Status ListEnded(const Arguments& arguments) {
  const absl::StatusOr<Client> client = Connect(arguments);
  if (!client.ok()) return client.status();
  std::vector<Row> rows{{"KEY", "ENDING", "PHASE", "ENDED", "ACCOUNT", "WHY"}};
  const auto page = [&](uint32_t limit, const std::string& cursor) {
    admin::Request request;
    *request.mutable_list_ended_sagas() = SagaSelection(arguments);
    request.mutable_list_ended_sagas()->set_limit(limit);
    request.mutable_list_ended_sagas()->set_cursor(cursor);
    return request;
  };
  const auto take = [&](const admin::Response& response, int index) {
    if (arguments.Has(kJson)) return Print(view::EndedSagaJson(response.ended_sagas(index)).ToString());
    rows.push_back(RowOf(response.ended_sagas(index)));
  };
  const absl::StatusOr<int64_t> met = ForEachListed(arguments, Admin(*client), page, take);
  if (rows.size() > 1) PrintTable(std::move(rows));
  return EndList(arguments, met, "no ended saga matches");
}

// `done` is what the result's line starts with.
absl::Status ChangeChosen(const Arguments& arguments, admin::SagaChange::Action action,
                          std::string_view done) {
  if (!arguments.Has(kChosenKey) && !arguments.Has(kPhase))
    return UsageError("choose the sagas, with --key KEY or --phase PHASE");
  absl::StatusOr<view::JsonValue> event = view::JsonValue::Parse(arguments.Find(kEvent).value_or("{}"));
  if (!event.ok()) return event.status();
  const absl::StatusOr<Client> client = Connect(arguments);
  if (!client.ok()) return client.status();
  view::SagaChangeRequest request{.node = arguments.Find(kAnsweringNode).value_or(""),
                                  .keys = arguments.All(kChosenKey),
                                  .event = *std::move(event)};
  request.change.set_application(arguments.Get(kApplication));
  request.change.set_action(action);
  request.change.set_phase(arguments.Find(kPhase).value_or(""));
  request.change.set_method(arguments.Find(kMethod).value_or(""));
  request.change.set_reason(arguments.Find(kReason).value_or(""));
  request.change.set_request_id(arguments.Find(kRequestId).value_or(""));
  const absl::StatusOr<admin::Response> response = view::ChangeSagas(Admin(*client), std::move(request));
  if (!response.ok()) return ChangeError(response.status());
  if (arguments.Has(kJson)) {
    Print(view::SagaChangeJson(*response).ToString());
    return absl::OkStatus();
  }
  for (const admin::SkippedSaga& saga : response->skipped_sagas())
    Note(absl::StrCat("skipped ", wire::Quoted(saga.key()), ": ", saga.why()));
  Print(absl::StrCat(wire::Absl(done), " ", view::Counted(response->affected(), "saga")));
  return absl::OkStatus();
}

absl::Status Send(const Arguments& arguments) {
  return ChangeChosen(arguments, admin::SagaChange::SEND, "sent the event to");
}

absl::Status Compensate(const Arguments& arguments) {
  return ChangeChosen(arguments, admin::SagaChange::COMPENSATE, "compensating");
}

absl::Status Drop(const Arguments& arguments) {
  return ChangeChosen(arguments, admin::SagaChange::DROP, "dropped");
}

}  // namespace

Command Definition() {
  return {
      .name = "saga",
      .summary = "Find running and ended sagas; send them an event, compensate or drop them",
      .examples = {"waybill saga list Orders --phase CHARGING", "waybill saga ended Orders --key order-7"},
      .subcommands = {
          {.name = "list",
           .summary = "List running sagas, by key or phase",
           .examples = {"waybill saga list Orders --phase CHARGING --prefix order-"},
           .parameters = WithAdminFlags({Required(kApplication), kOnlyKey, kKeyPrefix, kPhase, kLimit}),
           .run = ListRunning},
          {.name = "ended",
           .summary = "List how and why sagas have ended",
           .examples = {"waybill saga ended Orders --ending compensated"},
           .parameters =
               WithAdminFlags({Required(kApplication), kOnlyKey, kKeyPrefix, kPhase, kEnding, kLimit}),
           .run = ListEnded},
          {.name = "send",
           .summary = "Send an event to each of the chosen sagas",
           .examples = {"waybill saga send Orders shop.Orders/Cancel --key order-7 --key order-8"},
           .parameters = WithAdminFlags(
               {Required(kApplication), Required(kMethod), kEvent, Repeated(kChosenKey), kPhase, kRequestId}),
           .run = Send},
          {.name = "compensate",
           .summary = "End the chosen sagas, and send their undos",
           .examples = {"waybill saga compensate Orders --phase CHARGING --reason 'the bank is down'"},
           .parameters =
               WithAdminFlags({Required(kApplication), Repeated(kChosenKey), kPhase, kReason, kRequestId}),
           .run = Compensate},
          {.name = "drop",
           .summary = "End the chosen sagas without compensating, for good",
           .examples = {"waybill saga drop Orders --key order-7 --reason 'settled by phone'"},
           .parameters =
               WithAdminFlags({Required(kApplication), Repeated(kChosenKey), kPhase, kReason, kRequestId}),
           .run = Drop},
      }};
}

}  // namespace waybill::cli::saga_command
