#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "broker/core/partitions/partition_calls.h"
#include "broker/core/partitions/partition_context.h"
#include "broker/core/partitions/partition_flush.h"
#include "broker/core/partitions/partition_importer.h"
#include "broker/core/partitions/partition_receiver.h"
#include "broker/core/partitions/partition_router.h"
#include "broker/core/partitions/partition_sender.h"
#include "broker/core/partitions/partition_survey.h"
#include "broker/core/partitions/state_sweeper.h"
#include "broker/core/partitions/subscription_check.h"
#include "broker/core/queue/queue_observer.h"
#include "broker/storage/records/startup_state.h"

namespace waybill::core {

// All that a node does for one partitioned application, whether it runs a part of it or only sends to it.
class PartitionedApplication final : public Task, private PartitionGate {
 public:
  // `may_have_sent` is false on a node that has never run before.
  PartitionedApplication(const PartitionDeps& deps, const std::string& name,
                         const PartitionCalls::Handler& call_handler, const records::StartupState& saved,
                         bool may_have_sent);

  // False if the file has taken `partitions` back before there was a map. A map is for good.
  bool is_partitioned() const { return context_.has_map() || context_.declared.has_value(); }
  PartitionContext& context() { return context_; }
  PartitionRouter& router() { return router_; }
  PartitionCalls& calls() { return calls_; }
  PartitionSender& sender() { return sender_; }

  admin::PartitionMap Describe() const;
  // For a message that belongs to no partition.
  std::string AnyNode();

  // Null unless the file has it as partitioned.
  void SetDeclared(const admin::ApplicationSettings* declared);
  void OnProfileReceived(const std::string& node);
  // If this fails, it has changed nothing.
  absl::Status OnControl(Control& control, const std::string& from);

 private:
  void Step(Wakeup& wakeup) override;
  void PrepareCommit() override;
  void OnControlWithMap(const Control& control, const std::string& from);
  void RetryControl(Entry& entry);
  std::string WaitingFor() const;
  void Advertise();
  void WarnOfIgnoredSettings() const;

  bool MayRun(const wire::Message& envelope) const override;
  void Divert(Entry& entry) override;
  void OnPlaced(const wire::Message& envelope) override { sender_.OnPlaced(envelope); }

  PartitionContext context_;
  PartitionRouter router_;
  PartitionCalls calls_;
  PartitionSurvey survey_{context_};
  PartitionFlush flush_{context_, router_};
  PartitionSender sender_{context_, router_};
  PartitionReceiver receiver_{context_};
  PartitionImporter importer_{context_};
  StateSweeper sweeper_{context_};
  SubscriptionCheck subscription_check_{context_};
  std::string advertised_;
  uint32_t last_spread_ = 0;
};

}  // namespace waybill::core
