// Durable reply streams and watches, for the broker's gateways and the CLI. This header is not installed.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "rpc/client/gateway_api.h"
#include "waybill/client.h"
#include "waybill/watch.h"

namespace waybill::gateway_api {

// Reads the stored replies of a persistent call, and goes on after a reconnect. Cancelling or destroying it
// only stops the reading. It has no headers or trailers. `on_change` is as in PendingStream, and may be
// empty.
class StoredReplies : public PendingStream {
 public:
  // What it takes to decode the replies.
  struct Source {
    // The application that made the call.
    std::string caller{};
    // As APPLICATION@NODE.
    std::string handler{};
    std::string method{};
  };

  struct Reading {
    // The first reply is the one that follows this number.
    uint64_t after = 0;
    // A peek frees no room for the handler, and leaves the call's error unseen.
    bool peeks = false;
    // After this it asks for no more replies, and ends with DEADLINE_EXCEEDED.
    absl::Duration timeout = absl::InfiniteDuration();
  };

  // Makes the call. It blocks as PendingCall::Start() does, and not for the call's acceptance.
  static std::unique_ptr<StoredReplies> Start(const Client& client, const Address& to, RawCall call,
                                              const CallOptions& options, const Reading& reading,
                                              std::function<void()> on_change);
  // Reads the replies of a call that any process made.
  static std::unique_ptr<StoredReplies> Attach(const Client& client, const MessageId& id,
                                               const Reading& reading, std::function<void()> on_change);

  // Whether the broker has accepted the call, so that id() is final.
  virtual bool accepted() const = 0;
  // The number of the last reply that was taken.
  virtual uint64_t position() const = 0;
  // Known once a reply has been taken.
  virtual Source source() const = 0;

  // These two block. The first is empty once it is done.
  virtual std::optional<std::string> Read() = 0;
  // As result(), but it gives the broker a moment to note that the call's error has been seen.
  virtual absl::Status Finish() = 0;
};

// Makes `call` one whose replies are stored.
RawCall WithStoredReplies(RawCall call);

// A watch under way. Thread-safe. Destroying it ends the watch. It does not keep its client open.
class PendingWatch {
 public:
  // Blocks until the watch has started on the nodes that answer. `on_change` is as in PendingStream, and may
  // be empty.
  static absl::StatusOr<std::unique_ptr<PendingWatch>> Start(const Client& client, std::string_view pattern,
                                                             std::function<void()> on_change);
  virtual ~PendingWatch() = default;

  // As in Watcher. With a timeout of zero it does not block.
  virtual absl::StatusOr<Watched> Next(absl::Duration timeout) = 0;
  virtual void Stop() = 0;
};

}  // namespace waybill::gateway_api
