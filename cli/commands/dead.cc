#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "cli/client_flags.h"
#include "cli/commands/commands.h"
#include "cli/failure.h"
#include "cli/input.h"
#include "cli/listing.h"
#include "cli/output.h"
#include "rpc/wire/admin_requests.h"
#include "rpc/wire/names.h"
#include "view/dead_letters.h"
#include "view/json.h"
#include "view/report.h"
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
      wire::Quoted(text) +
      " is not exhausted, failed, skipped, undecodable, expired, unroutable, unseen or no_run");
}

constexpr Option<std::string> kApplication{"APP", ReadQueue,
                                           "Only this application's, or those on their way to APP@NODE"};
constexpr Option<MessageId> kOnlyId{"--id ID", ReadId, "Only this dead letter; may be repeated"};
constexpr Option<Report::Reason> kReason{"--reason REASON", ReadReason,
                                         "Only those with this reason, such as expired or unseen"};
constexpr Option<std::string> kError{"--error TEXT", ReadUtf8, "Only those whose last error has this text"};
constexpr Option<std::string> kMethod{"--method METHOD", ReadUtf8,
                                      "Only calls of this pkg.Service/Method, pkg.Service or Method"};
constexpr Option<absl::Time> kSince{"--since WHEN", ReadPastTime,
                                    "Only those that have failed since a time, or a duration ago"};
constexpr Option<absl::Time> kUntil{"--until WHEN", ReadPastTime,
                                    "Only those that failed until a time, or a duration ago"};
constexpr Option<std::string> kGroup{"--group GROUP", ReadUtf8, "Only this group of `dead summary`"};
constexpr Switch kAll{"--all", "The dead letters of every application"};

constexpr Option<MessageId> kEditedId{"--id ID", ReadId, "The dead letter"};
constexpr Option<std::string> kPatch{"JSON", ReadText,
                                     "A merge patch of its payload; - reads standard input"};
constexpr Option<std::string> kEditedApplication{"--app APP", ReadQueue,
                                                 "Whose copy, if it is a dead letter of several"};
constexpr Switch kReplace{"--replace", "Take JSON, or for a raw message any text, as the whole payload"};

// Its own parameters, after the filters.
std::vector<Parameter> WithFilters(const std::vector<Parameter>& own) {
  std::vector<Parameter> all{kApplication, Repeated(kOnlyId), kError, kMethod, kReason, kSince, kUntil,
                             kGroup};
  all.insert(all.end(), own.begin(), own.end());
  return WithAdminFlags(std::move(all));
}

admin::Selection SelectionIn(const Arguments& arguments) {
  admin::Selection selection;
  selection.set_application(arguments.Find(kApplication).value_or(""));
  // A broker of release 0.1 knows only `id`.
  for (const MessageId& id : arguments.All(kOnlyId))
    *(selection.has_id() ? selection.add_ids() : selection.mutable_id()) = ToWire(id);
  selection.set_reason(arguments.Find(kReason).value_or(Report::NO_REASON));
  selection.set_error(arguments.Find(kError).value_or(""));
  selection.set_method(arguments.Find(kMethod).value_or(""));
  selection.set_since_ms(UnixMillisOf(arguments.Find(kSince)));
  selection.set_until_ms(UnixMillisOf(arguments.Find(kUntil)));
  selection.set_group(arguments.Find(kGroup).value_or(""));
  return selection;
}

bool NamesQueueOrId(const Arguments& arguments) {
  return arguments.Has(kApplication) || arguments.Has(kOnlyId);
}

std::string_view NoneText(const Arguments& arguments) {
  return wire::HasDeadLetterFilter(SelectionIn(arguments)) ? "no dead letter matches"
                                                           : "there are no dead letters";
}

absl::Status Summarize(const Arguments& arguments) {
  const absl::StatusOr<Client> client = Connect(arguments);
  if (!client.ok()) return client.status();
  admin::Request request;
  *request.mutable_summarize_dead() = SelectionIn(arguments);
  request.set_allow_partial(true);
  const absl::StatusOr<admin::Response> summary =
      Admin(*client).AskAll(Addressed(arguments, std::move(request)));
  if (!summary.ok()) return summary.status();
  std::vector<Row> rows{{"COUNT", "GROUP", "APPLICATION", "METHOD", "REASON", "LAST", "ERROR"}};
  for (const admin::DeadLetterGroup& group : summary->groups()) {
    if (arguments.Has(kJson)) Print(view::GroupJson(group).ToString());
    rows.push_back({std::to_string(group.count()), group.id(), group.application(), group.method(),
                    std::string(ReasonName(group.reason())), view::TimeText(group.last_at_ms()),
                    group.error()});
  }
  if (!arguments.Has(kJson)) rows.size() == 1 ? Note(NoneText(arguments)) : PrintTable(std::move(rows));
  return CheckComplete(*summary);
}

