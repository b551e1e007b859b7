#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "broker/core/account.h"
#include "waybill/admin.pb.h"
#include "waybill/message.pb.h"

namespace waybill::core {

// The accounts, endpoints and schemas that the gateways need. It is immutable: a new one replaces it.
struct Catalog {
  std::string node;
  std::vector<Account> accounts;
  // Those of this node that have endpoints.
  std::vector<admin::ApplicationSettings> with_endpoints;
  // For each "pkg.Service" that an application's `services` setting names, those applications.
  std::map<std::string, std::set<std::string>> assigned;
  // By APPLICATION@NODE, what the instances of each application in the network last hosted. A schema that
  // has not changed keeps its pointer.
  std::map<std::string, std::shared_ptr<const wire::Schema>> hosted;
  // By APPLICATION, the services that it hosts only according to a schema that an operator has given. Such a
  // file may also declare the services of others.
  std::map<std::string, std::set<std::string>> only_declared;
};

}  // namespace waybill::core
