#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "broker/server/broker.h"
#include "broker/storage/store/memory_store.h"
#include "tests/support/loopback.h"
#include "waybill/admin.h"
#include "waybill/client.h"

namespace waybill::network_test {

// One node's broker in this process, on the machine's clocks. Its port and its store outlast a restart.
// A step that fails throws.
class Site {
 public:
  explicit Site(const std::string& name);

  const std::string& name() const { return config_.settings.node; }
  const std::string& address() const { return port_.address(); }

  // What its configuration file would say. A change counts from the next Start() or Reload().
  config::Config& config() { return config_; }
  core::Settings& settings() { return config_.settings; }
  // Declares a link to a node or a fleet, which it dials if there is an address.
  void DeclareNeighbour(const std::string& neighbour, const std::string& address = "");
  admin::ApplicationSettings& DeclareApplication(const std::string& application);

  void Start();
  void Stop() { broker_.reset(); }
  void Reload();
  // To copy or replace, while the broker is stopped.
  store::Batch Backup() const;
  void Restore(const store::Batch& backup);

  Client Connect(std::string_view application = "Sender") const;
  admin::NodeStatus Status() const;

 private:
  test_support::LoopbackPort port_;
  config::Config config_;
  std::unique_ptr<store::Store> store_ = std::make_unique<store::MemoryStore>();
  std::unique_ptr<server::Broker> broker_;
};

// Asks the broker at `address` through a connection of its own.
admin::NodeStatus StatusAt(const std::string& address);

// What a node's status says. Each gives a default value for what the node does not know.
admin::ApplicationStatus ApplicationIn(const admin::NodeStatus& status, std::string_view name);
admin::KnownNode NodeIn(const admin::NodeStatus& status, std::string_view name);
admin::LinkStatus LinkIn(const admin::NodeStatus& status, std::string_view neighbour);
// How many messages wait to go to other nodes.
uint64_t BacklogIn(const admin::NodeStatus& status);

}  // namespace waybill::network_test