absl::Status Edit(const Arguments& arguments) {
  const absl::StatusOr<std::string> text =
      arguments.Get(kPatch) == "-" ? ReadAllInput() : arguments.Get(kPatch);
  if (!text.ok()) return text.status();
  const absl::StatusOr<Client> client = Connect(arguments);
  if (!client.ok()) return client.status();
  const Admin admin(*client);
  const absl::StatusOr<Report> letter =
      admin.GetDeadLetter(arguments.Get(kEditedId), arguments.Find(kEditedApplication).value_or(""),
                          arguments.Find(kAnsweringNode).value_or(""));
  if (absl::IsInvalidArgument(letter.status())) return WithAdvice(letter.status(), "add --app APP");
  if (!letter.ok()) return letter.status();
  view::PayloadDecoder decoder(admin);
  const absl::StatusOr<admin::Response> response =
      view::EditDeadLetter(admin, decoder, *letter, *text,
                           arguments.Has(kReplace) ? view::EditMode::kReplace : view::EditMode::kPatch);
  if (!response.ok()) return ChangeError(response.status());
  const Report& edited = response->messages().empty() ? *letter : response->messages(0);
  const bool changed = response->affected() > 0;
  view::JsonObject json = view::ReportJson(edited);
  decoder.Masked(edited).AddTo(json, "payload");
  Print(arguments.Has(kJson) ? json.Flag("changed", changed).ToString() : decoder.Masked(edited).ToText());
  if (!changed && !arguments.Has(kJson)) Note("the dead letter had this payload already");
  return absl::OkStatus();
}

absl::Status ListLetters(const Arguments& arguments) {
  const auto page = [&](uint32_t limit, const std::string& cursor) {
    admin::Request request;
    *request.mutable_list_dead() = SelectionIn(arguments);
    request.mutable_list_dead()->set_limit(limit);
    request.mutable_list_dead()->set_cursor(cursor);
    return request;
  };
  return List(arguments, {.page = page,
                          .columns = {Column::kId, Column::kApplication, Column::kReason, Column::kAttempts,
                                      Column::kMethod, Column::kError, Column::kPayload},
                          .none = NoneText(arguments)});
}

absl::Status CheckSelection(const Arguments& arguments) {
  if (arguments.Has(kAll) && NamesQueueOrId(arguments))
    return UsageError("--all goes with neither APP nor --id");
  return absl::OkStatus();
}

// Counts the unseen failures that a retry has left out. The retry has succeeded, so an error is only noted.
uint64_t CountUnseenLeft(const Arguments& arguments) {
  if (arguments.Has(kOnlyId) || arguments.Has(kReason) || arguments.Has(kGroup)) return 0;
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
  *request.mutable_retry_dead() = SelectionIn(arguments);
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
  if (!NamesQueueOrId(arguments) && !arguments.Has(kAll) && !arguments.Has(kGroup)) {
    return UsageError("dropping cannot be undone, so say what to drop: APP, --id ID, --group GROUP or --all");
  }
  if (absl::Status valid = CheckSelection(arguments); !valid.ok()) return valid;
  admin::Request request;
  *request.mutable_drop_dead() = SelectionIn(arguments);
  return ChangeMessages(arguments, std::move(request), "dropped", "dead letter");
}

}  // namespace

Command Definition() {
  return {
      .name = "dead",
      .summary = "Group, list, edit, retry or drop dead letters",
      .examples = {"waybill dead summary", "waybill dead list --node hub", "waybill dead retry Mail"},
      .subcommands = {
          {.name = "summary",
           .summary = "Count dead letters by method, reason and error",
           .examples = {"waybill dead summary", "waybill dead summary Mail --since 1h"},
           .parameters = WithFilters({}),
           .run = Summarize},
          {.name = "list",
           .summary = "List dead letters with their reasons and payloads",
           .examples = {"waybill dead list Mail", "waybill dead list --id local.5f0e3c1a9b7d2e48.17 --json"},
           .parameters = WithFilters({kLimit}),
           .run = ListLetters},
          {.name = "edit",
           .summary = "Change a dead letter's payload; it keeps its id, its caller and its masked fields",
           .examples = {R"(waybill dead edit --id local.5f0e3c1a9b7d2e48.17 '{"phone": "+15550100"}')"},
           .parameters =
               WithAdminFlags({Required(kEditedId), Required(kPatch), kEditedApplication, kReplace}),
           .run = Edit},
          {.name = "retry",
           .summary = "Put dead letters back into their queues; by default all but the unseen ones",
           .examples = {"waybill dead retry Mail --error 'network is down'",
                        "waybill dead retry --id local.5f0e3c1a9b7d2e48.17"},
           .parameters = WithFilters({kAll}),
           .run = Retry},
          {.name = "drop",
           .summary = "Delete dead letters, for good",
           .examples = {"waybill dead drop --id local.5f0e3c1a9b7d2e48.17", "waybill dead drop --all"},
           .parameters = WithFilters({kAll}),
           .run = Drop},
      }};
}

}  // namespace waybill::cli::dead_command
