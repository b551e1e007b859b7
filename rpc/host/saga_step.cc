#include "waybill/saga_step.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "rpc/wire/names.h"
#include "waybill/builtin.pb.h"
#include "waybill/errors.h"

namespace waybill {

const std::string& SagaStep::phase_name() const { return state_->phase(); }

void SagaStep::Await(const MessageId& request) { state_->add_requests(request.ToString()); }

void SagaStep::NoteUndo(const Address& to, std::string_view rpc, const google::protobuf::Message& request,
                        std::string key) {
  SagaState::Undo& undo = *state_->add_undos();
  undo.set_address(context_->ToApplication(to).to.ToString());
  undo.set_method(std::string(rpc));
  undo.set_payload(context_->Encode(request));
  undo.set_key(std::move(key));
}

void SagaStep::SendUndos() {
  for (const SagaState::Undo& undo : std::views::reverse(state_->undos())) {
    context_->Add({.to = undo.address(), .method = undo.method(), .payload = undo.payload()},
                  {.key = undo.key()});
  }
}

void SagaStep::StopTimer() {
  if (const absl::StatusOr<MessageId> timer = MessageId::Parse(state_->timer()); timer.ok())
    context_->Cancel(*timer);
  state_->clear_timer();
}

void SagaStep::Become(const std::string& phase, absl::Duration timeout) {
  StopTimer();
  state_->set_phase(phase);
  if (timeout == absl::InfiniteDuration()) return;
  state_->set_timer(
      context_->SendToSelf(internal::kSagaTimeout, google::protobuf::Empty(), {.delay = timeout}).ToString());
}

void SagaStep::Complete() { ending_ = absl::OkStatus(); }

void SagaStep::Compensate(absl::Status why) {
  ending_ = why.ok() ? absl::AbortedError("compensated") : std::move(why);
}

namespace internal {

absl::Status SagaRules::Handle(Context& context, std::string_view rpc, const google::protobuf::Message& event,
                               google::protobuf::Message& data) const {
  auto& state = context.State<SagaState>();
  if (!data.ParsePartialFromString(state.data().value())) {
    return Permanent(absl::DataLossError(absl::StrCat("the saga's data is not a ", data.GetTypeName())));
  }
  SagaStep step(context, state, data);
  if (absl::Status applied = Apply(step, rpc, event); !applied.ok()) return applied;

  if (step.ending_) {
    if (const absl::Status why = *step.ending_; !why.ok()) {
      step.SendUndos();
      if (on_compensated) on_compensated(step, why);
    }
    step.StopTimer();
    state.Clear();
  } else if (!state.phase().empty()) {
    state.mutable_data()->PackFrom(data);
  }
  return absl::OkStatus();
}

absl::Status SagaRules::Apply(SagaStep& step, std::string_view rpc,
                              const google::protobuf::Message& event) const {
  const Context& context = step.context();
  SagaState& state = *step.state_;
  const auto rule = rules.find({state.phase(), std::string(rpc)});

  if (rpc == kSagaTimeout.name) {
    if (state.timer() != context.id().ToString()) return absl::OkStatus();
    state.clear_timer();
    if (rule == rules.end())
      step.Compensate(absl::DeadlineExceededError(absl::StrCat("timed out in ", state.phase())));
  } else if (context.envelope().request_status) {
    const auto awaited = std::ranges::find(state.requests(), context.parent().ToString());
    if (awaited == state.requests().end()) return absl::OkStatus();
    state.mutable_requests()->erase(awaited);
    if (!context.request_status().ok()) {
      const auto on_failure = failure_rules.find(state.phase());
      on_failure == failure_rules.end() ? step.Compensate(context.request_status())
                                        : on_failure->second(step, context.request_status());
      return absl::OkStatus();
    }
  } else if (rule == rules.end()) {
    return OnUnexpected(step, rpc);
  }

  if (rule != rules.end()) rule->second(step, event);
  if (step.ending_ || !state.phase().empty()) return absl::OkStatus();
  return absl::FailedPreconditionError("the rule that starts a saga must enter a phase, or end it");
}

absl::Status SagaRules::OnUnexpected(const SagaStep& step, std::string_view rpc) const {
  if (unexpected == Unexpected::kIgnore) return absl::OkStatus();
  const std::string key = wire::Quoted(step.context().key());
  const std::string what =
      step.phase_name().empty()
          ? absl::StrCat("no saga runs for key ", key, ", and ", wire::Absl(rpc), " starts none")
          : absl::StrCat("the saga for key ", key, " expects no ", wire::Absl(rpc), " in ",
                         step.phase_name());
  return unexpected == Unexpected::kRetry ? absl::AbortedError(what) : absl::FailedPreconditionError(what);
}

}  // namespace internal
}  // namespace waybill
