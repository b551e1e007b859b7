#include "waybill/saga_step.h"

#include <algorithm>
#include <memory>
#include <ranges>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "rpc/host/stored_type.h"
#include "rpc/host/undo_matching.h"
#include "rpc/wire/names.h"
#include "rpc/wire/saga_messages.h"
#include "rpc/wire/status.h"
#include "rpc/wire/topics.h"
#include "waybill/builtin.pb.h"
#include "waybill/errors.h"

namespace waybill {
namespace {

constexpr const char* kPostponedHeader = "waybill-postponed";
constexpr uint32_t kMaxPostponements = 10;

std::string TypeNameOf(const google::protobuf::Any& any) {
  return any.type_url().substr(any.type_url().rfind('/') + 1);
}

static_assert(internal::kSagaCompensate.name == wire::kCompensateMethod);

wire::SagaEnd EndOf(const SagaState& state, const absl::Status& why) {
  wire::SagaEnd end;
  end.set_ending(why.ok() ? wire::SagaEnd::COMPLETED : wire::SagaEnd::COMPENSATED);
  end.set_phase(state.phase());
  if (why.ok()) return end;
  *end.mutable_why() = wire::Encode(why, wire::RAN);
  end.set_undos(state.undos_size());
  return end;
}

}  // namespace

const std::string& SagaStep::phase_name() const { return state_->phase(); }

void SagaStep::Await(const MessageId& request, std::string_view continuation) {
  state_->add_requests(request.ToString());
  auto& kept = *state_->mutable_unheard();
  const auto is_outdated = [&](const SagaState::Reply& reply) { return reply.method() == continuation; };
  kept.erase(std::remove_if(kept.begin(), kept.end(), is_outdated), kept.end());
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
  undo.set_key(key);
  rule_undos_.push_back({.to = to, .key = std::move(key), .last_send = LastSend()});
}

uint64_t SagaStep::LastSend() const {
  const std::vector<Context::Sent>& sends = context_->effects().sends;
  return sends.empty() ? 0 : sends.back().id.number();
}

void SagaStep::EndRule() {
  const uint64_t before = std::exchange(last_send_before_rule_, LastSend());
  if (rule_undos_.empty()) return;
  std::vector<Context::Sent>& sends = context_->effects().sends;
  const auto first = std::ranges::partition_point(
      sends, [&](const Context::Sent& sent) { return sent.id.number() <= before; });
  // This machine's clock may be behind the broker's.
  const absl::Time now = std::max(context_->now(), context_->accepted_at());
  int index = state_->undos_size() - static_cast<int>(rule_undos_.size());
  for (Context::Sent* request : internal::MatchUndos(rule_undos_, {first, sends.end()})) {
    SagaState::Undo& undo = *state_->mutable_undos(index++);
    if (request == nullptr) continue;
    request->undoable = true;
    undo.set_request(request->id.ToString());
    undo.set_requested_at_ms(absl::ToUnixMillis(now));
  }
  rule_undos_.clear();
}

void SagaStep::SendUndos() {
  for (const SagaState::Undo& undo : std::views::reverse(state_->undos())) {
    Context::Sent sent{.to = undo.address(), .method = undo.method(), .payload = undo.payload()};
    if (const absl::StatusOr<MessageId> request = MessageId::Parse(undo.request()); request.ok())
      sent.undoes = {.id = *request, .sent_at = absl::FromUnixMillis(undo.requested_at_ms())};
    context_->Add(std::move(sent), {.key = undo.key()});
  }
}

// Sends a delayed copy. A retry would block the key, and so also the event that this one waits for.
bool SagaStep::Postpone(const google::protobuf::Message& event) {
  Headers headers = context_->headers();
  // The copy is stored, which the credential of a direct call must never be.
  if (context_->delivery() == Delivery::kDirect) headers.erase("authorization");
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
  absl::Status readable = context.effects().unreadable_state;
  readable.Update(DecodeStored("the saga's data", TypeNameOf(state.data()), state.data().value(),
                               former_data_names, data));
  if (!readable.ok()) return readable;
  // Compensating needs no rule of the phase, and is an admin's way to end a saga that no release knows.
  if (absl::Status known = ResolvePhase(context.key(), state); !known.ok() && rpc != kSagaCompensate.name)
    return known;
  SagaStep step(context, state, data);
  if (absl::Status applied = Apply(step, rpc, event); !applied.ok()) return applied;
  step.EndRule();
  HandleKeptReplies(step);

  if (step.ending_) {
    context.effects().saga_end = EndOf(state, *step.ending_).SerializeAsString();
    if (const absl::Status why = *step.ending_; !why.ok()) {
      step.SendUndos();
      if (on_compensated) on_compensated(step, why);
    }
    step.StopTimer();
    state.Clear();
  } else if (!state.phase().empty()) {
    NotePhaseNumber(state);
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
  if (rpc == kSagaCompensate.name) return OnCompensate(step);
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

// By now the saga may have ended, or have left the phase in which the admin saw it.
absl::Status SagaRules::OnCompensate(SagaStep& step) {
  if (step.context().caller().application() != wire::kBrokerName)
    return absl::PermissionDeniedError("only an admin, through the broker, can tell a saga to compensate");
  Headers headers = step.context().headers();
  const std::string& phase = headers[wire::kCompensatePhaseHeader];
  if (step.phase_name().empty() || (!phase.empty() && phase != step.phase_name())) return absl::OkStatus();
  const std::string& reason = headers[wire::kCompensateReasonHeader];
  step.Compensate(absl::CancelledError(reason.empty() ? "compensated by an admin" : reason));
  return absl::OkStatus();
}

// Requests that run side by side answer in any order, so a reply may have to wait for its phase.
void SagaRules::HandleKeptReplies(SagaStep& step) const {
  auto& kept = *step.state_->mutable_unheard();
  while (!step.ending_) {
    const auto next =
        std::ranges::find_if(kept, [&](const auto& reply) { return Find(step, reply.method()) != nullptr; });
    if (next == kept.end()) return;
    const SagaState::Reply reply = std::move(*next);
    kept.erase(next);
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
    step.EndRule();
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
