#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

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
  // The delivery is over. Returns whether it had not left yet.
  bool Recall(uint64_t token);
  // Starts the next read, unless one is under way or instances hold much state already.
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
  bool reading_ = false;
  // The sizes of the states that have left, by token, and their sum.
  std::map<uint64_t, size_t> lent_;
  size_t lent_bytes_ = 0;
};

}  // namespace waybill::core
