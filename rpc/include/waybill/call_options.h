#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "absl/time/time.h"
#include "waybill/message_id.h"

namespace waybill {

// What a send's OK means.
enum class Delivery : uint8_t {
  // The first broker has fsynced the message. It waits on disk for its receiver.
  kPersistent,
  // The message is queued in the broker's memory. A broker crash loses it.
  kTransient,
  // The handler ran and succeeded. Fails at once if no instance runs; never resent or retried.
  kDirect,
};

// Higher priorities start first, but never pass an earlier message with the same key.
enum class Priority : int8_t { kLow = -1, kNormal = 0, kHigh = 1, kUrgent = 2 };

// Names and values are any bytes: at most 64 headers, and 16 KiB in all.
using Headers = std::map<std::string, std::string, std::less<>>;

struct CallOptions {
  // Overrides the rule of the method and of the proxy.
  std::optional<Delivery> delivery{};
  // Outcomes for one key commit one at a time, in order. Overrides the request's key field. At most
  // 1,024 bytes.
  std::string key{};
  // Deliver no sooner than this long after acceptance, or than `at`. Not for direct calls.
  absl::Duration delay = absl::ZeroDuration();
  std::optional<absl::Time> at{};
  // A queued message that still waits this long after acceptance, even for a retry, becomes a dead letter.
  absl::Duration ttl = absl::InfiniteDuration();
  // A repeat of this key, from the same application to the same address, stores nothing and gives the
  // first call's id and result. With another payload it is ALREADY_EXISTS. Not for direct calls.
  std::string idempotency_key{};
  // How long a blocking call waits; by default ClientOptions::timeout. It is also a direct call's
  // deadline. For a queued message it only stops the waiting. A streaming call has no deadline but this one.
  std::optional<absl::Duration> timeout{};
  Headers headers{};
  // On a handler's thread these two default to those of the message being handled.
  std::string correlation_id{};
  MessageId parent{};

  Priority priority = Priority::kNormal;
  // Tenants take turns within a priority, and each can have limits. Overrides the request's tenant field.
  // At most 256 bytes.
  std::string tenant{};
  // How many messages the tenant starts in one turn, from 1 to 1,000. The latest message decides.
  int tenant_weight = 1;

  // Delays a persistent message that has a key. It replaces the debounced message of that key and method
  // that is not yet due, which ends as CANCELLED. Not together with `delay` or `at`.
  absl::Duration debounce = absl::ZeroDuration();
  // The longest that one message after another can put the run off. By default ten times `debounce`.
  std::optional<absl::Duration> debounce_max{};
};

}  // namespace waybill
