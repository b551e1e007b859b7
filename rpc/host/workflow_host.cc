#include "rpc/host/workflow_host.h"

#include <memory>
#include <mutex>
#include <utility>

#include "absl/strings/str_cat.h"
#include "rpc/common/exceptions.h"
#include "rpc/common/to_wire.h"
#include "rpc/wire/status.h"
#include "rpc/wire/workflows.h"

namespace waybill::internal {
namespace {

using TurnAnswer = absl::StatusOr<std::unique_ptr<wire::Outcome>>;

// Works out the answer to one delivery. It holds the cached run's lock, except while a step's function runs.
class TurnHandler {
 public:
  TurnHandler(const WorkflowDefinition& definition, Invocation& invocation, CachedRun& cached)
      : definition_(definition),
        invocation_(invocation),
        turn_(*invocation.turn()),
        journal_size_(turn_.first_entry() + turn_.entries_size()),
        cached_(cached),
        lock_(cached.mutex) {}

  TurnAnswer Answer() {
    if (!IsCachedRunUsable()) Forget();
    // If a step's function blocks the cached run, the second round replays another.
    while (true) {
      if (!cached_.run && turn_.first_entry() > 0) return AskForJournal();
      if (!cached_.run) cached_.run = std::make_shared<WorkflowRun>(definition_, turn_.run());
      const std::shared_ptr<WorkflowRun> run = cached_.run;
      const absl::Status replayed = CatchUp(*run);
      if (replayed.ok() && !turn_.has_input()) return RunStep(run);
      TurnAnswer answer = replayed.ok() ? TakeTurn(turn_.input()) : replayed;
      if (!run->blocked()) return answer;
    }
  }

  size_t cached_weight() const { return cached_.run ? cached_.run->weight() : 0; }

 private:
  bool IsCachedRunUsable() {
    if (!cached_.run || cached_.run->size() < turn_.first_entry()) return false;
    if (cached_.unconfirmed_token == turn_.committed_token()) cached_.unconfirmed_token = 0;
    if (cached_.unconfirmed_token == 0) return !turn_.has_input() || cached_.run->size() <= journal_size_;
    // A step that was open before the unconfirmed turn does not depend on it.
    return !turn_.has_input() && journal_size_ <= cached_.confirmed_size &&
           cached_.run->steps().FunctionOf(turn_.step()) != nullptr;
  }

  void Forget() {
    cached_.run = nullptr;
    cached_.unconfirmed_token = 0;
  }

  static TurnAnswer AskForJournal() {
    auto outcome = std::make_unique<wire::Outcome>();
    outcome->mutable_turn()->set_needs_journal(true);
    return outcome;
  }

  absl::Status CatchUp(WorkflowRun& run) {
    if (run.size() >= journal_size_) return absl::OkStatus();
    absl::Status replayed = run.Replay(SpanOf(turn_.entries()).subspan(run.size() - turn_.first_entry()));
    if (!replayed.ok()) Forget();
    return replayed;
  }

  TurnAnswer TakeTurn(const wire::JournalEntry& input) {
    absl::StatusOr<TurnEffects> effects = cached_.run->TakeTurn(input);
    TurnAnswer answer = effects.ok() ? OutcomeOf(*effects) : effects.status();
    cached_.unconfirmed_token = invocation_.token();
    cached_.confirmed_size = journal_size_;
    if (!answer.ok() || cached_.run->ended()) Forget();
    return answer;
  }

  TurnAnswer OutcomeOf(TurnEffects& effects) {
    auto outcome = std::make_unique<wire::Outcome>();
    *outcome->mutable_turn() = std::move(effects.outcome);
    for (Context::Sent& send : effects.sends) InheritFromHandler(invocation_, send.options);
    if (absl::Status added = invocation_.AddSends(effects.sends, *outcome); !added.ok()) {
      return wire::AsHeld(
          absl::Status(added.code(), absl::StrCat("the turn cannot commit: ", added.message())));
    }
    return outcome;
  }

  TurnAnswer RunStep(const std::shared_ptr<WorkflowRun>& run) {
    const StepFunction* function = run->steps().FunctionOf(turn_.step());
    if (function == nullptr) return absl::CancelledError("the workflow no longer waits for this step");
    RawResult returned = CallFunction(*run, *function);
    if (!returned.ok()) return returned.status();
    const wire::JournalEntry result = ResultEntry(*std::move(returned));

    const bool is_idle = cached_.run == run && run->size() == journal_size_ && !run->has_running_functions();
    TurnAnswer answer = turn_.may_continue() && is_idle ? TakeTurn(result) : absl::UnavailableError("");
    // If the code has failed, it does so again in the result's own turn, and the result is kept.
    if (answer.ok()) {
      (*answer)->mutable_turn()->set_continued(true);
    } else {
      answer = std::make_unique<wire::Outcome>();
    }
    *(*answer)->mutable_turn()->mutable_result() = result;
    return answer;
  }

