#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "broker/core/effects.h"
#include "rpc/transport/local_connection.h"
#include "rpc/transport/waker.h"

namespace waybill::server {

// Moves frames between local connections and the loop. Thread-safe. It must outlive its connections.
class LocalTransport {
 public:
  struct Event {
    core::ConnectionId connection = 0;
    // Absent when the connection has ended, whichever side ended it. That is its last event.
    std::optional<wire::Frame> frame{};
  };

  // `waker` is woken for each event.
  explicit LocalTransport(std::shared_ptr<transport::Waker> waker) : waker_(std::move(waker)) {}

  static bool IsLocal(core::ConnectionId connection) {
    return (connection & (kLocalBit | core::kDialledBit)) == kLocalBit;
  }

  // The connection's Hello will name `account`, whatever its user writes there.
  std::unique_ptr<transport::LocalConnection> Open(std::string account,
                                                   transport::LocalConnection::Callbacks callbacks);

  // The rest is for the loop. Send() and Close() ignore a connection that has ended.
  std::vector<Event> TakeEvents();
  void Send(core::ConnectionId connection, wire::OutgoingFrame&& frame);
  void Close(core::ConnectionId connection);

 private:
  class Connection;

  // Keeps these ids apart from those of streams, which count from 1, and from those with core::kDialledBit.
  static constexpr core::ConnectionId kLocalBit = core::kDialledBit >> 1;

  void AddEvent(Event event);

  const std::shared_ptr<transport::Waker> waker_;
  std::mutex mutex_;
  core::ConnectionId last_id_ = kLocalBit;
  std::map<core::ConnectionId, transport::LocalConnection::Callbacks> open_;
  std::vector<Event> events_;
};

}  // namespace waybill::server
