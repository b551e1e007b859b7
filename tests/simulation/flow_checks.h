#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "broker/core/effects.h"
#include "tests/simulation/model.h"
#include "waybill/admin.pb.h"
#include "waybill/wire.pb.h"

namespace waybill::simulation {

// Watches the frames of one machine, and checks that the queued deliveries of kWork keep within its limits.
// It also numbers those deliveries, for the checks of fairness.
class FlowChecks {
 public:
  FlowChecks(World& world, Model& model) : world_(world), model_(model) {}

  // `limits` are the settings of kWork.
  void OnSent(core::ConnectionId connection, const wire::Frame& frame,
              const admin::ApplicationSettings& limits);
  void OnReceived(core::ConnectionId connection, const wire::Frame& frame);
  void OnClosed(core::ConnectionId connection) { instances_.erase(connection); }
  void OnCrash();

 private:
  struct Instance {
    uint64_t client = 0;
    uint32_t round = 0;
    // By token: the tenant.
    std::map<uint64_t, std::string> held;
  };

  void CheckRunning(const std::string& tenant, const admin::ApplicationSettings& limits);
  // An empty tenant stands for the whole application.
  void CheckRate(const std::string& tenant, const std::string& rate, uint32_t burst);

  World& world_;
  Model& model_;
  std::map<core::ConnectionId, Instance> instances_;
  // By tenant: when the starts so far would have ended, had they kept the pace.
  std::map<std::string, Millis> paced_until_;
};

}  // namespace waybill::simulation
