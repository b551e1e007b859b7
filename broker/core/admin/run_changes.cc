#include "broker/core/admin/run_changes.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/admin/admin_messages.h"
#include "broker/core/admin/run_requests.h"
#include "broker/core/common/digest.h"
#include "broker/core/workflows/run_inputs.h"
#include "broker/storage/records/run_keys.h"
#include "rpc/wire/admin_requests.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/names.h"
#include "rpc/wire/workflows.h"

namespace waybill::core {
namespace {

using wire::RunChange;

constexpr size_t kMaxRunReasonBytes = 1024;

absl::Status CheckRunChange(const RunChange& change, uint64_t max_message_bytes) {
  if (change.action() == RunChange::NO_ACTION || !RunChange::Action_IsValid(change.action()))
    return absl::InvalidArgumentError("say what to do with the runs: cancel, resume, signal or terminate");
  if (change.runs().empty() || change.runs_size() > wire::kMaxSelected)
    return absl::InvalidArgumentError(absl::StrCat("choose 1 to ", wire::kMaxSelected, " runs"));
  if (change.reason().size() > kMaxRunReasonBytes)
    return absl::InvalidArgumentError(absl::StrCat("a reason has at most ", kMaxRunReasonBytes, " bytes"));
  if ((change.action() == RunChange::SIGNAL) == change.signal().empty())
    return absl::InvalidArgumentError("a signal's method goes with the action SIGNAL, and only with that");
  for (const RunChange::Run& run : change.runs()) {
    if (run.key().empty() || run.key().size() > wire::kMaxKeyBytes)
      return absl::InvalidArgumentError(absl::StrCat("a run's key has 1 to ", wire::kMaxKeyBytes, " bytes"));
    if (const uint64_t limit = std::min<uint64_t>(max_message_bytes, wire::kMaxJournalPayloadBytes);
        run.payload().size() > limit)
      return absl::InvalidArgumentError(absl::StrCat("a signal has at most ", limit, " bytes"));
  }
  return absl::OkStatus();
}

// A signal is remembered as an idempotency key of the broker itself.
std::string RunSignalKey(const RunChange& change, const RunChange::Run& run) {
  const uint64_t digest = Digest({absl::StrCat("signal ", run.run(), " ", change.request_id().size(), " "),
                                  change.request_id(), change.signal(), " ", run.payload()});
  return records::FirstCallKey(wire::kBrokerName, change.application(),
                               records::EncodeNumber(digest) + run.key());
}

}  // namespace

void RunChanges::Request::Done(const RunChange::Run& chosen, const std::string& why_skipped) {
  if (why_skipped.empty()) {
    response.set_affected(response.affected() + 1);
  } else {
    wire::SkippedRun& skipped = *response.add_skipped_runs();
    skipped.set_key(chosen.key());
    skipped.set_method(chosen.method());
    skipped.set_why(why_skipped);
  }
  if (std::cmp_equal(response.affected(), change.runs_size() - response.skipped_runs_size()))
    responder.Answer(std::move(response));
}

absl::Status RunChanges::CheckCanChange(const RunChange& change) const {
  const absl::StatusOr<Application*> application = deps_.applications.Get(change.application());
  if (!application.ok() || change.action() == RunChange::TERMINATE) return application.status();
  const bool is_signal = change.action() == RunChange::SIGNAL;
  const DiskBudget& disk = deps_.workflows.disk;
  if (!(is_signal ? disk.AllowsNewMessage(change.ByteSizeLong()) : disk.AllowsGrowth(change.ByteSizeLong())))
    return absl::ResourceExhaustedError("the disk is too full to send messages to runs");
  const std::string workflow = (*application)->workflows().WorkflowOf(change.signal());
  if (!is_signal || (!workflow.empty() && workflow != change.signal())) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat("application \"", change.application(),
                                                    "\" has no signal ", wire::Quoted(change.signal())));
}

std::vector<RunChanges::Stored> RunChanges::Read(const RunChange& change, records::Reader& reader) {
  std::vector<Stored> stored;
  for (const RunChange::Run& run : change.runs()) {
    const std::string prefix = records::RunPrefix(records::Kind::kRun, change.application(), run.key());
    stored.push_back({reader.GetPage<storage::WorkflowRun>(records::Range::Under(prefix)).items,
                      reader.Get<storage::Retained>(RunSignalKey(change, run))});
  }
  return stored;
}

