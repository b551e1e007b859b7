#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "broker/core/commons.h"

namespace waybill::core {

// What an application keeps for each key. The state travels with each keyed delivery, so deliveries pass
// through here: where there may be state they wait for its read, which shares a job with the last commit.
class StateBook {
 public:
  StateBook(Commons& commons, Task& owner, const std::string& application, bool stateful)
      : commons_(commons), owner_(owner), application_(application), stateful_(stateful) {}

  bool stateful() const { return stateful_; }

  // Starts a delivery, which the caller fills in at once. With `held`, it goes out after the next commit.
  // `key` is empty if the delivery is to carry no state.
  wire::Delivery& Deliver(ConnectionId connection, uint64_t token, const std::string& key, size_t bytes,
                          bool held);
  // Drops a delivery that has not left yet. False if it has.
  bool Recall(uint64_t token) { return waiting_.erase(token) > 0; }
  // Starts the read for the deliveries since the last call.
  void Flush();

  void Write(const std::string& key, const wire::State& state);

 private:
  struct Waiting {
    ConnectionId connection;
    std::string key;
    size_t bytes;
    wire::Delivery delivery{};
  };

  void Release(uint64_t token, std::optional<wire::State> state);

  Commons& commons_;
  Task& owner_;
  const std::string& application_;
  bool stateful_;
  std::map<uint64_t, Waiting> waiting_;
  // Tokens, and the keys of their states, that no read has been started for.
  std::vector<std::pair<uint64_t, std::string>> unread_;
};

}  // namespace waybill::core
