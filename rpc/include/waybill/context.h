#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "google/protobuf/empty.pb.h"
#include "waybill/address.h"
#include "waybill/call_options.h"
#include "waybill/message_id.h"
#include "waybill/method.h"

namespace waybill {
namespace internal {
class SagaRules;
}  // namespace internal

// What a handler knows about the message it handles (for a batch, about the first one), and how it acts
// atomically. Valid until the call is finished, and for one thread at a time.
// waybill::testing::TestContext makes one for a unit test.
class Context {
 public:
  // A node that a message has passed. The last has no departure.
  struct Hop {
    std::string node{};
    absl::Time arrived_at = absl::UnixEpoch();
    std::optional<absl::Time> departed_at{};
  };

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
    // Empty if it has not left its first node.
    std::vector<Hop> trail{};
    // Empty unless it is an event.
    std::string topic{};
    // Set for a continuation: how the request, which is `parent`, ended.
    std::optional<absl::Status> request_status{};
    // What now() gives, in place of this machine's time.
    std::optional<absl::Time> now{};
    Priority priority = Priority::kNormal;
    std::string tenant{};
  };

  // The request that a saga's undo belongs to.
  struct UndoneRequest {
    MessageId id{};
    absl::Time sent_at = absl::UnixEpoch();
  };

  // A message that is to commit with the handler's outcome.
  struct Sent {
    MessageId id{};
    // Empty for an event, and for the handler's own application.
    Address to{};
    std::string topic{};
    std::string method{};
    std::string payload{};
    CallOptions options{};
    std::string continuation{};
    // Sagas set these: on a request that has an undo, and on that undo.
    bool undoable = false;
    std::optional<UndoneRequest> undoes{};
  };

  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  const Envelope& envelope() const { return envelope_; }
  const MessageId& id() const { return envelope_.id; }
  const Address& caller() const { return envelope_.caller; }
  const std::string& method() const { return envelope_.method; }
  Delivery delivery() const { return envelope_.delivery; }
  const std::string& key() const { return envelope_.key; }
  Priority priority() const { return envelope_.priority; }
  const std::string& tenant() const { return envelope_.tenant; }
  const Headers& headers() const { return envelope_.headers; }
  int attempt() const { return envelope_.attempt; }
  absl::Time accepted_at() const { return envelope_.accepted_at; }
  // This machine's time or, under a TestBroker, that broker's.
  absl::Time now() const;
  // For a run of a schedule, the time at which it was due. Like any header, a sender can set it.
  std::optional<absl::Time> scheduled_at() const;
  const std::vector<Hop>& trail() const { return envelope_.trail; }
  const std::string& topic() const { return envelope_.topic; }
  // The message whose handler sent this one, or an empty id.
  const MessageId& parent() const { return envelope_.parent; }
  // Shared by all messages that descend from one call: what its caller set, or else its id.
  std::string correlation_id() const {
    return envelope_.correlation_id.empty() ? id().ToString() : envelope_.correlation_id;
  }
  // In a continuation, an error if the request failed, expired, was cancelled or became a dead letter. The
  // continuation's argument is then empty. OK anywhere else.
  absl::Status request_status() const { return envelope_.request_status.value_or(absl::OkStatus()); }

  // True once the outcome no longer counts: the caller of a direct call gave up, the time limit
  // passed, the connection was lost, or the grace period of a shutdown ended. Also true once a workflow has
  // cancelled the call; the outcome then still counts. Thread-safe.
  bool cancelled() const { return cancelled_.load(std::memory_order_relaxed); }

  // All that follows commits with the handler's OK, together and once; after an error, none of it does.
  // A misuse, such as a malformed address, turns that OK into a final error.

  // What this application keeps for this message's key, to read and change: at most 1 MiB. A state with
  // every field at its default takes no space, so Clear() removes it. Not without a key, nor in a batch.
  //
  // If the key's state is of another type, the call fails for good with FAILED_PRECONDITION, whatever the
  // handler returns, and the state stays as it is.
  template <typename T>
  T& State() {
    return State<T>({});
  }
  // The same for a type that was renamed. State that is stored under one of `former_names`, such as
  // "shop.Purchase", is read as a T, and stored again as one.
  template <typename T>
  T& State(const std::vector<std::string>& former_names) {
    return static_cast<T&>(StateLike(T::default_instance(), former_names));
  }

