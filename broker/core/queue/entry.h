#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "broker/core/now.h"
#include "waybill/storage.pb.h"

namespace waybill::core {

struct Home;

// A queued message that is in memory.
struct Entry {
  enum class State : uint8_t {
    kReady,
    // The queue's owner has taken it.
    kTaken,
    // An earlier message of its key has not ended.
    kBehindKey,
    // It is its key's turn, but a direct call with that key is running.
    kStalled,
    // Until `wake`, on the steady clock.
    kResting,
    // A transient message, until its due time.
    kDelayed,
  };

  uint64_t position() const { return stored.position(); }
  const wire::Message& message() const { return stored.message(); }
  const std::string& key() const { return message().key(); }

  storage::Stored stored;
  // Null for a transient message.
  std::shared_ptr<Home> home;
  size_t weight = 0;
  Millis wake = 0;
  State state = State::kTaken;
};

}  // namespace waybill::core
