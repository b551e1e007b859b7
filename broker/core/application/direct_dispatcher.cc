#include "broker/core/application/direct_dispatcher.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/application/effective_settings.h"
#include "broker/core/application/key_state_store.h"
#include "broker/core/application/outcome_effects.h"
#include "broker/core/settings.h"
#include "broker/core/telemetry/describe.h"

namespace waybill::core {
namespace {

constexpr size_t kMaxWaitingBytes = 64 * kMiB;

}  // namespace

void DirectDispatcher::Call(const CallKey& caller, wire::Message&& message) {
  const bool waits =
      !message.key().empty() && (keys_.contains(message.key()) || context_.queue.IsKeyTaken(message.key()));
  if ((waits || !limited_.empty()) && waiting_bytes_ >= kMaxWaitingBytes) {
    const absl::Status why =
        absl::ResourceExhaustedError("too many direct calls wait for their keys or for limits");
    context_.recorder.OnDirectFailure(nullptr, message, {}, why);
    return calls_.Fail(caller, why, wire::DID_NOT_RUN);
  }
  const uint64_t token = ++context_.last_token;
  const Millis budget = message.ttl_ms();
  calls_.Open(caller, budget, *this, token);
  if (message.streaming() != wire::UNARY)
    calls_.OpenStream(caller, message.streaming(), context_.deps.settings.max_message_bytes);
  OpenCall& call = open_
                       .emplace_hint(open_.end(), token,
                                     OpenCall{caller, records::EncodedMessage(std::move(message)),
                                              context_.deps.now.steady + budget})
                       ->second;
  if (!waits) return Start(token, call);
  keys_[call.key()].waiting.insert(token);
  waiting_bytes_ += call.message.weight();
}

void DirectDispatcher::WaitForLimits(uint64_t token, const OpenCall& call) {
  limited_.emplace(-int64_t{call.message.envelope().priority()}, token);
  waiting_bytes_ += call.message.weight();
  if (!call.key().empty()) keys_[call.key()].running = true;
  owner_.Schedule();
}

bool DirectDispatcher::EndWaitForLimits(uint64_t token, const OpenCall& call) {
  if (limited_.empty() || limited_.erase({-int64_t{call.message.envelope().priority()}, token}) == 0)
    return false;
  waiting_bytes_ -= call.message.weight();
  return true;
}

void DirectDispatcher::ResumeLimited(Wakeup& wakeup) {
  const Millis now = context_.deps.now.steady;
  for (auto next = limited_.begin(); next != limited_.end();) {
    const uint64_t token = (next++)->second;
    OpenCall& call = open_.find(token)->second;
    // It is about to be withdrawn.
    if (call.deadline <= now) continue;
    const wire::Message& envelope = call.message.envelope();
    Instance* instance = context_.instances.PickForDirect(envelope, {});
    if (instance == nullptr) {
      Fail(token, WhyNobodyTakes(envelope), wire::DID_NOT_RUN);
    } else if (call.is_stream() && !HasPlaceForStream()) {
      continue;
    } else if (const std::optional<Limiter::Wait> wait = context_.limiter.Check(envelope, now)) {
      wakeup.AtSteady(wait->until);
      if (!wait->of_method && !wait->of_tenant) return;
    } else if (instance->may_buffer || instance->direct_calls - instance->streams < instance->workers()) {
      EndWaitForLimits(token, call);
      context_.CountStart(envelope);
      Send(token, call, *instance);
    }
  }
}

size_t DirectDispatcher::CountWaiting() const {
  return std::ranges::count_if(
      open_, [](const auto& entry) { return entry.second.instance == 0 && !entry.second.is_stream(); });
}

void DirectDispatcher::CountRunning() {
  for (const auto& [token, call] : open_) {
    if (call.instance != 0) context_.limiter.CountRunning(call.message.envelope());
  }
}

void DirectDispatcher::Start(uint64_t token, OpenCall& call) {
  if (!context_.limiter.empty()) return WaitForLimits(token, call);
  const wire::Message& envelope = call.message.envelope();
  if (Instance* instance = context_.instances.PickForDirect(envelope, {}))
    return Send(token, call, *instance);
  Fail(token, WhyNobodyTakes(envelope), wire::DID_NOT_RUN);
}

void DirectDispatcher::Send(uint64_t token, OpenCall& call, Instance& instance) {
  call.instance = instance.connection;
  ++instance.direct_calls;
  if (call.is_stream()) {
    ++instance.streams;
    ++running_streams_;
  }
  instance.direct_bytes += call.message.weight();
  if (const Millis left = call.deadline - context_.deps.now.steady; left != call.message.envelope().ttl_ms())
    call.message = call.message.With([&](wire::Message& envelope) { envelope.set_ttl_ms(left); });
  OutgoingDelivery delivery = context_.NewDelivery(instance, token, call.message.envelope().method());
  records::EncodedMessage delivered = call.message;
  context_.recorder.OnDeliver(call.delivery, delivered);
  if (call.key().empty())
    return context_.deps.effects.immediate.AddDelivery(instance.connection, delivery.fields, {&delivered, 1},
                                                       delivery.may_join_run);
  // The key's last outcome must be on disk before the next handler starts.
  keys_[call.key()].running = true;
  delivery.messages.push_back(std::move(delivered));
  context_.states.SendAfter(context_.deps.effects.next_commit, std::move(delivery), call.key());
}

absl::Status DirectDispatcher::WhyNobodyTakes(const wire::Message& call) const {
  const std::string& method = call.method();
  const std::string& name = context_.queue.name();
  const Instance* any = context_.instances.AnyActive();
  if (any == nullptr) {
    return absl::UnavailableError(absl::StrCat("no instance of application \"", name,
                                               "\" is running on node \"", context_.deps.settings.node,
                                               "\""));
  }
  if (any->router_batch > 0)
    return absl::UnimplementedError(
        absl::StrCat("application \"", name, "\" is a router, and takes no direct calls"));
  if (context_.instances.AnyWith(method) == nullptr) return NoSuchMethod(name, *any, method);
  if (call.streaming() != wire::UNARY && !context_.instances.AnyTakesStreams(method)) {
    return absl::UnimplementedError(
        absl::StrCat("no instance of application \"", name, "\" takes streaming calls of ", method));
  }
  return absl::ResourceExhaustedError(
      absl::StrCat("every instance of application \"", name, "\" is overloaded"));
}

void DirectDispatcher::ReleaseInstance(uint64_t token, const OpenCall& call) {
  context_.states.Recall(token);
  if (Instance* instance = context_.instances.Find(call.instance)) {
    --instance->direct_calls;
    if (call.is_stream()) {
      --instance->streams;
      --running_streams_;
    }
    instance->direct_bytes -= call.message.weight();
  }
}

DirectDispatcher::OpenCall DirectDispatcher::Remove(uint64_t token) {
  OpenCall call = std::move(open_.extract(token).mapped());
  ReleaseInstance(token, call);
  const bool was_limited = EndWaitForLimits(token, call);
  if (call.instance != 0 && !context_.limiter.empty()) {
    context_.CountEnd(call.message.envelope());
    owner_.Schedule();
  }
  if (const auto key = keys_.find(call.key()); key != keys_.end()) {
    if (key->second.waiting.erase(token) > 0) waiting_bytes_ -= call.message.weight();
    if (call.instance != 0 || was_limited) key->second.running = false;
    if (!key->second.running) context_.queue.ResumeKey(call.key());
    freed_.push_back(call.key());
    owner_.Schedule();
  }
  return call;
}

void DirectDispatcher::Fail(uint64_t token, const absl::Status& why, wire::Progress progress) {
  const OpenCall call = Remove(token);
  RecordFailure(call, why);
  calls_.Fail(call.caller, why, progress);
}

void DirectDispatcher::RecordFailure(const OpenCall& call, const absl::Status& why) {
  context_.recorder.OnDirectFailure(context_.instances.Find(call.instance), call.message.envelope(),
                                    call.delivery, why);
}

bool DirectDispatcher::Holds(const Instance& instance, uint64_t token) const {
  const auto found = open_.find(token);
  return found != open_.end() && found->second.instance == instance.connection;
}

bool DirectDispatcher::OfferToAnother(uint64_t token) {
  OpenCall& call = open_.find(token)->second;
  if (call.deadline <= context_.deps.now.steady || calls_.HasStreamed(call.caller)) return false;
  call.unreached.push_back(call.instance);
  Instance* other = context_.instances.PickForDirect(call.message.envelope(), call.unreached);
  if (other == nullptr) return false;
  ReleaseInstance(token, call);
  Send(token, call, *other);
  return true;
}

bool DirectDispatcher::OnOutcome(const Instance& instance, wire::Outcome& outcome) {
  const bool is_unreached =
      outcome.verdict() == wire::Outcome::UNREACHED && outcome.error().progress() == wire::DID_NOT_RUN;
  const bool is_for_another_release = outcome.verdict() == wire::Outcome::SKIP ||
                                      (outcome.verdict() == wire::Outcome::RETRY && outcome.hold());
  if ((is_unreached || is_for_another_release) && OfferToAnother(outcome.token())) return false;
  const OpenCall call = Remove(outcome.token());
  context_.recorder.OnDirectOutcome(&instance, call.message.envelope(), call.delivery, outcome);
  if (outcome.verdict() != wire::Outcome::DONE) {
    calls_.EndSpan(call.caller, ErrorCode(outcome.error()));
    wire::Result& result = calls_.Answer(call.caller, outcome.error().ByteSizeLong());
    *result.mutable_error() = std::move(*outcome.mutable_error());
    if (outcome.has_metadata()) *result.mutable_metadata() = outcome.metadata();
    return false;
  }
  const bool has_effects = HasEffects(outcome);
  if (has_effects && !context_.HasRoomFor(outcome, /*reply_bytes=*/0, /*freed_bytes=*/0)) {
    calls_.Fail(call.caller,
                absl::ResourceExhaustedError("the broker has no room for what the handler stored and sent"),
                wire::RAN);
    return false;
  }
  if (outcome.has_saga_end())
    context_.deps.ended_sagas.Add(context_.queue.name(), call.message.envelope(), outcome.saga_end());
  if (has_effects) context_.CommitEffects(outcome, call.key());
  wire::Result& result = calls_.Answer(call.caller, outcome.reply().size(),
                                       /*after_commit=*/has_effects || !outcome.cancels().empty());
  if (!outcome.reply().empty()) result.set_payload(std::move(*outcome.mutable_reply()));
  if (outcome.has_metadata()) *result.mutable_metadata() = outcome.metadata();
  return true;
}

void DirectDispatcher::OnInstanceGone(const Instance& instance) {
  std::vector<uint64_t> lost;
  for (const auto& [token, call] : open_) {
    if (call.instance == instance.connection) lost.push_back(token);
  }
  const absl::Status why = absl::UnavailableError(absl::StrCat(
      "the instance of application \"", context_.queue.name(), "\" went away before it answered"));
  for (const uint64_t token : lost) Fail(token, why, wire::MAY_HAVE_RUN);
}

wire::Progress DirectDispatcher::Withdraw(uint64_t token) {
  const bool unsent = context_.states.Recall(token);
  const OpenCall call = Remove(token);
  RecordFailure(call, calls_.WhyWithdrawn(call.deadline));
  if (call.instance == 0 || unsent) return wire::DID_NOT_RUN;
  // The cancellation waits for the commit if the delivery did, so that it cannot overtake the delivery.
  Effects& effects = context_.deps.effects;
  (call.key().empty() ? effects.immediate : effects.after_commit).To(call.instance).add_cancellations(token);
  return wire::MAY_HAVE_RUN;
}

bool DirectDispatcher::HasPlaceForStream() const {
  const uint64_t max_running = context_.settings.max_running();
  return max_running <= 1 || running_streams_ + 1 < max_running;
}

void DirectDispatcher::PassOn(uint64_t token, wire::StreamPart&& part) {
  stream_requests_ += part.items_size();
  part.clear_call();
  part.set_token(token);
  wire::Frame& frame = context_.deps.effects.immediate.To(open_.find(token)->second.instance, WeightOf(part));
  *frame.add_request_parts() = std::move(part);
}

void DirectDispatcher::OnReplyPart(ConnectionId instance, wire::StreamPart&& part) {
  const auto found = open_.find(part.token());
  if (found == open_.end() || found->second.instance != instance) return;
  stream_replies_ += part.items_size();
  calls_.OnReplyPart(found->second.caller, std::move(part));
}

void DirectDispatcher::DescribeStreams(admin::ApplicationStatus& status) const {
  status.set_open_streams(running_streams_);
  status.set_stream_requests(stream_requests_);
  status.set_stream_replies(stream_replies_);
}

bool DirectDispatcher::EndStreams(KeyFilter filter, const absl::Status& why) {
  std::vector<std::pair<uint64_t, CallKey>> streams;
  bool has_others = false;
  for (const auto& [token, call] : open_) {
    if (call.key().empty() || !filter(call.key())) continue;
    call.is_stream() ? void(streams.emplace_back(token, call.caller)) : void(has_others = true);
  }
  for (const auto& [token, caller] : streams) calls_.Fail(caller, why, Withdraw(token));
  return has_others;
}

bool DirectDispatcher::IsRunning(const std::string& key) const {
  const auto found = keys_.find(key);
  return found != keys_.end() && found->second.running;
}

void DirectDispatcher::Resume(const std::string& key) {
  const auto found = keys_.find(key);
  if (found == keys_.end() || found->second.running) return;
  std::set<uint64_t>& waiting = found->second.waiting;
  if (waiting.empty()) {
    keys_.erase(found);
    return;
  }
  if (context_.queue.IsKeyTaken(key)) return;
  const uint64_t token = waiting.extract(waiting.begin()).value();
  OpenCall& call = open_.find(token)->second;
  waiting_bytes_ -= call.message.weight();
  if (call.deadline > context_.deps.now.steady) return Start(token, call);
  Fail(token, absl::DeadlineExceededError("the deadline passed while the call's key was busy"),
       wire::DID_NOT_RUN);
}

void DirectDispatcher::ResumeFreed() {
  for (const std::string& key : std::exchange(freed_, {})) Resume(key);
}

}  // namespace waybill::core
