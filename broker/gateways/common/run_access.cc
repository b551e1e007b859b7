#include "broker/gateways/common/run_access.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "absl/strings/str_cat.h"
#include "broker/core/common/authorizer.h"
#include "rpc/wire/names.h"
#include "rpc/wire/topics.h"
#include "waybill/admin.h"

namespace waybill::gateway {
namespace {

bool IsPartitioned(Gateway& gateway, const Address& address) {
  core::Account own;
  own.name = core::kOwnAccount;
  own.role = core::Account::Role::kAdmin;
  const absl::StatusOr<ClientPool::Lease> client = gateway.LeaseClient(own, std::string(wire::kBrokerName));
  return client.ok() && Admin(**client).ListPartitions(std::string(address.application())).ok();
}

}  // namespace

absl::StatusOr<std::string> NodeOfRuns(Gateway& gateway, const core::Account& account,
                                       const Address& address) {
  if (absl::Status valid = address.Check(); !valid.ok()) return valid;
  admin::Request schema;
  schema.mutable_schema()->set_address(address.ToString());
  if (absl::Status allowed = core::Authorizer(account).CheckRequest(schema); !allowed.ok()) return allowed;
  const std::shared_ptr<const core::Catalog> catalog = gateway.broker().catalog();
  if (!catalog) return absl::UnavailableError("the broker is a standby, or its store is not open");
  std::string named(address.node());
  if (named == catalog->node || named == "this") return catalog->node;

  const std::string prefix = std::string(address.application()) + "@";
  std::vector<std::string> hosts;
  for (auto host = catalog->hosted.lower_bound(prefix);
       host != catalog->hosted.end() && host->first.starts_with(prefix); ++host)
    hosts.push_back(host->first.substr(prefix.size()));
  if (!named.empty()) {
    if (std::ranges::count(hosts, named) > 0) return named;
    return absl::NotFoundError(absl::StrCat("no instance of ", address.ToString(), " is known to have run"));
  }
  if (hosts.size() > 1 && IsPartitioned(gateway, address)) return "";
  if (hosts.empty() || std::ranges::count(hosts, catalog->node) > 0) return catalog->node;
  if (hosts.size() == 1) return hosts.front();
  return absl::FailedPreconditionError(absl::StrCat(hosts.size(), " nodes host ", address.ToString(),
                                                    "; name one, as in ", prefix, hosts.front()));
}

bool MasksReply(const core::Account& account, const std::string& source, const wire::RunReport& run) {
  if (account.role == core::Account::Role::kApplication) return false;
  return account.role == core::Account::Role::kReader || Address(run.caller()).application() != source;
}

}  // namespace waybill::gateway
