#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "google/protobuf/generated_enum_reflection.h"
#include "waybill/event.h"
#include "waybill/saga_step.h"
#include "waybill/service.h"

namespace waybill {

// A state machine for each key, which lives in the broker's store: a service to add to an application,
// at most one to each. `Data` is a protobuf message, and `Phase` a protobuf enum.
//
// Its events are one-way methods of one service, and typed events (EventOf<T>()); their keys say which saga
// they are for. Give all the rules before the application starts. A rule that throws is tried again.
//
//   Saga<Order, Phase> saga("shop.Orders");
//   saga.StartOn(OrdersMethods::kPlace, [](auto& step, const Order& order) {
//     step.Request("Stock", StockMethods::kReserve, order, OrdersMethods::kOnReserved);
//     step.Undo("Stock", StockMethods::kRelease, order);
//     step.Become(RESERVING, absl::Minutes(5));
//   });
//   saga.In(RESERVING).On(OrdersMethods::kOnReserved, [](auto& step, const auto&) { step.Complete(); });
template <typename Data, typename Phase>
class Saga : public Service {
 public:
  class Step : public SagaStep {
   public:
    explicit Step(const SagaStep& untyped) : SagaStep(untyped) {}

    Data& data() const { return static_cast<Data&>(untyped_data()); }
    // Enters a phase, and cancels the last one's timer. If the saga is still there after `timeout`, that
    // phase's OnTimeout() rule runs.
    void Become(Phase phase, absl::Duration timeout = absl::InfiniteDuration()) {
      SagaStep::Become(NameOf(phase), timeout);
    }
  };

  template <typename Event>
  using EventMethod = Method<Event, google::protobuf::Empty>;
  template <typename Event>
  using Rule = std::type_identity_t<std::function<void(Step&, const Event&)>>;

  // The rules of one phase.
  class PhaseRules {
   public:
    template <typename Event>
    PhaseRules& On(const EventMethod<Event>& event, Rule<Event> rule) {
      saga_.Add(phase_, event, std::move(rule));
      return *this;
    }
    // For a request that fails, expires or becomes a dead letter while this phase has a rule for its
    // reply. Without it, the saga compensates.
    PhaseRules& OnFailure(Rule<absl::Status> rule) {
      saga_.rules_.failure_rules[phase_] = Untyped<absl::Status, absl::Status>(std::move(rule));
      return *this;
    }
    // Without it, the saga compensates.
    PhaseRules& OnTimeout(std::function<void(Step&)> rule) {
      return On(internal::kSagaTimeout,
                [rule = std::move(rule)](Step& step, const google::protobuf::Empty&) { rule(step); });
    }

   private:
    friend class Saga;
    PhaseRules(Saga& saga, std::string phase) : saga_(saga), phase_(std::move(phase)) {}

    Saga& saga_;
    std::string phase_;
  };

  // `hosted` is the "pkg.Service" of its methods. A saga that takes only typed events needs none.
  explicit Saga(std::string_view hosted = {}) : Service(hosted, "") {
    rules_.phases = google::protobuf::GetEnumDescriptor<Phase>();
    Listen(internal::kSagaTimeout);
    Listen(internal::kSagaCompensate);
  }

  // For an event whose key has no saga. The rule must enter a phase or end the saga.
  template <typename Event>
  void StartOn(const EventMethod<Event>& event, Rule<Event> rule) {
    Add("", event, std::move(rule));
  }

  PhaseRules In(Phase phase) { return PhaseRules(*this, NameOf(phase)); }

  // Runs when a saga compensates, in the same commit: to tell someone, say.
  void OnCompensated(Rule<absl::Status> rule) {
    rules_.on_compensated = Untyped<absl::Status, absl::Status>(std::move(rule));
  }
  // Replies, failures and timeouts that come too late are always ignored.
  void WhenUnexpected(Unexpected policy) { rules_.unexpected = policy; }

  // For a `Data` type that was renamed: sagas whose data is stored under `former_name`, such as
  // "shop.Purchase", go on. Without it, their events fail for good with FAILED_PRECONDITION.
  void DataRenamedFrom(std::string former_name) {
    rules_.former_data_names.push_back(std::move(former_name));
  }

  // A phase that is renamed and keeps its number needs nothing, and neither does one that keeps its name.
  // This is for a phase that has changed in both or was removed, and for sagas that release 0.1 stored last:
  // those in `former_name` go on in `phase`. A saga in a phase that is unknown is held until a release knows
  // it.
  void PhaseRenamedFrom(std::string former_name, Phase phase) {
    rules_.former_phase_names[std::move(former_name)] = NameOf(phase);
  }

 private:
  static std::string NameOf(Phase phase) {
    return std::string(google::protobuf::GetEnumDescriptor<Phase>()->FindValueByNumber(phase)->name());
  }

  template <typename Event, typename Base>
  static auto Untyped(Rule<Event> rule) {
    return [rule = std::move(rule)](SagaStep& untyped, const Base& event) {
      Step step(untyped);
      rule(step, static_cast<const Event&>(event));
      untyped = static_cast<const SagaStep&>(step);
    };
  }

  template <typename Event>
  void Add(const std::string& phase, const EventMethod<Event>& event, Rule<Event> rule) {
    rules_.rules[{phase, std::string(event.name)}] =
        Untyped<Event, google::protobuf::Message>(std::move(rule));
    Listen(event);
  }

  template <typename Event>
  void Listen(const EventMethod<Event>& event) {
    if (!rules_.arguments.emplace(event.name, &Event::default_instance()).second) return;
    Serve(event, [this, name = event.name](Context& context, const Event& request,
                                           Responder<google::protobuf::Empty> responder) {
      Data data;
      responder.Finish(rules_.Handle(context, name, request, data));
    });
  }

  internal::SagaRules rules_;
};

}  // namespace waybill
