#include <utility>

#include "cli/client_flags.h"
#include "cli/commands/commands.h"
#include "cli/failure.h"
#include "cli/listing.h"

namespace waybill::cli::dead_command {
namespace {

constexpr Option<std::string> kApplication{"APP", ReadQueue,
                                           "Only this application's, or those on their way to APP@NODE"};
constexpr Option<MessageId> kOnlyId{"--id ID", ReadId, "Only this dead letter"};
constexpr Switch kAll{"--all", "The dead letters of every application"};

admin::Selection SelectionOf(const Arguments& arguments) {
  admin::Selection selection;
  selection.set_application(arguments.Find(kApplication).value_or(""));
  if (arguments.Has(kOnlyId)) *selection.mutable_id() = ToWire(arguments.Get(kOnlyId));
  return selection;
}

bool Narrowed(const Arguments& arguments) { return arguments.Has(kApplication) || arguments.Has(kOnlyId); }

absl::Status ListLetters(const Arguments& arguments) {
  const auto page = [&](uint32_t limit, const std::string& cursor) {
    admin::Request request;
    *request.mutable_list_dead() = SelectionOf(arguments);
    request.mutable_list_dead()->set_limit(limit);
    request.mutable_list_dead()->set_cursor(cursor);
    return request;
  };
  return List(arguments, {.page = page,
                          .columns = {Column::kId, Column::kApplication, Column::kReason, Column::kAttempts,
                                      Column::kMethod, Column::kError, Column::kPayload},
                          .none = "there are no dead letters"});
}

absl::Status ChangeLetters(const Arguments& arguments, admin::Request request, std::string_view verb) {
  if (arguments.Has(kAll) && Narrowed(arguments)) return UsageError("--all goes with neither APP nor --id");
  return ChangeMessages(arguments, std::move(request), verb, "dead letter");
}

absl::Status Retry(const Arguments& arguments) {
  admin::Request request;
  *request.mutable_retry_dead() = SelectionOf(arguments);
  return ChangeLetters(arguments, std::move(request), "retried");
}

absl::Status Drop(const Arguments& arguments) {
  if (!Narrowed(arguments) && !arguments.Has(kAll)) {
    return UsageError("dropping cannot be undone, so say what to drop: APP, --id ID or --all");
  }
  admin::Request request;
  *request.mutable_drop_dead() = SelectionOf(arguments);
  return ChangeLetters(arguments, std::move(request), "dropped");
}

}  // namespace

Command Definition() {
  return {
      .name = "dead",
      .summary = "List, retry or drop dead letters",
      .examples = {"waybill dead list", "waybill dead list --node hub", "waybill dead retry Mail"},
      .subcommands = {
          {.name = "list",
           .summary = "List dead letters with their reasons and payloads",
           .examples = {"waybill dead list Mail", "waybill dead list --id local.5f0e3c1a9b7d2e48.17 --json"},
           .parameters = WithAdminFlags({kApplication, kOnlyId, kLimit}),
           .run = ListLetters},
          {.name = "retry",
           .summary = "Put dead letters back into their queues; by default all",
           .examples = {"waybill dead retry Mail", "waybill dead retry --id local.5f0e3c1a9b7d2e48.17"},
           .parameters = WithAdminFlags({kApplication, kOnlyId, kAll}),
           .run = Retry},
          {.name = "drop",
           .summary = "Delete dead letters, for good",
           .examples = {"waybill dead drop --id local.5f0e3c1a9b7d2e48.17", "waybill dead drop --all"},
           .parameters = WithAdminFlags({kApplication, kOnlyId, kAll}),
           .run = Drop},
      }};
}

}  // namespace waybill::cli::dead_command
