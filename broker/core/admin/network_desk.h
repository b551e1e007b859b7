#pragma once

#include "broker/core/network/network.h"
#include "broker/core/network/transits.h"
#include "broker/core/routing/post_office.h"

namespace waybill::core {

// Admin requests about nodes, links, routes and schemas. Each is over at once.
class NetworkDesk {
 public:
  NetworkDesk(Commons& commons, Directory& directory, Network& network, Transits& transits, PostOffice& post)
      : commons_(commons), directory_(directory), network_(network), transits_(transits), post_(post) {}

  absl::StatusOr<admin::Response> Ask(const admin::Request& request);
  void Describe(admin::NodeStatus& status);

 private:
  absl::Status ChangePlan(const admin::Request& request);
  absl::StatusOr<admin::Response> Explain(wire::Message message);
  absl::StatusOr<admin::Response> GetSchema(const std::string& address);
  void DescribeNodes(admin::NodeStatus& status);

  Commons& commons_;
  Directory& directory_;
  Network& network_;
  Transits& transits_;
  PostOffice& post_;
};

}  // namespace waybill::core
