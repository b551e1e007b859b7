#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "cli/client_flags.h"
#include "cli/commands/commands.h"
#include "cli/failure.h"
#include "cli/listing.h"
#include "cli/output.h"
#include "cli/run_output.h"
#include "cli/states.h"
#include "rpc/wire/names.h"
#include "view/journal.h"
#include "view/run_changes.h"
#include "view/runs.h"
#include "view/text.h"

namespace waybill::cli::workflow_command {
namespace {

constexpr Option<std::string> kApplication{"APP", ReadApplication, "The application that has the workflows"};
constexpr Option<std::string> kRunKey{"KEY", ReadNonEmpty, "The run's key"};
constexpr Option<std::string> kKeyFlag{"--key KEY", ReadNonEmpty, "A run's key; may be repeated"};
constexpr Option<std::string> kWorkflow{"--method METHOD", ReadUtf8,
                                        "Only this workflow: pkg.Service/Method, or Method"};
constexpr Option<view::RunStates> kStates{
    "--state STATES", view::ParseRunStates,
    "With commas between: open, running, held, completed, failed, cancelled, terminated or restarted"};
constexpr Option<uint64_t> kRunId{"--run ID", view::ParseRunId, "This run of the key (default: the latest)"};
constexpr Switch kAll{"--all", "Every open run"};
constexpr Option<std::string> kSignal{"SIGNAL", ReadUtf8, "pkg.Service/Method, or Method"};
constexpr Option<std::string> kPayload{"JSON", ReadNonEmpty,
                                       "The signal; its key field is set to each run's key"};
constexpr Option<std::string> kReason{"--reason TEXT", ReadUtf8, "Why, for each run's error"};
constexpr Option<std::string> kRequestId{
    "--request-id ID", ReadUtf8,
    "Skip a repeat with this id for a day; without one, any repeat for a minute"};
constexpr Switch kWithSensitive{"--with-sensitive", "Keep sensitive fields, and payloads of unknown types"};

// Empty for a partitioned application, whose runs the broker finds.
std::string NodeOf(const Arguments& arguments, const Client& client) {
  if (arguments.Has(kAnsweringNode)) return arguments.Get(kAnsweringNode);
  return Admin(client).ListPartitions(arguments.Get(kApplication)).ok() ? "" : client.node();
}

wire::RunSelection SelectedRuns(const Arguments& arguments) {
  wire::RunSelection selection;
  selection.set_application(arguments.Get(kApplication));
  selection.set_key(arguments.Find(kRunKey).value_or(""));
  selection.set_method(arguments.Find(kWorkflow).value_or(""));
  selection.set_key_prefix(arguments.Find(kKeyPrefix).value_or(""));
  selection.set_run(arguments.Find(kRunId).value_or(0));
  for (const wire::RunReport::State state : arguments.Find(kStates).value_or(view::RunStates()))
    selection.add_states(state);
  return selection;
}

// Calls `take` for up to --limit of the selected runs.
absl::Status ForEachRun(const Arguments& arguments, const Admin& admin,
                        absl::FunctionRef<void(const wire::RunReport&)> take,
                        absl::FunctionRef<void()> finish) {
  const auto page = [&](uint32_t limit, const std::string& cursor) {
    admin::Request request;
    *request.mutable_list_runs() = SelectedRuns(arguments);
    request.mutable_list_runs()->set_limit(limit);
    request.mutable_list_runs()->set_cursor(cursor);
    return request;
  };
  const absl::StatusOr<int64_t> found =
      ForEachListed(arguments, admin, page,
                    [&](const admin::Response& response, int index) { take(response.runs(index)); });
  finish();
  return EndList(arguments, found, "no run matches");
}

absl::Status ListRuns(const Arguments& arguments) {
  const absl::StatusOr<Client> client = Connect(arguments);
  if (!client.ok()) return client.status();
  std::vector<Row> rows{RunHeadings()};
  const std::string node = NodeOf(arguments, *client);
  const auto take = [&](const wire::RunReport& run) {
    if (arguments.Has(kJson)) return Print(view::RunJson(run, node).ToString());
    rows.push_back(RunRow(run));
  };
  return ForEachRun(arguments, Admin(*client), take, [&] {
    if (rows.size() > 1) PrintTable(std::move(rows));
  });
}

absl::Status Show(const Arguments& arguments) {
  const absl::StatusOr<Client> client = Connect(arguments);
  if (!client.ok()) return client.status();
  const Admin admin(*client);
  const std::string node = NodeOf(arguments, *client);
  const absl::StatusOr<wire::ExportedRun> journal = admin.GetJournal(SelectedRuns(arguments), node);
  if (absl::IsNotFound(journal.status()))
    return WithAdvice(journal.status(),
                      "`waybill find --key KEY` shows a start that waits; --node asks another node");
  if (journal.ok()) PrintRun(admin, *journal, node, arguments.Has(kJson));
  return journal.status();
}

class JournalExporter {
 public:
  JournalExporter(const Arguments& arguments, const Client& client)
      : admin_(client),
        payloads_(admin_),
        node_(NodeOf(arguments, client)),
        redacts_(!arguments.Has(kWithSensitive)) {}

