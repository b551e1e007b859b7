#include "waybill/saga_step.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "rpc/wire/names.h"
#include "waybill/builtin.pb.h"
#include "waybill/errors.h"

namespace waybill {
namespace {

constexpr const char* kPostponedHeader = "waybill-postponed";
constexpr uint32_t kMaxPostponements = 10;

}  // namespace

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

// A retry would block the key, and with it the very event that this one waits for.
bool SagaStep::Postpone(const google::protobuf::Message& event) {
  Headers headers = context_->headers();
  uint32_t times = 0;
  if (!absl::SimpleAtoi(headers[kPostponedHeader], &times)) times = 0;
  if (times >= kMaxPostponements) return false;
  headers[kPostponedHeader] = absl::StrCat(times + 1);
  context_->Add({.method = context_->method(), .payload = context_->Encode(event)},
                {.key = context_->key(), .delay = absl::Seconds(1 << times), .headers = std::move(headers)});
  return true;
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

const SagaRules::Rule* SagaRules::Find(const SagaStep& step, std::string_view rpc) const {
  const auto found = rules.find({step.phase_name(), std::string(rpc)});
  return found == rules.end() ? nullptr : &found->second;
}

absl::Status SagaRules::Apply(SagaStep& step, std::string_view rpc,
                              const google::protobuf::Message& event) const {
  if (rpc == kSagaTimeout.name) {
    OnTimeout(step, event);
  } else if (step.context().envelope().request_status) {
    OnReply(step, rpc, event);
  } else if (const Rule* rule = Find(step, rpc); rule == nullptr) {
    return OnUnexpected(step, rpc, event);
  } else {
    (*rule)(step, event);
    if (!step.ending_ && step.phase_name().empty()) {
      return absl::FailedPreconditionError("the rule that starts a saga must enter a phase, or end it");
    }
  }
  return absl::OkStatus();
}

void SagaRules::OnTimeout(SagaStep& step, const google::protobuf::Message& event) const {
  // A timer that was already on its way could not be cancelled.
  if (step.state_->timer() != step.context().id().ToString()) return;
  step.state_->clear_timer();
  if (const Rule* rule = Find(step, kSagaTimeout.name)) return (*rule)(step, event);
  step.Compensate(absl::DeadlineExceededError(absl::StrCat("timed out in ", step.phase_name())));
}

void SagaRules::OnReply(SagaStep& step, std::string_view rpc, const google::protobuf::Message& reply) const {
  auto& requests = *step.state_->mutable_requests();
  const auto awaited = std::ranges::find(requests, step.context().parent().ToString());
  if (awaited == requests.end()) return;
  requests.erase(awaited);

  // A saga that has moved on has no more use for the failure than for the reply.
  const Rule* rule = Find(step, rpc);
  if (rule == nullptr) return;
  const absl::Status status = step.context().request_status();
  if (status.ok()) return (*rule)(step, reply);
  const auto on_failure = failure_rules.find(step.phase_name());
  if (on_failure == failure_rules.end()) return step.Compensate(status);
  on_failure->second(step, status);
}

absl::Status SagaRules::OnUnexpected(SagaStep& step, std::string_view rpc,
                                     const google::protobuf::Message& event) const {
  if (unexpected == Unexpected::kIgnore) return absl::OkStatus();
  if (unexpected == Unexpected::kPostpone && step.Postpone(event)) return absl::OkStatus();
  const std::string key = wire::Quoted(step.context().key());
  return absl::FailedPreconditionError(
      step.phase_name().empty()
          ? absl::StrCat("no saga runs for key ", key, ", and ", wire::Absl(rpc), " starts none")
          : absl::StrCat("the saga for key ", key, " expects no ", wire::Absl(rpc), " in ",
                         step.phase_name()));
}

}  // namespace internal
}  // namespace waybill
