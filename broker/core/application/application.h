#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "broker/core/application/application_schema.h"
#include "broker/core/application/direct_dispatcher.h"
#include "broker/core/application/dispatch_context.h"
#include "broker/core/application/instances.h"
#include "broker/core/application/queue_dispatcher.h"
#include "broker/core/application/rollout.h"
#include "broker/core/application/schema_gate.h"
#include "broker/core/application/subscriptions.h"
#include "broker/core/application/workflow_dispatcher.h"
#include "broker/core/calls/direct_calls.h"
#include "broker/core/common/admin_responder.h"
#include "broker/core/common/caller_filter.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/effects.h"
#include "broker/core/now.h"
#include "broker/core/queue/message_locator.h"
#include "broker/core/queue/queue.h"
#include "broker/core/queue/queue_observer.h"
#include "broker/core/topology/network.h"
#include "broker/storage/records/encoded_message.h"
#include "broker/storage/records/startup_state.h"
#include "waybill/storage.pb.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// How a connection ended.
enum class CloseKind : uint8_t {
  // The client said goodbye or came back on another connection, so nothing that it held is to blame.
  kOrderly,
  kAbrupt,
};

// A named receiver on this node: its settings, its queue and its instances.
class Application final : public QueueOwner {
 public:
  // Is told when an application's settings or subscriptions have changed.
  class Observer {
   public:
    virtual ~Observer() = default;
    virtual void OnApplicationChanged(const Application& application) = 0;
  };

  struct Deps {
    Scheduler& scheduler;
    const Queue::Deps& queues;
    DispatchContext::Deps dispatch;
    MessageLocator& locator;
    Network& network;
    admin::Drops& drops;
  };

  Application(const Deps& deps, Observer& observer, const std::string& name,
              const records::StartupState& saved);

  const std::string& name() const { return queue_.name(); }
  Queue& queue() { return queue_; }
  const admin::ApplicationSettings& settings() const { return context_.settings; }
  const Instances& instances() const { return context_.instances; }
  size_t CountWaitingCalls() const { return direct_.CountWaiting(); }
  const std::vector<wire::Subscription>& subscriptions() const { return subscriptions_.all(); }
  const ApplicationSchema& schema() const { return schema_; }
  WorkflowDispatcher& workflows() { return workflows_; }
  // False if it exists only because messages were sent to it.
  bool is_claimed() const;
  admin::ApplicationStatus::Origin origin() const;
  admin::ApplicationStatus Describe() const;
  void DescribeMethods(admin::ApplicationStatus& status) const { context_.recorder.DescribeMethods(status); }
  void DescribeWait(const Queue& queue, admin::MessageReport& report) const override;
  void InterruptHandler(uint64_t position) override { workflows_.InterruptHandler(position); }
  bool CancelStream(uint64_t position) override { return queued_.Cancel(position); }
  bool CancelRunOf(const records::FoundMessage& call, const std::string& reason) override {
    return workflows_.CancelRunOf(call, reason);
  }
  bool IsHandling(const std::string& key) const { return queue_.IsKeyTaken(key) || direct_.IsRunning(key); }

  // For the move of a partition.
  DirectDispatcher& direct() { return direct_; }
  // Its state may have been dropped since.
  bool has_state_or_runs() const {
    return context_.states.stateful() || queue_.counters().record().open_runs() > 0;
  }
  void WriteState(const std::string& key, const wire::State& state) {
    context_.states.Write(key, state);
    SchedulePrepareCommit();
  }

  // Null if the file does not declare it. Also follows a change of the accounts.
  void SetFileSettings(const admin::ApplicationSettings* settings);
  void SetAddedSettings(const admin::ApplicationSettings& settings);
  // Here and in OnOffer(), `account` is empty unless it is an application account.
  absl::Status ChangeSubscription(const admin::SubscriptionChange& change, const std::string& account);
  // A schema must have passed CheckGivenSchema(). Unless this fails, it answers now or later.
  absl::Status SetSchema(const admin::SchemaChange& change, const AdminResponder& responder);
  static absl::Status CheckGivenSchema(const wire::Schema& schema);
  void Save();
  // Fails unless it holds nothing.
  absl::Status EraseRecords();

