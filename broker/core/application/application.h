#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "broker/core/application/direct_desk.h"
#include "broker/core/application/queued_desk.h"
#include "broker/core/application/workplace.h"
#include "broker/core/callers.h"
#include "broker/core/calls/direct_calls.h"
#include "broker/core/network/network.h"
#include "broker/core/queue/queue.h"

namespace waybill::core {

// How a connection ended.
enum class Parting : uint8_t {
  // It said goodbye or came back on another connection, so nothing that it held is to blame.
  kOrderly,
  kAbrupt,
};

// What applications need of the rest of the node.
struct Services {
  // Looks the messages up, then calls the function, and removes them if that returns true.
  using Canceller = std::function<void(std::vector<wire::Id>, Callers, std::function<bool()>)>;

  Commons& commons;
  Endings& endings;
  DirectCalls& calls;
  Mailbag& mailbag;
  Network& network;
  Canceller cancel;
};

// A named receiver on this node: its settings, its queue and its instances.
class Application final : public Task {
 public:
  Application(const Services& services, const std::string& name, storage::Application record,
              const records::SavedQueue& saved);

  const std::string& name() const { return queue_.name(); }
  Queue& queue() { return queue_; }
  const admin::ApplicationSettings& settings() const { return place_.settings; }
  const Instances& instances() const { return place_.instances; }
  admin::ApplicationStatus::Origin origin() const;
  admin::ApplicationStatus Describe() const;
  std::vector<wire::Subscription> Subscriptions() const;
  bool IsHandling(const std::string& key) const { return queue_.IsTaken(key) || direct_.IsRunning(key); }

  // Null if the file does not declare it.
  void SetFileSettings(const admin::ApplicationSettings* settings);
  void SetAddedSettings(const admin::ApplicationSettings& settings);
  absl::Status ChangeSubscription(const std::string& pattern, bool remove);
  void Save();
  // Erases its records, if it holds nothing.
  absl::Status Dissolve();

  // RESOURCE_EXHAUSTED if the queue is at a limit.
  absl::Status CheckRoom(size_t payload_bytes) const;
  // PERMISSION_DENIED if its `callers` leave the sender out.
  absl::Status CheckCaller(const wire::Message& message) const;
  void Call(const CallKey& caller, wire::Message&& message);

  // From a connection of its own.
  absl::Status OnOffer(ConnectionId connection, const wire::Offer& offer, const wire::Credit& credit);
  void Introduce(ConnectionId connection, std::string description, Millis since);
  void OnCredit(ConnectionId connection, const wire::Credit& credit);
  // The outcome may cancel only messages of `callers`.
  void OnOutcome(ConnectionId connection, wire::Outcome& outcome, Callers callers);
  void OnClosed(ConnectionId connection, Parting parting);

 private:
  void Step(Wake& wake) override;
  void Seal() override;
  void Apply();
  void Register(const wire::Offer& offer);
  bool Settle(ConnectionId connection, wire::Outcome& outcome);

  const Services& services_;
  Commons& commons_;
  storage::Application record_;
  uint64_t direct_calls_ = 0;
  std::optional<admin::ApplicationSettings> from_file_;

  Queue queue_;
  Workplace place_{commons_, queue_, services_.mailbag, {commons_, *this, queue_.name(), record_.stateful()}};
  DirectDesk direct_;
  QueuedDesk queued_{place_, direct_};
};

}  // namespace waybill::core