  absl::Status Export(const wire::RunSelection& selection) {
    absl::StatusOr<wire::ExportedRun> journal = admin_.GetJournal(selection, node_);
    if (!journal.ok()) return journal.status();
    if (redacts_) left_out_ += view::RedactJournal(payloads_, node_, *journal);
    const absl::StatusOr<std::string> line = view::ExportLine(*journal);
    if (line.ok()) Print(*line);
    return line.status();
  }

  // A run that has lapsed since it was listed is no error.
  absl::Status ExportListed(const wire::RunReport& run) {
    wire::RunSelection selection;
    selection.set_application(run.application());
    selection.set_method(run.method());
    selection.set_key(run.key());
    selection.set_run(run.run());
    const absl::Status exported = Export(selection);
    return absl::IsNotFound(exported) ? absl::OkStatus() : exported;
  }

  void NoteLeftOut() const {
    if (left_out_ == 0) return;
    Note(absl::StrCat("left out ", view::Counted(left_out_, "payload"),
                      " of an unknown type, so a replay may take another path; --with-sensitive keeps them"));
  }

 private:
  const Admin admin_;
  view::PayloadDecoder payloads_;
  const std::string node_;
  const bool redacts_;
  size_t left_out_ = 0;
};

absl::Status Export(const Arguments& arguments) {
  if (arguments.Has(kRunId) && !arguments.Has(kRunKey)) return UsageError("--run needs a KEY");
  const absl::StatusOr<Client> client = Connect(arguments);
  if (!client.ok()) return client.status();
  JournalExporter exporter(arguments, *client);
  absl::Status status;
  if (arguments.Has(kRunKey)) {
    status = exporter.Export(SelectedRuns(arguments));
  } else {
    const auto take = [&](const wire::RunReport& run) {
      if (status.ok()) status = exporter.ExportListed(run);
    };
    const absl::Status listed = ForEachRun(arguments, Admin(*client), take, [] {});
    status.Update(listed);
  }
  exporter.NoteLeftOut();
  return status;
}

absl::StatusOr<view::RunChangeRequest> ReadChange(const Arguments& arguments,
                                                  wire::RunChange::Action action) {
  absl::StatusOr<view::JsonValue> payload = view::JsonValue::Parse(arguments.Find(kPayload).value_or("{}"));
  if (!payload.ok()) return payload.status();
  view::RunChangeRequest request{.method = arguments.Find(kWorkflow).value_or(""),
                                 .keys = arguments.All(kRunKey),
                                 .run = arguments.Find(kRunId).value_or(0),
                                 .key_prefix = arguments.Find(kKeyPrefix).value_or(""),
                                 .states = arguments.Find(kStates).value_or(view::RunStates()),
                                 .all = arguments.Has(kAll),
                                 .payload = *std::move(payload)};
  for (std::string& key : arguments.All(kKeyFlag)) request.keys.push_back(std::move(key));
  request.change.set_application(arguments.Get(kApplication));
  request.change.set_action(action);
  request.change.set_signal(arguments.Find(kSignal).value_or(""));
  request.change.set_reason(arguments.Find(kReason).value_or(""));
  request.change.set_request_id(arguments.Find(kRequestId).value_or(""));
  if (const absl::Status valid = view::CheckRunChoice(request); !valid.ok())
    return UsageError(std::string(valid.message()));
  return request;
}

// `done` is what the result's line starts with.
absl::Status ChangeChosen(const Arguments& arguments, wire::RunChange::Action action, std::string_view done) {
  absl::StatusOr<view::RunChangeRequest> request = ReadChange(arguments, action);
  if (!request.ok()) return request.status();
  const absl::StatusOr<Client> client = Connect(arguments);
  if (!client.ok()) return client.status();
  request->node = NodeOf(arguments, *client);
  const absl::StatusOr<view::RunChangeResult> result = view::ChangeRuns(Admin(*client), *request);
  if (!result.ok()) return ChangeError(result.status());
  if (arguments.Has(kJson)) {
    Print(result->Json().ToString());
    return absl::OkStatus();
  }
  for (const wire::SkippedRun& run : result->skipped)
    Note(absl::StrCat("skipped ", wire::Quoted(run.key()), ": ", run.why()));
  if (const uint64_t more = result->skipped_count - result->skipped.size(); more > 0)
    Note(absl::StrCat("skipped ", more, " more"));
  Print(absl::StrCat(wire::Absl(done), " ", view::Counted(result->affected, "run")));
  return absl::OkStatus();
}

absl::Status Signal(const Arguments& arguments) {
  return ChangeChosen(arguments, wire::RunChange::SIGNAL, "signalled");
}

absl::Status Cancel(const Arguments& arguments) {
  return ChangeChosen(arguments, wire::RunChange::CANCEL, "cancelling");
}

absl::Status Resume(const Arguments& arguments) {
  return ChangeChosen(arguments, wire::RunChange::RESUME, "resumed");
}

absl::Status Terminate(const Arguments& arguments) {
  return ChangeChosen(arguments, wire::RunChange::TERMINATE, "terminated");
}

// APP, the command's own parameters, and those that choose the runs.
std::vector<Parameter> WithChoiceFlags(std::vector<Parameter> own) {
  own.insert(own.begin(), Required(kApplication));
  own.insert(own.end(), {Repeated(kKeyFlag), kKeyPrefix, kStates, kAll, kWorkflow, kRunId});
  return WithAdminFlags(std::move(own));
}

}  // namespace

Command Definition() {
  return {
      .name = "workflow",
      .summary = "List and show the runs of workflows; signal, cancel, resume, terminate or export them",
      .examples = {"waybill workflow list Shipping --state held", "waybill workflow show Shipping order-7"},
      .subcommands = {
          {.name = "list",
           .summary = "List open runs, and then ended ones",
           .examples = {"waybill workflow list Shipping --state held,failed --prefix order-"},
           .parameters =
               WithAdminFlags({Required(kApplication), kRunKey, kKeyPrefix, kStates, kWorkflow, kLimit}),
           .run = ListRuns},
          {.name = "show",
           .summary = "Show a run's steps, what it waits for, and why",
           .examples = {"waybill workflow show Shipping order-7"},
           .parameters = WithAdminFlags({Required(kApplication), Required(kRunKey), kWorkflow, kRunId}),
           .run = Show},
          {.name = "signal",
           .summary = "Send a signal to each of the chosen runs",
           .examples = {R"(waybill workflow signal Shipping Approve '{"approved": true}' --key order-7)"},
           .parameters = WithChoiceFlags({Required(kSignal), kPayload, kRequestId}),
           .run = Signal},
          {.name = "cancel",
           .summary = "Tell the chosen runs to cancel, so that they clean up and end",
           .examples = {"waybill workflow cancel Shipping order-7 order-8 --reason 'the sale is off'"},
           .parameters = WithChoiceFlags({Repeated(kRunKey), kReason}),
           .run = Cancel},
          {.name = "resume",
           .summary = "Let the chosen runs try again, if they are held",
           .examples = {"waybill workflow resume Shipping --all"},
           .parameters = WithChoiceFlags({Repeated(kRunKey)}),
           .run = Resume},
          {.name = "terminate",
           .summary = "End the chosen runs without their code and undos, for good",
           .examples = {"waybill workflow terminate Shipping order-7 --reason 'settled by phone'"},
           .parameters = WithChoiceFlags({Repeated(kRunKey), kReason}),
           .run = Terminate},
          {.name = "export",
           .summary = "Print journals, one run a line, to replay them in a test",
           .examples = {"waybill workflow export Shipping --state open --limit unlimited > journals.jsonl"},
           .parameters = WithAdminFlags({Required(kApplication), kRunKey, kKeyPrefix, kStates, kWorkflow,
                                         kRunId, kLimit, kWithSensitive}),
           .run = Export},
      }};
}

}  // namespace waybill::cli::workflow_command
