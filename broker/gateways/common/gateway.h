#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "broker/gateways/common/client_pool.h"
#include "broker/gateways/common/run_waiters.h"
#include "broker/server/broker.h"
#include "view/schema.h"
#include "waybill/client.h"

namespace waybill::gateway {

// The credentials of a request over plain gRPC or HTTP.
struct Credentials {
  // The value of its authorization header: "Bearer TOKEN".
  std::string authorization{};
  // The waybill:// name in its verified certificate.
  std::string certified_name{};
};

// What plain gRPC and HTTP share. It gives each account a client of its own, so that the core applies the
// same access rules as to any other client. Thread-safe. All but Authenticate() may block, and so are not for
// the broker's loop.
class Gateway {
 public:
  explicit Gateway(server::Broker& broker) : broker_(broker) {}
  Gateway(const Gateway&) = delete;
  Gateway& operator=(const Gateway&) = delete;

  server::Broker& broker() const { return broker_; }
  RunWaiters& run_waiters() { return run_waiters_; }

  // UNAUTHENTICATED, or UNAVAILABLE while the broker's store is not open.
  absl::StatusOr<core::Account> Authenticate(const Credentials& credentials) const;
  // Adds `authorization` to the headers of a direct call, if this broker has no accounts. The credential is
  // then meant for the server. It is not for a queued call, whose headers are stored.
  void PassOnAuthorization(const core::Account& account, std::string_view authorization,
                           Headers& headers) const;
  // Its messages come from `application` if the account may go by that name, and else from the account.
  // Keep a copy for as long as a call is under way.
  absl::StatusOr<Client> ClientFor(const core::Account& account, const std::string& application);
  // The same, for a thread that must not block when it drops the last copy.
  absl::StatusOr<ClientPool::Lease> LeaseClient(const core::Account& account, const std::string& application);

  // Where calls of "pkg.Service" go: to the application whose `services` names it, or else to the only one
  // that hosts it. UNIMPLEMENTED if there is none, and FAILED_PRECONDITION if there are several.
  absl::StatusOr<Address> Locate(const std::string& service) const;

  // What the application last hosted, if the account may see it. NOT_FOUND if it never hosted a service.
  // A schema may name a service and have no file that describes it.
  absl::StatusOr<std::shared_ptr<view::Schema>> SchemaOf(const core::Account& account,
                                                         const Address& address);
  // The same for each application in the network that the account may call or look at, by APPLICATION@NODE.
  std::map<std::string, std::shared_ptr<view::Schema>> Schemas(const core::Account& account);

 private:
  using SchemaOrError = absl::StatusOr<std::shared_ptr<view::Schema>>;

  SchemaOrError FetchSchema(const Address& address);

  server::Broker& broker_;
  ClientPool clients_{broker_};
  RunWaiters run_waiters_;

  std::mutex mutex_;
  // A cache by address, which is valid while `schemas_catalog_` is the broker's catalog.
  std::map<std::string, SchemaOrError> schemas_;
  std::shared_ptr<const core::Catalog> schemas_catalog_;
};

}  // namespace waybill::gateway
