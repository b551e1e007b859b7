#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "waybill/address.h"
#include "waybill/call.h"
#include "waybill/call_options.h"
#include "waybill/client_options.h"
#include "waybill/errors.h"
#include "waybill/event.h"
#include "waybill/received.h"
#include "waybill/stream.h"
#include "waybill/watch.h"

namespace waybill {
namespace internal {
class Connection;
}  // namespace internal

// A message for Client::Start().
struct RawCall {
  // "pkg.Service/Method", or empty for a raw message.
  std::string_view method{};
  std::string payload{};
  // Whether the call waits for the handler's result, and the broker keeps it.
  bool wants_result = false;
  // Unless the call's options say otherwise.
  Delivery delivery = Delivery::kPersistent;
  // Makes it an event, whose address is ignored.
  std::string_view topic{};
  // For a persistent call of a server-streaming method that wants its result: the broker stores the replies
  // for Client::AttachStream().
  bool stores_replies = false;
};

// A connection to one broker. Thread-safe; copies share it, and the last one closes it.
//
// It reconnects by itself. Queued messages are then sent again without loss or duplicates, and calls
// that wait for their results go on waiting; direct calls fail.
class Client {
 public:
  // Connects as `application`, the name that receivers see as the caller and whose queue Receive()
  // reads. UNAVAILABLE if no broker answers within the options' connect_timeout.
  static absl::StatusOr<Client> Connect(std::string_view application, const ClientOptions& options = {});

  // Sends a raw message; persistent by default. OK means what the delivery rule says. After a failure
  // for which MayHaveRun() is true, send again only with the same idempotency key.
  absl::StatusOr<MessageId> Send(const Address& to, std::string payload,
                                 const CallOptions& options = {}) const;

  // Sends a raw message and waits for the receiver's reply; direct by default.
  absl::StatusOr<std::string> Request(const Address& to, std::string payload,
                                      const CallOptions& options = {}) const;

  // Gives each application that subscribes to the topic one copy; persistent by default. A topic is words
  // joined by '.'. A typed event's key is its key field, if it has one.
  absl::StatusOr<Published> Publish(std::string_view topic, const google::protobuf::Message& event,
                                    const CallOptions& options = {}) const;
  absl::StatusOr<Published> Publish(std::string_view topic, std::string payload,
                                    const CallOptions& options = {}) const;

  // Has events come to this application's queue, whether or not it runs, until Unsubscribe(). In a
  // pattern, '*' stands for any one word, and a final '#' for any number of words.
  absl::Status Subscribe(std::string_view pattern) const;
  absl::Status Unsubscribe(std::string_view pattern) const;

  // Follows the events that match the pattern, on every node, from when this returns. Unlike a subscription
  // it stores nothing, and never holds a publisher back.
  absl::StatusOr<Watcher> Watch(std::string_view pattern) const;

  // Starts any call without waiting for it.
  Call<std::string> Start(const Address& to, RawCall call, const CallOptions& options = {}) const;

  // Waits on a queued call that any process made. The call ends with NOT_FOUND if the broker knows
  // neither the message nor its result.
  template <typename Response = std::string>
  Call<Response> Attach(const MessageId& id) const {
    return Call<Response>(AttachUntyped(id));
  }

  // Reads the stored replies of a persistent call of a server-streaming method, which any process made. It
  // starts with the one that follows number `after`, and goes on after a reconnect. The timeout, Cancel() and
  // destroying the stream only stop the reading.
  template <typename Response>
  ReplyStream<Response> AttachStream(const MessageId& id, uint64_t after = 0,
                                     absl::Duration timeout = absl::InfiniteDuration()) const {
    return ReplyStream<Response>(AttachUntypedStream(id, after, timeout));
  }

  // Removes a waiting message. FAILED_PRECONDITION if an instance holds it or it has ended. A workflow's run
  // and a call with stored replies are cancelled while they run, too.
  absl::Status Cancel(const MessageId& id) const;

  // Takes the application's next message, for manual acknowledgement. The first call makes this client
  // an instance of the application. DEADLINE_EXCEEDED if none came in time; the next one is then kept
  // ready for 5 s, so that polling works.
  absl::StatusOr<Received> Receive(absl::Duration timeout = absl::InfiniteDuration()) const;

  // Has `handler` called for each message, on the client's own threads, with automatic acknowledgement:
  // an OK result acknowledges and is the reply; an error or an exception fails the attempt. Returns
  // once the broker counts this client as an instance. A client uses either this, once, or Receive().
  // A handler that needs this client captures a copy, and the client then lasts until Close().
  using MessageHandler = std::function<absl::StatusOr<std::string>(Context&, const std::string& payload)>;
  absl::Status OnMessage(MessageHandler handler) const;

  // A send-only client gets no messages, though replies still reach it. What it holds and has not
  // started goes back to the queue.
  void SetSendOnly(bool send_only) const;

  // Stops receiving, and waits up to `grace` for running handlers and for the broker's OK on all that
  // was sent. OK if nothing was left over. Every later call fails, on all copies. Not for a handler or
  // callback to call.
  absl::Status Close(absl::Duration grace = absl::Seconds(5)) const;

  bool connected() const;
  // The broker's node.
  std::string node() const;

 private:
  friend class Admin;
  friend class Channel;
  friend class ServiceApplication;
  friend class internal::Connection;

  explicit Client(std::shared_ptr<internal::Connection> connection);
  internal::UntypedCall AttachUntyped(const MessageId& id) const;
  std::shared_ptr<internal::CallerStream> AttachUntypedStream(const MessageId& id, uint64_t after,
                                                              absl::Duration timeout) const;

  std::shared_ptr<internal::Connection> connection_;
};

}  // namespace waybill
