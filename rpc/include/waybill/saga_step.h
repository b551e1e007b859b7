#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "waybill/context.h"

namespace waybill {

class SagaState;
namespace internal {

class SagaRules;

// An undo that the running rule has noted.
struct StepUndo {
  Address to{};
  std::string key{};
  // The number in the id of the handler's last send before it, or zero.
  uint64_t last_send = 0;
};

}  // namespace internal

// What becomes of an event that has no saga, or that the saga's present phase has no rule for.
enum class Unexpected : uint8_t {
  // FAILED_PRECONDITION: a dead letter, unless the caller asked for the result.
  kFail,
  kIgnore,
  // For events that may come too early: a copy is queued again with the same key after 1 s, 2 s, 4 s and so
  // on, so that later events can pass it. After 10 times, about 17 minutes, it is a dead letter. The copy
  // keeps the headers, but not the sender or the topic.
  kPostpone,
};

// What one of a saga's rules can do. It all commits together, when the rule returns.
class SagaStep {
 public:
  // For Send() and Publish().
  Context& context() const { return *context_; }

  // As Context::Request(), but persistent by default. A request without a key takes the saga's. The saga
  // handles the reply once: as soon as it is in a phase with a rule for `continuation`. A new request with
  // that continuation discards replies that still wait for their phase.
  template <typename Req, typename Resp>
  void Request(const Address& to, const Method<Req, Resp>& rpc, const Req& request,
               const Method<Resp, google::protobuf::Empty>& continuation, CallOptions options = {}) {
    if (options.key.empty()) options.key = KeyFor(rpc, request);
    if (!options.delivery) options.delivery = Delivery::kPersistent;
    Await(context_->Request(to, rpc, request, continuation, options), continuation.name);
  }

  // Notes a call that Compensate() is to make. It belongs to the request or send that this rule makes to the
  // same address, before or after. The undo goes where that request went, withdraws it if it has not run,
  // and waits for it if it is running. Then the undo runs in any case, so its handler must cope when there
  // is nothing to undo.
  template <typename Req, typename Resp>
  void Undo(const Address& to, const Method<Req, Resp>& rpc, const Req& request) {
    NoteUndo(to, rpc.name, request, KeyFor(rpc, request));
  }

  // Each ends the saga, cancels its timer and removes its state.
  void Complete();
  // Also sends the noted undos, the newest first.
  void Compensate(absl::Status why);

 protected:
  void Become(const std::string& phase, absl::Duration timeout);
  const std::string& phase_name() const;
  google::protobuf::Message& untyped_data() const { return *data_; }

 private:
  friend class internal::SagaRules;

  SagaStep(Context& context, SagaState& state, google::protobuf::Message& data)
      : context_(&context), state_(&state), data_(&data), last_send_before_rule_(LastSend()) {}

  template <typename Req, typename Resp>
  std::string KeyFor(const Method<Req, Resp>& rpc, const Req& request) const {
    std::string key = rpc.key_of == nullptr ? std::string() : rpc.key_of(request);
    return key.empty() ? context_->key() : key;
  }
  void Await(const MessageId& request, std::string_view continuation);
  void NoteUndo(const Address& to, std::string_view rpc, const google::protobuf::Message& request,
                std::string key);
  // The number in the id of the handler's last send, or zero. These numbers rise.
  uint64_t LastSend() const;
  // Ties the undos of the rule that has just run to that rule's requests.
  void EndRule();
  void StopTimer();
  void SendUndos();
  // Keeps the reply that is being handled, if the saga waits for it.
  void KeepReply(const google::protobuf::Message& reply);
  // False once the event has been postponed too often.
  bool Postpone(const google::protobuf::Message& event);

  Context* context_;
  SagaState* state_;
  google::protobuf::Message* data_;
  // Set once the saga is to end: OK, or why it is compensated.
  std::optional<absl::Status> ending_;
  // What LastSend() gave before the running rule, and the undos that the rule has noted.
  uint64_t last_send_before_rule_ = 0;
  std::vector<internal::StepUndo> rule_undos_;
};

namespace internal {

inline constexpr Method<google::protobuf::Empty, google::protobuf::Empty> kSagaTimeout{
    .name = "waybill.Saga/OnTimeout", .delivery = Delivery::kPersistent};
// From the broker, when an admin tells the saga to compensate.
inline constexpr Method<google::protobuf::Empty, google::protobuf::Empty> kSagaCompensate{
    .name = "waybill.Saga/OnCompensate", .delivery = Delivery::kPersistent};

// The part of Saga<Data, Phase> that does not depend on the types.
class SagaRules {
 public:
  using Rule = std::function<void(SagaStep&, const google::protobuf::Message& event)>;
  using FailureRule = std::function<void(SagaStep&, const absl::Status&)>;

  absl::Status Handle(Context& context, std::string_view rpc, const google::protobuf::Message& event,
                      google::protobuf::Message& data) const;

  // By phase and method. A rule that starts a saga has an empty phase.
  std::map<std::pair<std::string, std::string>, Rule> rules;
  std::map<std::string, FailureRule> failure_rules;
  // The type of each method's argument.
  std::map<std::string, const google::protobuf::Message*> arguments;
  FailureRule on_compensated;
  Unexpected unexpected = Unexpected::kFail;
  std::vector<std::string> former_data_names;
  // The map gives the present name for a former one.
  const google::protobuf::EnumDescriptor* phases = nullptr;
  std::map<std::string, std::string> former_phase_names;

 private:
  // See saga_phases.cc.
  absl::Status ResolvePhase(const std::string& key, SagaState& state) const;
  void NotePhaseNumber(SagaState& state) const;

  const Rule* Find(const SagaStep& step, std::string_view rpc) const;
  absl::Status Apply(SagaStep& step, std::string_view rpc, const google::protobuf::Message& event) const;
  void OnTimeout(SagaStep& step, const google::protobuf::Message& event) const;
  static absl::Status OnCompensate(SagaStep& step);
  void HandleKeptReplies(SagaStep& step) const;
  absl::Status OnUnexpected(SagaStep& step, std::string_view rpc,
                            const google::protobuf::Message& event) const;
};

}  // namespace internal
}  // namespace waybill
