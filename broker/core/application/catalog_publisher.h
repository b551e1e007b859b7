#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "broker/core/application/application_registry.h"
#include "broker/core/catalog.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/effects.h"
#include "broker/core/now.h"
#include "broker/core/settings.h"
#include "broker/core/topology/adverts.h"
#include "broker/core/topology/network.h"
#include "waybill/address.h"
#include "waybill/message.pb.h"

namespace waybill::core {

// Publishes a new Catalog after a change of the settings, the applications or their schemas.
class CatalogPublisher final : public Task, private Network::Observer {
 public:
  struct Deps {
    Scheduler& scheduler;
    const Settings& settings;
    const Now& now;
    Effects& effects;
    ApplicationRegistry& applications;
    Network& network;
  };

  explicit CatalogPublisher(const Deps& deps);

  // The schema of some application in the network that hosts "pkg.Service", or null.
  std::shared_ptr<const wire::Schema> SchemaWith(std::string_view service) const;
  // The same, but that of the application at `address` if it hosts the service. A route may lead elsewhere.
  std::shared_ptr<const wire::Schema> SchemaFor(const Address& address, std::string_view service) const;

 private:
  void OnTopologyChanged() override { OnSchemaChanged(); }
  void OnSchemaChanged() override;
  void Step(Wakeup& wakeup) override;
  void AddApplications(Catalog& catalog);
  void AddSchemas(Catalog& catalog);

  const Deps deps_;
  bool stale_ = true;
  uint64_t applications_version_ = 0;
  Millis next_publish_ = 0;
  // By the names and tags of their adverts.
  std::map<std::pair<Adverts::Name, uint64_t>, std::shared_ptr<const wire::Schema>> schemas_;
  std::map<std::string, std::shared_ptr<const wire::Schema>, std::less<>> by_service_;
};

}  // namespace waybill::core
