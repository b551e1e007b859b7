#include "broker/gateways/common/gateway.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "broker/core/common/authorizer.h"
#include "rpc/wire/identity.h"
#include "rpc/wire/names.h"
#include "rpc/wire/topics.h"

namespace waybill::gateway {
namespace {

constexpr size_t kMaxSchemas = 4096;

absl::Status NotServing() {
  return absl::UnavailableError("the broker is not serving: it is a standby, or its store is not open");
}

admin::Request SchemaRequest(const Address& address) {
  admin::Request request;
  request.mutable_schema()->set_address(address.ToString());
  return request;
}

absl::Status CheckMayReadSchema(const core::Account& account, const Address& address) {
  return core::Authorizer(account).CheckRequest(SchemaRequest(address));
}

// Keeps only the services' names if this release of Protocol Buffers cannot read the files, as when one uses
// editions. Calls to the services then go ahead as they do without a schema.
absl::StatusOr<std::unique_ptr<view::Schema>> DecodeFilesOrNames(const wire::Schema& hosted) {
  if (auto whole = view::Schema::Hosted(hosted); whole.ok()) return whole;
  wire::Schema names;
  *names.mutable_services() = hosted.services();
  return view::Schema::Hosted(names);
}

// Removes those hosts, unless no other is left.
template <typename Predicate>
void AvoidHosts(std::set<std::string>& hosts, Predicate is_worse) {
  if (!std::ranges::all_of(hosts, is_worse)) std::erase_if(hosts, is_worse);
}

std::set<std::string> HostsOf(const core::Catalog& catalog, const std::string& service) {
  std::set<std::string> hosts;
  for (const auto& [address, schema] : catalog.hosted) {
    if (std::ranges::count(schema->services(), service, &wire::HostedService::name) > 0)
      hosts.insert(address);
  }
  const auto only_declares = [&](const std::string& host) {
    const auto found = catalog.only_declared.find(std::string(Address(host).application()));
    return found != catalog.only_declared.end() && found->second.contains(service);
  };
  AvoidHosts(hosts, only_declares);
  // Its `services` say which of the file's services it has.
  AvoidHosts(hosts, [&](const std::string& host) {
    const std::string application(Address(host).application());
    return only_declares(host) && std::ranges::any_of(catalog.assigned, [&](const auto& assigned) {
             return assigned.second.contains(application);
           });
  });
  return hosts;
}

}  // namespace

absl::StatusOr<core::Account> Gateway::Authenticate(const Credentials& credentials) const {
  const std::shared_ptr<const core::Catalog> catalog = broker_.catalog();
  if (!catalog) return NotServing();
  constexpr absl::string_view kScheme = "Bearer ";
  std::string token;
  if (absl::StartsWithIgnoreCase(credentials.authorization, kScheme)) {
    token = std::string(absl::StripAsciiWhitespace(credentials.authorization.substr(kScheme.size())));
  }
  return core::Authenticate(catalog->accounts, token, wire::AccountIn(credentials.certified_name));
}

void Gateway::PassOnAuthorization(const core::Account& account, std::string_view authorization,
                                  Headers& headers) const {
  // A reload may have removed the accounts since this credential proved one.
  if (authorization.empty() || account.name != core::kOwnAccount) return;
  const std::shared_ptr<const core::Catalog> catalog = broker_.catalog();
  if (catalog && catalog->accounts.empty()) headers["authorization"] = authorization;
}

absl::StatusOr<Client> Gateway::ClientFor(const core::Account& account, const std::string& application) {
  const absl::StatusOr<ClientPool::Lease> lease = LeaseClient(account, application);
  if (!lease.ok()) return lease.status();
  return **lease;
}

absl::StatusOr<ClientPool::Lease> Gateway::LeaseClient(const core::Account& account,
                                                       const std::string& application) {
  return clients_.Get(account.name, core::Authorizer(account).NameFor(application));
}

absl::StatusOr<Address> Gateway::Locate(const std::string& service) const {
  const std::shared_ptr<const core::Catalog> catalog = broker_.catalog();
  if (!catalog) return NotServing();
  const auto assigned = catalog->assigned.find(service);
  std::set<std::string> hosts =
      assigned != catalog->assigned.end() ? assigned->second : HostsOf(*catalog, service);
  // A host on this node is preferred, as it is for an address without a node.
  AvoidHosts(hosts, [&](const std::string& host) { return Address(host).node() != catalog->node; });
  if (hosts.size() == 1) {
    const Address host(*hosts.begin());
    return host.node() == catalog->node ? Address(host.application()) : host;
  }
  if (hosts.empty()) {
    return absl::UnimplementedError(absl::StrCat("no application is known to host the service ",
                                                 wire::Quoted(service),
                                                 "; name one with waybill-to, or in its `services`"));
  }
  return absl::FailedPreconditionError(absl::StrCat("several applications host ", service, ": ",
                                                    absl::StrJoin(hosts, ", "),
                                                    "; name one with waybill-to, or in its `services`"));
}

Gateway::SchemaOrError Gateway::FetchSchema(const Address& address) {
  const absl::StatusOr<ClientPool::Lease> client =
      clients_.Get(core::kOwnAccount, std::string(wire::kBrokerName));
  if (!client.ok()) return client.status();
  const absl::StatusOr<admin::Response> response = Admin(**client).Ask(SchemaRequest(address));
  if (!response.ok()) return response.status();
  return DecodeFilesOrNames(response->schema());
}

Gateway::SchemaOrError Gateway::SchemaOf(const core::Account& account, const Address& address) {
  absl::Status allowed = address.Check();
  allowed.Update(CheckMayReadSchema(account, address));
  if (!allowed.ok()) return allowed;
  const std::shared_ptr<const core::Catalog> catalog = broker_.catalog();
  if (!catalog) return NotServing();
  std::unique_lock lock(mutex_);
  if (std::exchange(schemas_catalog_, catalog) != catalog || schemas_.size() >= kMaxSchemas) schemas_.clear();
  if (const auto known = schemas_.find(address.ToString()); known != schemas_.end()) return known->second;
  lock.unlock();
  SchemaOrError schema = FetchSchema(address);
  lock.lock();
  if (schemas_catalog_ == catalog && (schema.ok() || absl::IsNotFound(schema.status())))
    schemas_.emplace(address.ToString(), schema);
  return schema;
}

std::map<std::string, std::shared_ptr<view::Schema>> Gateway::Schemas(const core::Account& account) {
  std::map<std::string, std::shared_ptr<view::Schema>> all;
  const std::shared_ptr<const core::Catalog> catalog = broker_.catalog();
  if (!catalog) return all;
  // The nodes of a fleet mostly host equal schemas, which are decoded once.
  std::map<std::string, std::shared_ptr<view::Schema>> by_encoding;
  for (const auto& [address, hosted] : catalog->hosted) {
    if (!CheckMayReadSchema(account, address).ok()) continue;
    std::shared_ptr<view::Schema>& schema = by_encoding[hosted->SerializeAsString()];
    if (!schema) schema = DecodeFilesOrNames(*hosted).value_or(nullptr);
    if (schema) all.emplace(address, schema);
  }
  return all;
}

}  // namespace waybill::gateway
