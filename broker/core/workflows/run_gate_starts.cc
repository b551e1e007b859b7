// What a RunGate does with the calls of a workflow's own method.

#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/common/digest.h"
#include "broker/core/workflows/run_gate.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/names.h"
#include "rpc/wire/workflows.h"

namespace waybill::core {
namespace {

// All of a run's calls are read when it ends.
constexpr uint64_t kMaxCallerBytes = 64 * kMiB;

}  // namespace

bool RunGate::AdmitStart(Entry& entry) {
  const RunWork& work = *entry.run_work;
  const WorkflowRun& run = *work.run;
  if (run.is_open()) {
    Digest({std::string(entry.content.payload())}) == run.record.input_digest() ? Join(entry)
                                                                                : CompareInput(entry);
    return false;
  }
  // An operator who retries the start of a failed run wants a new one.
  if (entry.envelope().idempotency_key().empty() || entry.state.redriven() || work.read_for == run.version)
    return true;
  CheckEarlierResult(entry);
  return false;
}

void RunGate::CheckEarlierResult(Entry& entry) {
  queue_.Take(entry);
  context_.deps.effects.ReadThen(
      context_.owner.lifetime(),
      [key = EndedRuns::ResultKey(*entry.run_work->run, entry.envelope())](records::Reader& reader) {
        return reader.Get<storage::Retained>(key);
      },
      [this, &entry](records::StoreValue<storage::Retained>& stored) {
        const storage::Retained* kept = stored.Current(context_.deps.effects.writes);
        Finish(entry, [&] {
          if (kept == nullptr || kept->until_steady_ms() <= context_.deps.now.steady) {
            entry.run_work->read_for = entry.run_work->run->version;
            return queue_.GiveBack(entry);
          }
          const wire::Result& result = kept->result();
          context_.EndCall(entry, result.payload(), result.has_error() ? &result.error() : nullptr,
                           /*may_be_dead_letter=*/false);
        });
      });
}

// Encoders differ in the bytes that they give for one request.
void RunGate::CompareInput(Entry& entry) {
  ReadSuspended(entry, entry.run_work->run->record.callers(0), [this, &entry](Found& first) {
    const WorkflowRun& run = *entry.run_work->run;
    const auto encode = [&](const records::QueuedMessage& call) {
      return context_.deps.encode(run.workflow, std::string(call.content.payload()));
    };
    if (const std::optional<std::string> input = encode(entry);
        input && first && input == encode(first->message))
      return Join(entry);
    Refuse(entry, absl::AlreadyExistsError(absl::StrCat("a run of ", run.workflow, " has the key ",
                                                        wire::Quoted(run.key), " and another input; call ",
                                                        wire::IdText(run.report().start()), " started it")));
  });
}

void RunGate::Join(Entry& entry) {
  const std::shared_ptr<WorkflowRun> run = entry.run_work->run;
  const int callers = run->record.callers_size();
  if (callers >= wire::kMaxRunCallers || static_cast<uint64_t>(callers) * entry.weight > kMaxCallerBytes) {
    return Refuse(entry, absl::ResourceExhaustedError(
                             absl::StrCat(callers, " calls wait for this run already; await the result of ",
                                          wire::IdText(run->report().start()))));
  }
  queue_.Take(entry);
  if (!HasRoomToSuspend(entry)) return;
  context_.Suspend(entry, storage::StoredMessage::JOINED_RUN, *run->record.add_callers());
  context_.deps.runs.Save(*run);
}

// The run goes on for the call that started it.
void RunGate::CancelJoined(Entry& cancel, int caller) {
  ReadSuspended(cancel, cancel.run_work->run->record.callers(caller), [this, &cancel, caller](Found& found) {
    WorkflowRun& run = *cancel.run_work->run;
    if (Entry* joined = found ? queue_.TakeSuspended(*found) : nullptr)
      queue_.End(*joined, admin::MessageReport::CANCELLED);
    run.record.mutable_callers()->DeleteSubrange(caller, 1);
    context_.deps.runs.Save(run);
    queue_.End(cancel, admin::MessageReport::HANDLED);
  });
}

}  // namespace waybill::core
