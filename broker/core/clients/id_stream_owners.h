#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "broker/core/effects.h"
#include "broker/core/queue/queue_registry.h"
#include "broker/core/settings.h"
#include "rpc/wire/topics.h"

namespace waybill::core {

// Keeps the message ids of different applications apart.
//
// A client picks the stream in its ids at random, so two never meet by chance. With accounts, a client that
// picks the stream of another application's messages has its own filed under a different one.
class IdStreamOwners {
 public:
  struct Deps {
    const Settings& settings;
    Effects& effects;
    QueueRegistry& queues;
  };

  // One session's streams: those that it has picked, and those that its messages get.
  using Streams = std::map<uint64_t, uint64_t>;

  // `own_stream` is that of the broker's own messages.
  IdStreamOwners(const Deps& deps, uint64_t own_stream) : deps_(deps) {
    Claim(own_stream, wire::kBrokerName);
  }

  bool is_enabled() const { return !deps_.settings.accounts.empty(); }

  // Adds `picked` to `streams` when the read finishes. `streams` must live as long as `owner`.
  void LookUp(std::weak_ptr<void> owner, const std::string& application, uint64_t picked, Streams& streams);
  // For a stream that a session has used before a restart.
  void Restore(const std::string& application, uint64_t stream, Streams& streams);
  void Release(const Streams& streams);

 private:
  struct Owner {
    std::string application;
    size_t sessions = 0;
  };

  void Claim(uint64_t stream, const std::string& application);
  std::optional<std::string> OwnerInMemory(uint64_t stream) const;

  const Deps deps_;
  std::map<uint64_t, Owner> owners_;
};

}  // namespace waybill::core
