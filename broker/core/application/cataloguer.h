#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include "broker/core/application/directory.h"
#include "broker/core/network/network.h"

namespace waybill::core {

// Issues a new Catalog after a change.
class Cataloguer final : public Task, private Network::Observer {
 public:
  Cataloguer(Commons& commons, Directory& directory, Network& network);

 private:
  void OnNetworkChanged() override { OnSchemaChanged(); }
  void OnSchemaChanged() override;
  void Step(Wake& wake) override;
  void AddApplications(Catalog& catalog);
  void AddSchemas(Catalog& catalog);

  Commons& commons_;
  Directory& directory_;
  Network& network_;
  bool stale_ = true;
  Millis next_issue_ = 0;
  // By the names and tags of their adverts.
  std::map<std::pair<Adverts::Name, uint64_t>, std::shared_ptr<const wire::Schema>> schemas_;
};

}  // namespace waybill::core
