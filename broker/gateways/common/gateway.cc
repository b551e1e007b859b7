#include "broker/gateways/common/gateway.h"

#include <algorithm>
#include <optional>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "broker/core/clients/permit.h"
#include "rpc/client/connection.h"
#include "rpc/wire/identity.h"
#include "rpc/wire/names.h"
#include "rpc/wire/topics.h"

namespace waybill::gateway {
namespace {

// Each has two threads. The one that was used longest ago makes room.
constexpr size_t kMaxClients = 256;
constexpr size_t kMaxSchemas = 4096;

absl::Status NotServing() {
  return absl::UnavailableError("the broker is not serving: it is a standby, or its store is not open");
}

absl::Status CheckMayKnow(const core::Account& account, const Address& address) {
  admin::Request request;
  request.mutable_schema()->set_address(address.ToString());
  return core::Permit(account).CheckRequest(request);
}

std::set<std::string> HostsOf(const core::Catalog& catalog, const std::string& service) {
  std::set<std::string> hosts;
  for (const auto& [address, schema] : catalog.hosted) {
    if (std::ranges::count(schema->services(), service, &wire::HostedService::name) > 0)
      hosts.insert(address);
  }
  return hosts;
}

}  // namespace

Gateway::~Gateway() {
  for (const auto& [name, pooled] : clients_) pooled.client.Close(absl::Seconds(1)).IgnoreError();
}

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

absl::StatusOr<Client> Gateway::ClientFor(const core::Account& account, const std::string& application) {
  const std::pair name(account.name, core::Permit(account).NameFor(application));
  // Declared before the lock: the last copy of a client waits for its goodbye.
  std::optional<Client> evicted;
  std::unique_lock lock(mutex_);
  if (const auto found = clients_.find(name); found != clients_.end()) {
    found->second.last_use = ++uses_;
    internal::Connection& connection = internal::Connection::Of(found->second.client);
    if (connection.line().closed().ok() && !connection.caller().is_out_of_lanes())
      return found->second.client;
    evicted = clients_.extract(found).mapped().client;
  }
  lock.unlock();
  absl::StatusOr<Client> client = broker_.Connect({.application = name.second, .account = name.first});
  if (!client.ok()) return client;
  lock.lock();
  if (clients_.size() == kMaxClients) {
    const auto last_use = [](const auto& entry) { return entry.second.last_use; };
    evicted = clients_.extract(std::ranges::min_element(clients_, {}, last_use)).mapped().client;
  }
  clients_.try_emplace(name, Pooled{*client, ++uses_});
  return client;
}

absl::StatusOr<Address> Gateway::Locate(const std::string& service) const {
  const std::shared_ptr<const core::Catalog> catalog = broker_.catalog();
  if (!catalog) return NotServing();
  const auto assigned = catalog->assigned.find(service);
  std::set<std::string> hosts =
      assigned != catalog->assigned.end() ? assigned->second : HostsOf(*catalog, service);
  // An application that runs on many nodes means the one here, as its bare name does.
  const auto is_elsewhere = [&](const std::string& host) { return Address(host).node() != catalog->node; };
  if (!std::ranges::all_of(hosts, is_elsewhere)) std::erase_if(hosts, is_elsewhere);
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

Gateway::Found Gateway::Fetch(const Address& address) {
  const absl::StatusOr<Client> own =
      ClientFor({.name = core::kOwnAccount, .role = core::Account::Role::kAdmin}, wire::kBrokerName);
  if (!own.ok()) return own.status();
  return view::Schema::Fetch(Admin(*own), address);
}

Gateway::Found Gateway::SchemaOf(const core::Account& account, const Address& address) {
  absl::Status allowed = address.Check();
  allowed.Update(CheckMayKnow(account, address));
  if (!allowed.ok()) return allowed;
  const std::shared_ptr<const core::Catalog> catalog = broker_.catalog();
  if (!catalog) return NotServing();
  std::unique_lock lock(mutex_);
  if (std::exchange(schemas_catalog_, catalog) != catalog || schemas_.size() >= kMaxSchemas) schemas_.clear();
  if (const auto known = schemas_.find(address.ToString()); known != schemas_.end()) return known->second;
  lock.unlock();
  Found schema = Fetch(address);
  lock.lock();
  if (schemas_catalog_ == catalog && (schema.ok() || absl::IsNotFound(schema.status())))
    schemas_.emplace(address.ToString(), schema);
  return schema;
}

std::map<std::string, std::shared_ptr<view::Schema>> Gateway::Schemas(const core::Account& account) {
  std::map<std::string, std::shared_ptr<view::Schema>> all;
  const std::shared_ptr<const core::Catalog> catalog = broker_.catalog();
  if (!catalog) return all;
  // A fleet's members mostly host the same.
  std::map<std::string, std::shared_ptr<view::Schema>> by_encoding;
  for (const auto& [address, hosted] : catalog->hosted) {
    if (!CheckMayKnow(account, address).ok()) continue;
    std::shared_ptr<view::Schema>& schema = by_encoding[hosted->SerializeAsString()];
    if (!schema) schema = view::Schema::Hosted(*hosted).value_or(nullptr);
    if (schema) all.emplace(address, schema);
  }
  return all;
}

}  // namespace waybill::gateway
