#include "broker/core/admin/run_requests.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "broker/core/workflows/step_set.h"
#include "broker/storage/records/journal.h"
#include "broker/storage/records/run_keys.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/names.h"

namespace waybill::core {
namespace {

using records::Kind;
using wire::RunReport;

constexpr uint32_t kDefaultRunPage = 100;
constexpr uint32_t kMaxRunPage = 1000;
constexpr size_t kMaxReportedSteps = 100;
constexpr size_t kMaxJournalPageBytes = 2 * kMiB;

uint32_t PageSizeOf(const wire::RunSelection& selection) {
  return selection.limit() == 0 ? kDefaultRunPage : std::min(selection.limit(), kMaxRunPage);
}

bool WantsState(const wire::RunSelection& selection, int state) {
  return selection.states().empty() || std::ranges::count(selection.states(), state) > 0;
}

// The ranges of keys that may have selected runs, in the order of a list.
std::vector<std::string> RunPrefixes(const wire::RunSelection& selection) {
  std::vector<std::string> prefixes;
  const auto add = [&](Kind kind) {
    prefixes.push_back(selection.key().empty()
                           ? records::Prefix(kind, selection.application())
                           : records::RunPrefix(kind, selection.application(), selection.key()));
  };
  if (WantsState(selection, RunReport::RUNNING)) {
    add(Kind::kRun);
  } else if (WantsState(selection, RunReport::HELD)) {
    add(Kind::kHeldRun);
  }
  if (selection.states().empty() ||
      std::ranges::any_of(selection.states(), [](int state) { return state > RunReport::HELD; }))
    add(Kind::kEndedRun);
  return prefixes;
}

// Nothing if the record is damaged, or has only early signals.
std::optional<RunReport> ParseRun(records::Reader& reader, std::string_view key, std::string_view bytes) {
  RunReport report;
  if (records::KindOf(key) == Kind::kEndedRun) {
    storage::Retained ended;
    if (records::ParseValue(bytes, ended)) report = std::move(*ended.mutable_ended_run());
  } else {
    bool damaged = false;
    const bool is_index = records::KindOf(key) == Kind::kHeldRun;
    storage::WorkflowRun open;
    if (!records::ParseValue(is_index
                                 ? reader.GetBytes(records::WithKind(Kind::kRun, key), damaged).value_or("")
                                 : std::string(bytes),
                             open))
      return std::nullopt;
    report = std::move(*open.mutable_report());
    report.set_method(std::string(records::WorkflowOf(key)));
    report.set_waiting_inputs(static_cast<uint32_t>(open.waiting_size()));
    for (const uint32_t step : ListSteps(open.open_steps(), kMaxReportedSteps)) report.add_open_steps(step);
  }
  if (report.run() == 0) return std::nullopt;
  report.set_application(std::string(records::QueueOf(key)));
  report.set_key(records::UserKeyOf(key));
  return report;
}

bool IsSelectedRun(const wire::RunSelection& selection, const RunReport& run) {
  return WantsState(selection, run.state()) && run.key().starts_with(selection.key_prefix()) &&
         IsNamedWorkflow(run.method(), selection.method()) &&
         (selection.run() == 0 || selection.run() == run.run());
}

// Adds the selected runs of one page, up to `limit` in all. Returns where to go on.
std::optional<std::string> ScanRuns(records::Reader& reader, const wire::RunSelection& selection,
                                    const std::string& prefix, const std::string& begin, uint32_t limit,
                                    admin::Response& response) {
  std::optional<std::string> full_at;
  std::optional<std::string> next = reader.Scan(
      {.begin = begin, .end = records::PrefixEnd(prefix)}, [&](std::string_view key, std::string_view bytes) {
        if (!full_at && std::cmp_equal(response.runs_size(), limit)) full_at = key;
        if (full_at) return SIZE_MAX / 2;
        if (std::optional<RunReport> run = ParseRun(reader, key, bytes);
            run && IsSelectedRun(selection, *run))
          *response.add_runs() = *std::move(run);
        return bytes.size();
      });
  return full_at ? full_at : next;
}

admin::Response ReadRunList(records::Reader& reader, const wire::RunSelection& selection,
                            const std::vector<std::string>& prefixes) {
  admin::Response response;
  for (const std::string& prefix : prefixes) {
    const std::string& begin = selection.cursor().starts_with(prefix) ? selection.cursor() : prefix;
    if (std::optional<std::string> next =
            ScanRuns(reader, selection, prefix, begin, PageSizeOf(selection), response)) {
      response.set_cursor(*std::move(next));
      break;
    }
  }
  return response;
}

// The response gets the first selected run.
absl::Status FindRun(records::Reader& reader, const wire::RunSelection& selection,
                     admin::Response& response) {
  for (const std::string& prefix : RunPrefixes(selection)) {
    const uint32_t limit = records::KindOf(prefix) == Kind::kEndedRun ? 1 : 2;
    for (std::optional<std::string> next = prefix; next && response.runs().empty();)
      next = ScanRuns(reader, selection, prefix, *next, limit, response);
  }
  if (response.runs_size() == 1) return absl::OkStatus();
  if (response.runs().empty()) {
    return absl::NotFoundError(absl::StrCat("application \"", selection.application(),
                                            "\" has no such run with the key ", wire::Quoted(selection.key()),
                                            "; an ended one is kept for keep_ended_runs"));
  }
  return absl::InvalidArgumentError(absl::StrCat("runs of ", response.runs(0).method(), " and ",
                                                 response.runs(1).method(),
                                                 " have this key; name the method"));
}

std::optional<wire::JournalEntry> ReadEntry(records::Reader& reader, uint64_t run, uint32_t number) {
  const auto stored = reader.Get<wire::JournalEntry>(records::JournalKey(run, number));
  const wire::JournalEntry* entry = reader.Peek(stored);
  return entry == nullptr ? std::nullopt : std::optional(*entry);
}

void DescribeStep(records::Reader& reader, uint64_t run, wire::JournalEntry& entry) {
  const std::optional<wire::JournalEntry> command = ReadEntry(reader, run, entry.step());
  if (!command) return;
  entry.set_name(command->name());
  entry.set_address(command->address());
  entry.set_method(command->method());
  if (entry.kind() == wire::JournalEntry::RESULT && entry.payload_type().empty())
    entry.set_payload_type(command->result_type());
}

absl::StatusOr<admin::Response> ReadRun(records::Reader& reader, const wire::RunSelection& selection) {
  admin::Response response;
  if (absl::Status found = FindRun(reader, selection, response); !found.ok()) return found;
  RunReport& run = *response.mutable_runs(0);
  if (run.state() == RunReport::COMPLETED) {
    if (std::optional<wire::JournalEntry> end = ReadEntry(reader, run.run(), run.entries() - 1))
      run.set_reply(std::move(*end->mutable_payload()));
  }
  if (selection.without_journal()) return response;
  const uint32_t first = std::min(selection.first_entry(), run.entries());
  records::JournalPage page =
      records::ReadJournal(reader, {run.run(), first, std::min(first + PageSizeOf(selection), run.entries())},
                           kMaxJournalPageBytes);
  if (page.has_gap && page.entries.empty())
    return absl::DataLossError(absl::StrCat("the broker's store has lost entry ", first, " of the journal"));
  for (wire::JournalEntry& entry : page.entries) {
    if (entry.kind() == wire::JournalEntry::RESULT || entry.kind() == wire::JournalEntry::CANCEL_STEP)
      DescribeStep(reader, run.run(), entry);
  }
  *response.mutable_journal() = std::move(page.entries);
  return response;
}

}  // namespace

bool IsNamedWorkflow(std::string_view workflow, std::string_view name) {
  return name.empty() || name == workflow || name == workflow.substr(workflow.find('/') + 1);
}

absl::Status RunRequests::Check(const wire::RunSelection& selection) {
  if (selection.application().empty())
    return absl::InvalidArgumentError("name the application whose runs to show");
  if (selection.key().size() > wire::kMaxKeyBytes) return absl::InvalidArgumentError("the key is too long");
  return applications_.Get(selection.application()).status();
}

absl::Status RunRequests::List(const wire::RunSelection& selection, const AdminResponder& responder) {
  if (absl::Status valid = Check(selection); !valid.ok()) return valid;
  std::vector<std::string> prefixes = RunPrefixes(selection);
  if (const std::string& cursor = selection.cursor(); !cursor.empty()) {
    prefixes.erase(prefixes.begin(), std::ranges::find_if(prefixes, [&](const std::string& prefix) {
                     return cursor.starts_with(prefix);
                   }));
    if (prefixes.empty()) return absl::InvalidArgumentError("the cursor belongs to another request");
  }
  effects_.ReadThen(
      lifetime(),
      [selection, prefixes](records::Reader& reader) { return ReadRunList(reader, selection, prefixes); },
      [responder](admin::Response& response) { responder.Answer(std::move(response)); });
  return absl::OkStatus();
}

absl::Status RunRequests::Show(const wire::RunSelection& selection, const CallerFilter& callers,
                               const wire::Requester& requester, const AdminResponder& responder) {
  if (absl::Status valid = Check(selection); !valid.ok()) return valid;
  if (selection.key().empty()) return absl::InvalidArgumentError("name the key of the run to show");
  if (!callers.Include(selection.application())) {
    wire::Message call;
    call.set_source(requester.application());
    call.mutable_id()->set_node(requester.node());
    if (absl::Status allowed = applications_.Find(selection.application())->CheckCaller(call); !allowed.ok())
      return allowed;
  }
  effects_.ReadThen(
      lifetime(), [selection](records::Reader& reader) { return ReadRun(reader, selection); },
      [responder, callers](absl::StatusOr<admin::Response>& response) {
        if (!response.ok()) return responder.Fail(response.status());
        RunReport& run = *response->mutable_runs(0);
        if (!callers.Include(run.caller().substr(0, run.caller().find('@')))) {
          run.clear_reply();
          if (run.has_error()) {
            run.mutable_error()->clear_message();
            run.mutable_error()->clear_details();
          }
        }
        responder.Answer(*std::move(response));
      });
  return absl::OkStatus();
}

}  // namespace waybill::core
