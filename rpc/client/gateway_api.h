// What the broker's gateways and the CLI may use of the client library beyond its installed headers. A
// gateway makes calls on behalf of others, so it must stop waiting when they leave, and pass on a server's
// metadata. This header is not installed.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "rpc/transport/local_connection.h"
#include "waybill/client.h"
#include "waybill/method.h"

namespace waybill::wire {
class Message;
class ReplyMetadata;
}  // namespace waybill::wire

namespace waybill::gateway_api {

// How a part of the broker's own process connects to the broker.
struct InProcessOptions {
  transport::LocalConnector connector{};
  // Sent as Hello.description.
  std::string description{};
};

// As Client::Connect(), but over `in_process.connector`. It reads no environment variable.
absl::StatusOr<Client> ConnectInProcess(std::string_view application, ClientOptions options,
                                        const InProcessOptions& in_process);

// False once the client has closed for good, or has sent to as many addresses as one client may. A pool then
// replaces it.
bool AcceptsNewCalls(const Client& client);

// When a queued call that wants a result is done. A direct call is always done with its result.
enum class WaitFor : uint8_t {
  // The broker keeps the result for PendingCall::Attach().
  kAcceptance,
  kResult,
};

// A call under way. Thread-safe; copies share it. Destroying it cancels nothing, and it does not keep its
// client open. Only Start() and AwaitAcceptance() block.
class PendingCall {
 public:
  // Blocks while too much is pending for the destination, for at most the options' timeout. A call that is
  // refused in this process is done at once.
  static PendingCall Start(const Client& client, const Address& to, RawCall call, const CallOptions& options,
                           WaitFor wait_for);
  // Waits for the result of a queued call that was accepted earlier, as Client::Attach() does.
  static PendingCall Attach(const Client& client, const MessageId& id);

  // As in Call<T>.
  MessageId id() const;
  int subscribers() const;
  absl::StatusOr<MessageId> AwaitAcceptance(absl::Duration timeout) const;

  // Whether the broker has accepted the call. It stays true after StopWaiting().
  bool accepted() const;
  // Why its destination looks like a mistake, once it is accepted. Mostly empty.
  std::string warning() const;
  bool done() const;
  // Whether the call is done on acceptance, so that an OK result() is no reply.
  bool ends_on_acceptance() const;
  // The reply or the error. DEADLINE_EXCEEDED while the call is not done.
  absl::StatusOr<std::string> result() const;
  // Zero unless it is done with a reply.
  size_t reply_size() const;
  // The headers and trailers that a plain gRPC server sent with the result. Null if there are none.
  std::shared_ptr<const wire::ReplyMetadata> metadata() const;

  // Runs `callback` once, when the call is done: on the client's callback thread, or here and now if it
  // already is. The callback must not throw, and while it blocks, the client's other callbacks wait.
  void OnDone(std::function<void(const PendingCall&)> callback) const;

  // Ends the call with the error `why`, unless it is done. A direct call is cancelled; a queued message
  // stays on its way.
  void StopWaiting(const absl::Status& why) const;

 private:
  explicit PendingCall(std::shared_ptr<internal::CallState> state) : state_(std::move(state)) {}

  std::shared_ptr<internal::CallState> state_;
};

// A streaming call under way, for a thread that serves many. Thread-safe, and only Start() blocks. Destroying
// it cancels a call that has not ended. It does not keep its client open.
class PendingStream {
 public:
  // Starts a direct call, whose only deadline is the options' timeout. `call` has a method and, unless the
  // caller streams, the request. It blocks as PendingCall::Start() does, and a call that is refused in this
  // process is done at once.
  //
  // `on_change` is called whenever headers, items, room or the end may have come: on any thread, perhaps
  // before Start() returns, and under the library's locks. So it must only wake a thread of its own, and must
  // neither use nor destroy a stream or a client. It is not called once the stream is destroyed.
  static std::unique_ptr<PendingStream> Start(const Client& client, const Address& to, RawCall call,
                                              Streaming streaming, const CallOptions& options,
                                              std::function<void()> on_change);
  virtual ~PendingStream() = default;

  virtual MessageId id() const = 0;

  // False until the handler asks for requests, while it is behind, and once the writes or the call have
  // ended.
  virtual bool writable() const = 0;
  // Only while writable(). After an error the call has ended, and result() says how.
  virtual absl::Status Write(std::string request) = 0;
  // At any time.
  virtual void CloseWrites() = 0;

  // The handler's headers, or null. They come before its first reply, or never. So look at them after a
  // TryRead() that gives a reply, and before passing that on.
  virtual std::shared_ptr<const wire::ReplyMetadata> headers() const = 0;
  // The next reply, if one has come. The handler gets room for more only as they are taken.
  virtual std::optional<std::string> TryRead() = 0;

  // Whether the call has ended and every reply is taken.
  virtual bool done() const = 0;
  // Once done(): the error, or else the reply of a handler that does not stream.
  virtual absl::StatusOr<std::string> result() const = 0;
  // Once done(): the metadata that came with the result, or null.
  virtual std::shared_ptr<const wire::ReplyMetadata> metadata() const = 0;

  // Makes it done with the error `why`, unless it is done, and tells the handler.
  virtual void Cancel(const absl::Status& why) = 0;
};

// Encodes a request or an event as a generated proxy does: equal messages give equal bytes, whatever the
// order of their maps. INVALID_ARGUMENT if it lacks a required field.
absl::StatusOr<std::string> EncodePayload(const google::protobuf::MessageLite& message);

// The message for a call that an admin request carries. It has no id, source or interest in the result.
wire::Message MessageOf(const Address& to, RawCall call, const CallOptions& options);

// The value of the field marked (waybill.field).key, as a generated proxy reads it. Empty if there is none.
std::string KeyFieldOf(const google::protobuf::Message& message);
// The same for (waybill.field).tenant.
std::string TenantFieldOf(const google::protobuf::Message& message);

// The time `timeout` from now. A negative timeout counts as zero, and an infinite one as 100 years.
std::chrono::steady_clock::time_point DeadlineIn(absl::Duration timeout);

}  // namespace waybill::gateway_api
