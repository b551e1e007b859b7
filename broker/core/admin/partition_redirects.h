#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "broker/core/admin/node_questions.h"
#include "broker/core/admin/partition_scope.h"
#include "broker/core/common/admin_responder.h"
#include "broker/core/partitions/partitions.h"
#include "broker/core/queue/queue_registry.h"
#include "broker/core/settings.h"
#include "broker/core/topology/network.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

class PartPage;

// Makes admin requests treat a partitioned application as one. A request that names a node is about that
// node's part alone.
class PartitionRedirects {
 public:
  struct Deps {
    Scheduler& scheduler;
    const Settings& settings;
    const Now& now;
    Network& network;
    const QueueRegistry& queues;
    const Partitions& partitions;
    // Answers a question as it stands, or passes it on to the node that it names.
    NodeQuestions::Sender ask_one;
  };

  explicit PartitionRedirects(Deps deps);

  // Returns false, and does nothing, if the question can be asked as it stands. `account` is as for
  // AdminService.
  bool Take(const wire::Question& question, const std::string& account, const AdminResponder& responder);

 private:
  const std::string& self() const { return deps_.settings.node; }
  // Null unless it is partitioned.
  const PartitionContext* Find(const std::string& application) const;
  // The application, or for an empty name every one that has a map.
  std::vector<const PartitionContext*> Covered(const std::string& application) const;
  ApplicationParts PartsOf(const std::string& application) const;

  bool TakeChangeOfSettings(const wire::Question& question, const std::string& account,
                            const AdminResponder& responder);
  bool TakeSchema(const wire::Question& question, const AdminResponder& responder) const;
  bool TakeMove(const wire::Question& question, const AdminResponder& responder) const;
  bool TakeForThisNode(const wire::Question& question, const RequestScope& scope,
                       const PartitionContext& context, const AdminResponder& responder) const;

  void AskStatus(const wire::Question& question, const AdminResponder& responder);
  void AskOwner(const wire::Question& question, const RequestScope& scope, const PartitionContext& context,
                const AdminResponder& responder);
  void AskEveryNode(const wire::Question& question, const ApplicationParts& parts,
                    const AdminResponder& responder);
  void AskNextPart(const wire::Question& question, const std::string& application,
                   const AdminResponder& responder);
  absl::Status CheckMayChange(const std::string& application, const PartPage& page) const;
  uint64_t SumOfEpochs(const std::string& application) const;
  // Asks `first`, and the others only if that does not have the message or the run.
  void Search(const wire::Question& question, const ApplicationPart& first, ApplicationParts others,
              const AdminResponder& responder);

  const Deps deps_;
  NodeQuestions questions_;
};

}  // namespace waybill::core
