#include "broker/gateways/common/client_pool.h"

#include <algorithm>
#include <chrono>

#include "rpc/client/gateway_api.h"

namespace waybill::gateway {
namespace {

// Each client has a thread for its callbacks.
constexpr size_t kMaxClients = 256;

}  // namespace

ClientPool::~ClientPool() {
  for (const auto& [key, entry] : clients_) entry.client->Close(absl::Seconds(1)).IgnoreError();
}

absl::StatusOr<ClientPool::Lease> ClientPool::Get(const std::string& account,
                                                  const std::string& application) {
  const Key key(account, application);
  if (Lease pooled = Find(key)) return pooled;
  absl::StatusOr<Client> client = broker_.Connect({.application = application, .account = account});
  if (!client.ok()) return client.status();
  return Insert(key, *std::move(client));
}

ClientPool::Lease ClientPool::Find(const Key& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = clients_.find(key);
  if (found == clients_.end()) return nullptr;
  found->second.last_use = ++uses_;
  if (gateway_api::AcceptsNewCalls(*found->second.client)) return found->second.client;
  clients_.erase(found);
  return nullptr;
}

// If another thread has connected meanwhile, its client is the one that stays.
ClientPool::Lease ClientPool::Insert(const Key& key, Client client) {
  const Lease lease(new Client(std::move(client)), [this](const Client* unused) {
    DestroyInBackground(std::unique_ptr<const Client>(unused));
  });
  const std::scoped_lock lock(mutex_);
  const auto inserted = clients_.try_emplace(key, Entry{lease, ++uses_}).first;
  inserted->second.last_use = uses_;
  if (clients_.size() > kMaxClients) {
    const auto last_use = [](const auto& entry) { return entry.second.last_use; };
    clients_.erase(std::ranges::min_element(clients_, {}, last_use));
  }
  return inserted->second.client;
}

// A client that is destroyed waits some seconds for its unconfirmed messages, which must delay no other call.
void ClientPool::DestroyInBackground(std::unique_ptr<const Client> client) {
  const std::scoped_lock lock(closing_mutex_);
  closing_.remove_if([](const auto& closed) {
    return closed.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  closing_.push_back(
      std::async(std::launch::async, [client = std::move(client)]() mutable { client.reset(); }));
}

}  // namespace waybill::gateway