  // RESOURCE_EXHAUSTED if the queue is at a limit.
  absl::Status CheckRoom(size_t payload_bytes) const;
  // The same if the message's tenant is.
  absl::Status CheckTenantRoom(const wire::Message& message) const {
    return context_.limiter.CheckRoom(message, queue_.fifos());
  }
  // PERMISSION_DENIED if its `callers` leave the sender out.
  absl::Status CheckCaller(const wire::Message& message) const;
  void Call(const CallKey& caller, wire::Message&& message);
  void OnReplyPart(ConnectionId connection, wire::StreamPart&& part) {
    direct_.OnReplyPart(connection, std::move(part));
  }

  bool drops_overflow() const { return settings().overflow() == admin::ApplicationSettings::DROP; }
  // Returns whether an event is to be dropped for want of room, and then counts it.
  bool DropsEvent(size_t payload_bytes);
  // An event from another node cannot be refused. While the queue is full it waits in the overflow queue.
  void PushRemoteEvent(records::QueuedMessage&& event);
  uint64_t overflow_bytes() const { return overflow_ ? overflow_->counters().quota_bytes() : 0; }

  // These are for its instances' connections. Unless OnOffer() fails, it answers now or later.
  absl::Status OnOffer(ConnectionId connection, const wire::Offer& offer, const wire::Credit& credit,
                       const std::string& account, const AdminResponder& responder);
  void SetDescription(ConnectionId connection, std::string description, Millis since);
  void OnCredit(ConnectionId connection, const wire::Credit& credit);
  void OnAcknowledgements(ConnectionId connection, const google::protobuf::RepeatedField<uint64_t>& tokens);
  // The outcome may cancel only messages of `callers`.
  void OnOutcome(ConnectionId connection, wire::Outcome& outcome, CallerFilter callers);
  // Comes before OnClosed(), for an instance that has not said goodbye.
  void ReportLost(ConnectionId connection, const absl::Status& why);
  void OnClosed(ConnectionId connection, CloseKind kind);

 private:
  void Step(Wakeup& wakeup) override;
  void PrepareCommit() override;
  void ApplySettings();
  void ApplyLimits();
  void ApplyQueueRules();
  // See application_instances.cc.
  void Activate(Instance& instance);
  void OnInstancesChanged();
  void UpdateRollout();
  void ApplyFileSchema(const wire::Schema* schema);

  bool Commit(ConnectionId connection, wire::Outcome& outcome);
  void CommitWithCancels(ConnectionId connection, wire::Outcome& outcome, CallerFilter callers);
  bool CommitAfterRouteLookups(ConnectionId connection, wire::Outcome& outcome);
  void FailDamagedDeliveries();
  void DrainOverflow(Wakeup& wakeup);

  const Deps& deps_;
  Observer& observer_;
  storage::Application record_;
  std::optional<admin::ApplicationSettings> from_file_;
  bool has_file_schema_ = false;
  // As OnInstancesChanged() last counted them.
  size_t active_instances_ = 0;
  uint64_t direct_calls_ = 0;
  uint64_t dropped_events_ = 0;
  Queue queue_;
  // Null until it is needed.
  std::unique_ptr<Queue> overflow_;
  Subscriptions subscriptions_{deps_.queues.settings, deps_.queues.effects, queue_.name(), record_};
  DispatchContext context_{
      deps_.dispatch, queue_, {deps_.queues.effects, *this, queue_.name(), record_.stateful()}};
  DirectDispatcher direct_{context_, *this};
  QueueDispatcher queued_{context_, direct_, *this};
  WorkflowDispatcher workflows_{context_, direct_, *this, record_};
  Rollout rollout_{context_, record_};
  ApplicationSchema schema_{context_, rollout_, deps_.network, record_};
  SchemaGate gate_{context_, deps_.queues.registry, rollout_, schema_, [this] { Save(); }};
};

}  // namespace waybill::core
