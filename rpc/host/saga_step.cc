#include "waybill/saga_step.h"

#include <algorithm>
#include <memory>
#include <ranges>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "rpc/wire/names.h"
#include "rpc/wire/status.h"
#include "waybill/builtin.pb.h"
#include "waybill/errors.h"

namespace waybill {
namespace {

constexpr const char* kPostponedHeader = "waybill-postponed";
constexpr uint32_t kMaxPostponements = 10;

}  // namespace

const std::string& SagaStep::phase_name() const { return state_->phase(); }

void SagaStep::Await(const MessageId& request, std::string_view continuation) {
  state_->add_requests(request.ToString());
  auto& unheard = *state_->mutable_unheard();
  const auto is_outdated = [&](const SagaState::Reply& reply) { return reply.method() == continuation; };
  unheard.erase(std::remove_if(unheard.begin(), unheard.end(), is_outdated), unheard.end());
}

void SagaStep::KeepReply(const google::protobuf::Message& reply) {
  auto& requests = *state_->mutable_requests();
  const auto awaited = std::ranges::find(requests, context_->parent().ToString());
  if (awaited == requests.end()) return;
  requests.erase(awaited);
  SagaState::Reply& kept = *state_->add_unheard();
  kept.set_method(context_->method());
  kept.set_payload(reply.SerializePartialAsString());
  if (const absl::Status status = context_->request_status(); !status.ok()) {
    *kept.mutable_status() =
        wire::Encode(status, ProgressOf(status) == Progress::kRan ? wire::RAN : wire::MAY_HAVE_RUN);
  }
}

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
  HearReplies(step);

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
    step.KeepReply(event);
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

// Requests that run side by side answer in any order, so a reply may have to wait for its phase.
void SagaRules::HearReplies(SagaStep& step) const {
  auto& unheard = *step.state_->mutable_unheard();
  while (!step.ending_) {
    const auto next = std::ranges::find_if(
        unheard, [&](const auto& reply) { return Find(step, reply.method()) != nullptr; });
    if (next == unheard.end()) return;
    const SagaState::Reply reply = std::move(*next);
    unheard.erase(next);
    if (!reply.has_status()) {
      const std::unique_ptr<google::protobuf::Message> argument(arguments.at(reply.method())->New());
      argument->ParsePartialFromString(reply.payload());
      (*Find(step, reply.method()))(step, *argument);
    } else if (const auto on_failure = failure_rules.find(step.phase_name());
               on_failure != failure_rules.end()) {
      on_failure->second(step, wire::Decode(reply.status()));
    } else {
      step.Compensate(wire::Decode(reply.status()));
    }
  }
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
