#pragma once

#include <cstdint>
#include <future>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "broker/server/broker.h"
#include "waybill/client.h"

namespace waybill::gateway {

// Keeps one in-process client for each account and sending application, and evicts the least recently used.
// Thread-safe.
class ClientPool {
 public:
  // Keeps a client open after its eviction. Dropping it never blocks. It must not outlive the pool.
  using Lease = std::shared_ptr<const Client>;

  explicit ClientPool(server::Broker& broker) : broker_(broker) {}
  ClientPool(const ClientPool&) = delete;
  ClientPool& operator=(const ClientPool&) = delete;
  // Closes its clients.
  ~ClientPool();

  // Blocks while a new client connects.
  absl::StatusOr<Lease> Get(const std::string& account, const std::string& application);

 private:
  using Key = std::pair<std::string, std::string>;
  struct Entry {
    Lease client;
    uint64_t last_use = 0;
  };

  Lease Find(const Key& key);
  Lease Insert(const Key& key, Client client);
  void DestroyInBackground(std::unique_ptr<const Client> client);

  server::Broker& broker_;

  // Declared before the clients, whose destruction uses them.
  std::mutex closing_mutex_;
  std::list<std::future<void>> closing_;

  std::mutex mutex_;
  std::map<Key, Entry> clients_;
  uint64_t uses_ = 0;
};

}  // namespace waybill::gateway
