#include "broker/core/application/direct_desk.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/application/deeds.h"
#include "broker/core/application/terms.h"

namespace waybill::core {
namespace {

constexpr size_t kMaxWaitingBytes = 64 * kMiB;

}  // namespace

void DirectDesk::Call(const CallKey& caller, wire::Message&& message) {
  const bool waits =
      !message.key().empty() && (keys_.contains(message.key()) || place_.queue.IsTaken(message.key()));
  if (waits && waiting_bytes_ >= kMaxWaitingBytes) {
    return calls_.Fail(caller, absl::ResourceExhaustedError("too many direct calls wait for their keys"),
                       wire::DID_NOT_RUN);
  }
  const uint64_t token = ++place_.last_token;
  calls_.Open(caller, message.ttl_ms(), *this, token);
  Taken& taken =
      taken_.emplace_hint(taken_.end(), token, Taken{caller, message.key(), wire::Weight(message)})->second;
  if (!waits) return Start(token, taken, std::move(message));
  keys_[taken.key].waiting.insert(token);
  waiting_bytes_ += taken.weight;
  taken.deadline = place_.commons.now.steady + message.ttl_ms();
  taken.waiting = std::make_unique<wire::Message>(std::move(message));
}

void DirectDesk::Start(uint64_t token, Taken& taken, wire::Message&& message) {
  Instance* instance = place_.instances.PickForDirect(message.method());
  if (instance == nullptr)
    return calls_.Fail(Remove(token).caller, WhyNobodyTakes(message.method()), wire::DID_NOT_RUN);
  taken.instance = instance->connection;
  ++instance->direct_calls;
  instance->direct_bytes += taken.weight;
  // The key's last outcome must be on disk before the next handler starts.
  const bool keyed = !taken.key.empty();
  if (keyed) keys_[taken.key].running = true;
  wire::Delivery& delivery =
      place_.Deliver(*instance, token, message.method(), taken.key, taken.weight, /*held=*/keyed);
  *delivery.add_messages() = std::move(message);
}

absl::Status DirectDesk::WhyNobodyTakes(const std::string& method) const {
  const std::string& name = place_.queue.name();
  const Instance* any = place_.instances.AnyActive();
  if (any == nullptr) {
    return absl::UnavailableError(absl::StrCat("no instance of application \"", name,
                                               "\" is running on node \"", place_.commons.settings.node,
                                               "\""));
  }
  if (any->router_batch > 0) {
    return absl::UnimplementedError(
        absl::StrCat("application \"", name, "\" is a router, and takes no direct calls"));
  }
  if (place_.instances.AnyWith(method) == nullptr) return NoSuchMethod(name, *any, method);
  return absl::ResourceExhaustedError(
      absl::StrCat("every instance of application \"", name, "\" is overloaded"));
}

DirectDesk::Taken DirectDesk::Remove(uint64_t token) {
  Taken taken = std::move(taken_.extract(token).mapped());
  place_.states.Recall(token);
  if (Instance* instance = place_.instances.Find(taken.instance)) {
    --instance->direct_calls;
    instance->direct_bytes -= taken.weight;
  }
  if (taken.waiting) waiting_bytes_ -= taken.weight;
  if (const auto line = keys_.find(taken.key); line != keys_.end()) {
    line->second.waiting.erase(token);
    if (taken.instance != 0) line->second.running = false;
    if (!line->second.running) place_.queue.Unstall(taken.key);
    freed_.push_back(taken.key);
    owner_.Stir();
  }
  return taken;
}

bool DirectDesk::Holds(const Instance& instance, uint64_t token) const {
  const auto found = taken_.find(token);
  return found != taken_.end() && found->second.instance == instance.connection;
}

bool DirectDesk::OnOutcome(wire::Outcome& outcome) {
  const Taken taken = Remove(outcome.token());
  if (outcome.verdict() != wire::Outcome::DONE) {
    wire::Result& result = calls_.Answer(taken.caller, outcome.error().ByteSizeLong());
    *result.mutable_error() = std::move(*outcome.mutable_error());
    if (outcome.has_metadata()) *result.mutable_metadata() = outcome.metadata();
    return false;
  }
  if (HasDeeds(outcome) && !place_.HasRoomFor(outcome)) {
    calls_.Fail(taken.caller,
                absl::ResourceExhaustedError("the broker has no room for what the handler stored and sent"),
                wire::RAN);
    return false;
  }
  place_.CommitDeeds(outcome, taken.key);
  const bool commits = HasDeeds(outcome) || !outcome.cancels().empty();
  wire::Result& result = calls_.Answer(taken.caller, outcome.reply().size(), /*held=*/commits);
  if (!outcome.reply().empty()) result.set_payload(std::move(*outcome.mutable_reply()));
  if (outcome.has_metadata()) *result.mutable_metadata() = outcome.metadata();
  return true;
}

void DirectDesk::OnInstanceGone(const Instance& instance) {
  std::vector<uint64_t> lost;
  for (const auto& [token, taken] : taken_) {
    if (taken.instance == instance.connection) lost.push_back(token);
  }
  const absl::Status why = absl::UnavailableError(
      absl::StrCat("the instance of application \"", place_.queue.name(), "\" went away before it answered"));
  for (const uint64_t token : lost) calls_.Fail(Remove(token).caller, why, wire::MAY_HAVE_RUN);
}

wire::Progress DirectDesk::Withdraw(uint64_t token) {
  const bool unsent = place_.states.Recall(token);
  const Taken taken = Remove(token);
  if (taken.instance == 0 || unsent) return wire::DID_NOT_RUN;
  // It takes the same way as the delivery, so as not to overtake it.
  Effects& effects = place_.commons.effects;
  (taken.key.empty() ? effects.prompt : effects.held).To(taken.instance).add_cancellations(token);
  return wire::MAY_HAVE_RUN;
}

bool DirectDesk::IsRunning(const std::string& key) const {
  const auto line = keys_.find(key);
  return line != keys_.end() && line->second.running;
}

void DirectDesk::Resume(const std::string& key) {
  const auto line = keys_.find(key);
  if (line == keys_.end() || line->second.running) return;
  std::set<uint64_t>& waiting = line->second.waiting;
  if (waiting.empty()) {
    keys_.erase(line);
    return;
  }
  if (place_.queue.IsTaken(key)) return;
  const uint64_t token = waiting.extract(waiting.begin()).value();
  Taken& taken = taken_.find(token)->second;
  const std::unique_ptr<wire::Message> message = std::move(taken.waiting);
  waiting_bytes_ -= taken.weight;
  message->set_ttl_ms(taken.deadline - place_.commons.now.steady);
  if (message->ttl_ms() > 0) return Start(token, taken, std::move(*message));
  calls_.Fail(Remove(token).caller,
              absl::DeadlineExceededError("the deadline passed while the call's key was busy"),
              wire::DID_NOT_RUN);
}

void DirectDesk::ResumeFreed() {
  for (const std::string& key : std::exchange(freed_, {})) Resume(key);
}

}  // namespace waybill::core