  RawResult CallFunction(WorkflowRun& run, const StepFunction& function) {
    Step step(absl::StrCat(absl::Hex(turn_.run(), absl::kZeroPad16), "-", turn_.step()),
              invocation_.attempt(), [this] { return turn_.stopped() || invocation_.cancelled(); });
    RawResult returned;
    run.BeginFunction();
    lock_.unlock();
    absl::Status threw = CatchExceptions("the step's function", [&] { returned = function.call(step); });
    lock_.lock();
    run.EndFunction();
    if (run.used_from_outside()) {
      Forget();
      return wire::AsHeld(absl::FailedPreconditionError(absl::StrCat(
          "at step ", turn_.step(), ": the function of a Run() must not act through the Workflow")));
    }
    if (!threw.ok()) return threw;
    if (!returned.ok() || returned->size() <= wire::kMaxJournalPayloadBytes) return returned;
    return Permanent(absl::ResourceExhaustedError(absl::StrCat("the step's result has ", returned->size(),
                                                               " bytes, over the limit of ",
                                                               wire::kMaxJournalPayloadBytes)));
  }

  wire::JournalEntry ResultEntry(std::string payload) {
    // A test broker's clock stands still meanwhile.
    const bool has_own_clock = invocation_.envelope().now.has_value();
    wire::JournalEntry result;
    result.set_kind(wire::JournalEntry::RESULT);
    result.set_step(turn_.step());
    result.set_at_ms(
        turn_.now_ms() +
        (has_own_clock ? 0 : absl::ToInt64Milliseconds(absl::FromChrono(Clock::now() - began_))));
    result.set_attempts(invocation_.attempt());
    result.set_payload(std::move(payload));
    return result;
  }

  const WorkflowDefinition& definition_;
  Invocation& invocation_;
  const wire::Turn& turn_;
  const uint32_t journal_size_;
  const Clock::time_point began_ = Clock::now();
  CachedRun& cached_;
  std::unique_lock<std::mutex> lock_;
};

// For a start or a signal, checks its payload and asks the interceptors, as for any call. False if that has
// finished the invocation.
bool AdmitInput(const WorkflowDefinition& definition, Invocation& invocation) {
  const wire::JournalEntry& input = invocation.turn()->input();
  const bool is_start = input.kind() == wire::JournalEntry::START;
  if (!is_start && input.kind() != wire::JournalEntry::SIGNAL) return true;
  if (input.data() == kPassedOnSignal || (is_start && invocation.messages()[0].has_run())) return true;
  const google::protobuf::Message* prototype =
      is_start ? definition.start.prototype : definition.FindSignal(input.method());
  if (prototype == nullptr) {
    invocation.Finish(NotImplemented(input.method()));
    return false;
  }
  return invocation.DecodeRequest(*prototype, input.payload()) && invocation.PassInterceptors();
}

}  // namespace

void WorkflowHost::Add(const WorkflowDefinition& definition) {
  definitions_.emplace(std::string(definition.start.name), &definition);
}

void WorkflowHost::Mark(wire::Offer::Method& offered) const {
  for (const auto& [name, definition] : definitions_) {
    if (name == offered.name()) offered.set_workflow(true);
    if (definition->FindSignal(offered.name()) != nullptr) offered.set_signal_of(name);
  }
}

void WorkflowHost::Dispatch(Invocation& invocation) {
  const wire::Turn& turn = *invocation.turn();
  const auto found = definitions_.find(turn.method());
  if (found == definitions_.end()) return invocation.Finish(NotImplemented(turn.method()));
  invocation.ForbidState();
  if (!AdmitInput(*found->second, invocation)) return;

  const RunCache::Key key(invocation.tracking().connection, turn.run());
  const std::shared_ptr<CachedRun> cached = cache_.Get(key);
  TurnAnswer answer;
  size_t weight = 0;
  {
    TurnHandler handler(*found->second, invocation, *cached);
    answer = handler.Answer();
    weight = handler.cached_weight();
  }
  cache_.Update(key, weight);
  invocation.FinishTurn(std::move(answer));
}

}  // namespace waybill::internal