absl::Status RunChanges::Change(const RunChange& change, const std::string& account,
                                const AdminResponder& responder) {
  absl::Status valid = CheckRunChange(change, deps_.workflows.settings.max_message_bytes);
  if (valid.ok()) valid = CheckCanChange(change);
  if (!valid.ok()) return valid;
  effects_.ReadThen(
      lifetime(), [change](records::Reader& reader) { return Read(change, reader); },
      [this, request = std::make_shared<Request>(Request{change, account, responder})](
          std::vector<Stored>& stored) {
        if (const absl::Status possible = CheckCanChange(request->change); !possible.ok())
          return request->responder.Fail(possible);
        auto next = stored.begin();
        for (const RunChange::Run& chosen : request->change.runs()) ChangeOne(request, chosen, *next++);
      });
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<WorkflowRun>> RunChanges::Choose(const RunChange::Run& chosen,
                                                                const std::string& workflow, Stored& stored) {
  std::shared_ptr<WorkflowRun> found;
  for (records::StoreValue<storage::WorkflowRun>& record : stored.runs) {
    std::shared_ptr<WorkflowRun> run = deps_.workflows.runs.Adopt(record);
    if (!run->is_open() || !IsNamedWorkflow(run->workflow, chosen.method()) ||
        !IsNamedWorkflow(run->workflow, workflow) || (chosen.run() != 0 && chosen.run() != run->id()))
      continue;
    if (found) return absl::InvalidArgumentError("runs of several workflows have this key; name the method");
    found = std::move(run);
  }
  if (!found) return absl::NotFoundError("no such run is open");
  return found;
}

void RunChanges::ChangeOne(const std::shared_ptr<Request>& request, const RunChange::Run& chosen,
                           Stored& stored) {
  const RunChange& change = request->change;
  WorkflowDispatcher& workflows = deps_.applications.Find(change.application())->workflows();
  const absl::StatusOr<std::shared_ptr<WorkflowRun>> found =
      Choose(chosen, workflows.WorkflowOf(change.signal()), stored);
  if (!found.ok()) return request->Done(chosen, std::string(found.status().message()));
  WorkflowRun& run = **found;
  const auto cancel = [&](const char* reason) {
    return CancelEntry(change.reason().empty() ? reason : change.reason(), request->account);
  };
  switch (change.action()) {
    case RunChange::CANCEL:
      if (run.report().cancel_requested() && (run.record.has_cancel() || !IsHeldBySize(run)))
        return request->Done(chosen, "it has been cancelled already");
      workflows.control().Cancel(run, cancel("cancelled by an admin"));
      return request->Done(chosen, "");
    case RunChange::RESUME:
      if (!run.is_held()) return request->Done(chosen, "it is not held");
      workflows.control().Resume(run);
      return request->Done(chosen, "");
    case RunChange::SIGNAL:
      return request->Done(chosen, Signal(*request, chosen, run, stored));
    default:
      workflows.control().Terminate(*found, cancel("terminated by an admin"), [request, &chosen](bool ended) {
        request->Done(chosen, ended ? "" : "it has ended");
      });
  }
}

std::string RunChanges::Signal(const Request& request, const RunChange::Run& chosen, const WorkflowRun& run,
                               Stored& stored) {
  const RunContext::Deps& node = deps_.workflows;
  storage::FirstCall sent;
  sent.set_digest(DigestOfStart(run));
  if (const storage::Retained* earlier = stored.earlier_signal.Current(effects_.writes);
      earlier != nullptr && earlier->first_call().digest() == sent.digest() &&
      IsRepeatedChange(earlier, request.change.request_id(), node.now.steady))
    return "this signal has been sent to it already";
  wire::Message message =
      ComposeForAdmin(node.pending_sends, node.settings, request.change.application(), request.account);
  message.set_method(request.change.signal());
  message.set_key(chosen.key());
  message.set_payload(chosen.payload());
  AddHeader(message, kSignalledRunHeader, absl::StrCat(sent.digest()));
  node.pending_sends.Add(std::move(message));
  deps_.idempotency.Grant({.key = stored.earlier_signal.key(), .call = std::move(sent)});
  return "";
}

}  // namespace waybill::core