  // Queues a call; one that is direct by its own rule goes as persistent. Its result is dropped, and a
  // final error makes a dead letter. The id serves Cancel().
  template <typename Req, typename Resp>
  MessageId Send(const Address& to, const Method<Req, Resp>& rpc, const Req& request,
                 const CallOptions& options = {}) {
    return Add(ToApplication(to), rpc, request, options);
  }
  MessageId Send(const Address& to, std::string payload, const CallOptions& options = {});
  // The same to this application on this node, whatever routes say, and by default with this key.
  template <typename Req, typename Resp>
  MessageId SendToSelf(const Method<Req, Resp>& rpc, const Req& request, const CallOptions& options = {}) {
    return Add({.options = {.key = key()}}, rpc, request, options);
  }

  // Queues a call, and has `continuation` of this application called with its reply, under this key.
  template <typename Req, typename Resp>
  MessageId Request(const Address& to, const Method<Req, Resp>& rpc, const Req& request,
                    const Method<Resp, google::protobuf::Empty>& continuation,
                    const CallOptions& options = {}) {
    Sent sent = ToApplication(to);
    sent.continuation = continuation.name;
    return Add(std::move(sent), rpc, request, options);
  }

  // Gives each subscribing application a copy. A typed event's key is its key field, if it has one.
  MessageId Publish(std::string_view topic, const google::protobuf::Message& event,
                    const CallOptions& options = {});
  MessageId Publish(std::string_view topic, std::string payload, const CallOptions& options = {});

  // Removes a message if it still waits on this node. One that has started or left is not affected.
  void Cancel(const MessageId& id);

 protected:
  // What the handler has done so far.
  struct Effects {
    std::vector<Sent> sends;
    std::vector<MessageId> cancels;
    // The key's state as it was delivered, and the full name of its type.
    std::string stored_state;
    std::string stored_state_type;
    // The objects that State() has returned. More than one is a misuse.
    std::vector<std::unique_ptr<google::protobuf::Message>> states;
    bool may_have_state = true;
    // The first misuse, which turns the handler's OK into an error.
    absl::Status misuse;
    // Set if the stored state could not be read. It replaces the handler's own error too, since the handler
    // went on with an empty state.
    absl::Status unreadable_state;
    // An encoded wire.SagaEnd, if the handler has ended a saga.
    std::string saga_end;
  };
  // Release 0.1's name.
  using Deeds = Effects;

  explicit Context(Envelope envelope) : envelope_(std::move(envelope)) {}
  virtual ~Context() = default;

  void MarkCancelled() { cancelled_.store(true, std::memory_order_relaxed); }
  Effects& effects() { return effects_; }
  const Effects& effects() const { return effects_; }
  // Release 0.1's name for effects().
  Effects& deeds() { return effects_; }
  const Effects& deeds() const { return effects_; }

 private:
  friend class SagaStep;
  friend class internal::SagaRules;

  virtual MessageId NextId() = 0;

  Sent ToApplication(const Address& to);
  template <typename Req, typename Resp>
  MessageId Add(Sent sent, const Method<Req, Resp>& rpc, const Req& request, const CallOptions& options) {
    sent.method = rpc.name;
    if (rpc.delivery == Delivery::kTransient) sent.options.delivery = rpc.delivery;
    if (rpc.key_of != nullptr && !rpc.key_of(request).empty()) sent.options.key = rpc.key_of(request);
    if (rpc.tenant_of != nullptr) sent.options.tenant = rpc.tenant_of(request);
    sent.payload = Encode(request);
    return Add(std::move(sent), options);
  }
  // `options` overrides those in `sent`.
  MessageId Add(Sent sent, const CallOptions& options);
  std::string Encode(const google::protobuf::Message& message);
  google::protobuf::Message& StateLike(const google::protobuf::Message& prototype,
                                       const std::vector<std::string>& former_names);

  Envelope envelope_;
  std::atomic<bool> cancelled_ = false;
  Effects effects_;
};

}  // namespace waybill
