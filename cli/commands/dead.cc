#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "cli/client_flags.h"
#include "cli/commands/commands.h"
#include "cli/failure.h"
#include "cli/listing.h"
#include "cli/output.h"
#include "rpc/wire/names.h"
#include "view/json.h"
#include "view/text.h"

namespace waybill::cli::dead_command {
namespace {

using Report = admin::MessageReport;

absl::StatusOr<Report::Reason> ReadReason(std::string_view text) {
  const std::string word = absl::AsciiStrToUpper(wire::Absl(text));
  if (word == "FAILED") return Report::FAILED_FINALLY;
  if (Report::Reason reason{}; Report::Reason_Parse(word, &reason) && reason != Report::NO_REASON)
    return reason;
  return absl::InvalidArgumentError(
      wire::Quoted(text) + " is not exhausted, failed, skipped, undecodable, expired, unroutable or unseen");
}

constexpr Option<std::string> kApplication{"APP", ReadQueue,
                                           "Only this application's, or those on their way to APP@NODE"};
constexpr Option<MessageId> kOnlyId{"--id ID", ReadId, "Only this dead letter"};
constexpr Option<Report::Reason> kReason{"--reason REASON", ReadReason,
                                         "Only those with this reason, such as expired or unseen"};
constexpr Switch kAll{"--all", "The dead letters of every application"};

admin::Selection SelectionOf(const Arguments& arguments) {
  admin::Selection selection;
  selection.set_application(arguments.Find(kApplication).value_or(""));
  if (arguments.Has(kOnlyId)) *selection.mutable_id() = ToWire(arguments.Get(kOnlyId));
  selection.set_reason(arguments.Find(kReason).value_or(Report::NO_REASON));
  return selection;
}

bool NamesQueueOrId(const Arguments& arguments) {
  return arguments.Has(kApplication) || arguments.Has(kOnlyId);
}

// A broker of release 0.1 ignores the reason, and would act on every dead letter. It has no unseen ones, so
// it is recognised by answering a request for those with another.
absl::Status CheckBrokerSelectsByReason(const Arguments& arguments) {
  if (!arguments.Has(kReason)) return absl::OkStatus();
  const absl::StatusOr<Client> client = Connect(arguments);
  if (!client.ok()) return client.status();
  admin::Request request;
  request.mutable_list_dead()->set_application(arguments.Find(kApplication).value_or(""));
  request.mutable_list_dead()->set_reason(Report::UNSEEN);
  request.mutable_list_dead()->set_limit(1);
  const absl::StatusOr<admin::Response> response = Admin(*client).AskAll(Addressed(arguments, request));
  if (!response.ok() || response->messages().empty() || response->messages(0).reason() == Report::UNSEEN)
    return response.status();
  return absl::UnimplementedError("the broker is too old for --reason; upgrade it, or use --id");
}

absl::Status ListLetters(const Arguments& arguments) {
  if (absl::Status supported = CheckBrokerSelectsByReason(arguments); !supported.ok()) return supported;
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

absl::Status CheckSelection(const Arguments& arguments) {
  if (arguments.Has(kAll) && NamesQueueOrId(arguments))
    return UsageError("--all goes with neither APP nor --id");
  return CheckBrokerSelectsByReason(arguments);
}

// Counts the unseen failures that a retry has left out. The retry has succeeded, so an error is only noted.
uint64_t CountUnseenLeft(const Arguments& arguments) {
  if (arguments.Has(kOnlyId) || arguments.Has(kReason)) return 0;
  const absl::StatusOr<admin::NodeStatus> node = FetchStatus(arguments);
  if (!node.ok()) {
    Note(absl::StrCat("cannot tell whether unseen failures are left: ", node.status().message()));
    return 0;
  }
  const auto is_selected = [&](const std::string& queue) {
    return arguments.Find(kApplication).value_or(queue) == queue;
  };
  uint64_t unseen = 0;
  for (const admin::ApplicationStatus& application : node->applications()) {
    if (is_selected(application.settings().name())) unseen += application.unseen();
  }
  for (const admin::TransitStatus& transit : node->transits()) {
    if (is_selected(transit.name())) unseen += transit.unseen();
  }
  return unseen;
}

absl::Status Retry(const Arguments& arguments) {
  if (absl::Status valid = CheckSelection(arguments); !valid.ok()) return valid;
  admin::Request request;
  *request.mutable_retry_dead() = SelectionOf(arguments);
  const absl::StatusOr<admin::Response> response = Change(arguments, std::move(request));
  if (!response.ok()) return response.status();
  const uint64_t left = CountUnseenLeft(arguments);
  view::JsonObject json = view::JsonObject().Number("retried", response->affected());
  if (left > 0) json.Number("unseen_left", left);
  Print(arguments.Has(kJson) ? json.ToString()
                             : "retried " + view::Counted(response->affected(), "dead letter"));
  if (left > 0)
    Note("left " + view::Counted(left, "unseen failure") + "; to run those calls again, add --reason unseen");
  return absl::OkStatus();
}

absl::Status Drop(const Arguments& arguments) {
  if (!NamesQueueOrId(arguments) && !arguments.Has(kAll)) {
    return UsageError("dropping cannot be undone, so say what to drop: APP, --id ID or --all");
  }
  if (absl::Status valid = CheckSelection(arguments); !valid.ok()) return valid;
  admin::Request request;
  *request.mutable_drop_dead() = SelectionOf(arguments);
  return ChangeMessages(arguments, std::move(request), "dropped", "dead letter");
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
           .parameters = WithAdminFlags({kApplication, kOnlyId, kReason, kLimit}),
           .run = ListLetters},
          {.name = "retry",
           .summary = "Put dead letters back into their queues; by default all but the unseen ones",
           .examples = {"waybill dead retry Mail", "waybill dead retry --id local.5f0e3c1a9b7d2e48.17"},
           .parameters = WithAdminFlags({kApplication, kOnlyId, kReason, kAll}),
           .run = Retry},
          {.name = "drop",
           .summary = "Delete dead letters, for good",
           .examples = {"waybill dead drop --id local.5f0e3c1a9b7d2e48.17", "waybill dead drop --all"},
           .parameters = WithAdminFlags({kApplication, kOnlyId, kReason, kAll}),
           .run = Drop},
      }};
}

}  // namespace waybill::cli::dead_command
