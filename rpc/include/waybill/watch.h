#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "waybill/address.h"
#include "waybill/call_options.h"
#include "waybill/message_id.h"

namespace waybill {
namespace internal {
class WatchHandle;
}  // namespace internal

// An event as a watcher sees it.
struct WatchedEvent {
  MessageId id{};
  std::string topic{};
  // The full name of a typed event's message, such as "shop.OrderPaid". Empty for a raw event.
  std::string type{};
  std::string payload{};
  // A payload over 1 MiB is left out, and this is its size.
  size_t omitted_bytes = 0;
  // The publishing application, as "Shop@edge".
  Address publisher{};
  std::string key{};
  // Empty unless its publisher set one, or was a handler.
  std::string correlation_id{};
  Headers headers{};
  absl::Time accepted_at = absl::UnixEpoch();
};

// Events of one node that the watcher has missed, or may miss.
struct WatchGap {
  std::string node{};
  // Absent if the number is unknown, as after a restart of that node.
  std::optional<uint64_t> missed{};
  std::string why{};
};

using Watched = std::variant<WatchedEvent, WatchGap>;

// Follows events live; see Client::Watch(). Thread-safe; copies share the watch, and the last one ends it.
// It keeps its client open, and goes on after a reconnect.
class Watcher {
 public:
  explicit Watcher(std::shared_ptr<internal::WatchHandle> handle) : handle_(std::move(handle)) {}

  // The next event or gap. Events that were published at one node come in their order. DEADLINE_EXCEEDED if
  // nothing came in time. Any other error is final.
  absl::StatusOr<Watched> Next(absl::Duration timeout = absl::InfiniteDuration()) const;

  // Ends the watch. Next() then gives CANCELLED, also where it waits.
  void Stop() const;

 private:
  std::shared_ptr<internal::WatchHandle> handle_;
};

}  // namespace waybill
