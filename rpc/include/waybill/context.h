#pragma once

#include <atomic>
#include <string>

#include "absl/time/time.h"
#include "waybill/address.h"
#include "waybill/call_options.h"
#include "waybill/message_id.h"

namespace waybill {

// What a handler knows about the message it handles; for a batch, about the first one.
// Valid until the call is finished. waybill::testing::TestContext makes one for a unit test.
class Context {
 public:
  // Everything that came with the message but its payload.
  struct Envelope {
    MessageId id{};
    // The sending application, as "Shop@edge".
    Address caller{};
    // "pkg.Service/Method". Empty for a raw message.
    std::string method{};
    Delivery delivery = Delivery::kPersistent;
    std::string key{};
    Headers headers{};
    // Counts from 1.
    int attempt = 1;
    MessageId parent{};
    std::string correlation_id{};
    // When the first broker accepted the message.
    absl::Time accepted_at = absl::UnixEpoch();
  };

  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  const MessageId& id() const { return envelope_.id; }
  const Address& caller() const { return envelope_.caller; }
  const std::string& method() const { return envelope_.method; }
  Delivery delivery() const { return envelope_.delivery; }
  const std::string& key() const { return envelope_.key; }
  const Headers& headers() const { return envelope_.headers; }
  int attempt() const { return envelope_.attempt; }
  absl::Time accepted_at() const { return envelope_.accepted_at; }
  // The message whose handler sent this one, or an empty id.
  const MessageId& parent() const { return envelope_.parent; }
  // Shared by all messages that descend from one call: what its caller set, or else its id.
  std::string correlation_id() const {
    return envelope_.correlation_id.empty() ? id().ToString() : envelope_.correlation_id;
  }

  // True once the outcome no longer counts: the caller of a direct call gave up, the time limit
  // passed, the connection was lost, or the grace period of a shutdown ended. Thread-safe.
  bool cancelled() const { return cancelled_.load(std::memory_order_relaxed); }

 protected:
  explicit Context(Envelope envelope) : envelope_(std::move(envelope)) {}
  ~Context() = default;

  void Cancel() { cancelled_.store(true, std::memory_order_relaxed); }

 private:
  Envelope envelope_;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace waybill
