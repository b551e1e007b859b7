#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "broker/core/application/application_registry.h"
#include "broker/core/forwarding/transit_queues.h"
#include "broker/core/now.h"
#include "broker/core/queue/queue_registry.h"
#include "broker/core/routing/router.h"
#include "broker/core/settings.h"
#include "broker/core/topology/network.h"
#include "waybill/admin.pb.h"
#include "waybill/message.pb.h"

namespace waybill::core {

// Admin requests about nodes, links, routes and schemas. None needs a read of the store.
class NetworkRequests {
 public:
  struct Deps {
    const Settings& settings;
    const Now& now;
    const QueueRegistry& queues;
    ApplicationRegistry& applications;
    Network& network;
    const TransitQueues& transits;
    Router& router;
  };

  explicit NetworkRequests(const Deps& deps) : deps_(deps) {}

  absl::StatusOr<admin::Response> Ask(const admin::Request& request);
  void Describe(admin::NodeStatus& status);

 private:
  absl::Status ChangeConfig(const admin::Request& request);
  absl::StatusOr<admin::Response> Explain(wire::Message message);
  absl::StatusOr<admin::Response> GetSchema(const std::string& address);
  void DescribeNodes(admin::NodeStatus& status);

  const Deps deps_;
};

}  // namespace waybill::core
