// The messages that the connector moves, and the interfaces of their sources and sinks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "waybill/call_options.h"

namespace waybill::connector {

// A batch is closed once it has reached either of these.
inline constexpr size_t kBatchMessages = 500;
inline constexpr size_t kBatchBytes = size_t{2} << 20;

// The longest that Source::Take() waits, and so how soon a worker notices that it should stop.
inline constexpr absl::Duration kTakeTimeout = absl::Milliseconds(200);

// The content types of a typed call's request.
inline constexpr const char* kJsonType = "application/json";
inline constexpr const char* kProtobufType = "application/x-protobuf";

// The Waybill headers that say how to read a raw payload.
inline constexpr const char* kContentTypeHeader = "content-type";
inline constexpr const char* kContentEncodingHeader = "content-encoding";

// What has become of a message.
enum class Disposition : uint8_t {
  // The sink has not dealt with it, so it stays at its source.
  kPending,
  kDelivered,
  // It is bad, and the sink has stored it apart with its reason.
  kSetAside,
  // It is bad, and the source must store it apart.
  kRefused,
  // Its destination cannot take it now, so it stays at its source.
  kDeferred,
};

// A table's row, or a message of Waybill or RabbitMQ.
struct Message {
  // What the log calls it, as in "row 7".
  std::string label{};
  // The message's own id, if it has one.
  std::string id{};
  // The same each time that the source gives this message, and no other message's. Empty if there is none.
  std::string idempotency_key{};
  std::string sender{};
  std::string destination{};
  std::string method{};
  std::string topic{};
  std::string key{};
  std::string correlation_id{};
  std::string content_type{};
  Headers headers{};
  std::string payload{};
  // For the log: the parts of the original that the fields above cannot hold, as in "the priority".
  std::vector<std::string> omitted{};

  Disposition disposition = Disposition::kPending;
  // The reason for any disposition but delivery.
  absl::Status reason{};

  bool pending() const { return disposition == Disposition::kPending; }
  void SetDisposition(Disposition decided, absl::Status why = absl::OkStatus()) {
    disposition = decided;
    reason = std::move(why);
  }
};

using Batch = std::vector<Message>;

// What a worker offers to its source and sink. The functions are for the worker's thread.
struct FlowContext {
  using Report = std::function<void(const std::string&)>;

  // Logs why something is held up, while the caller goes on waiting for it.
  Report report_wait = [](const std::string& /*reason*/) {};
  // Logs a warning, unless the worker has logged the same one before.
  Report warn_once = [](const std::string& /*warning*/) {};
  // Requested when a wait that has no timeout must end.
  std::stop_token abort{};
};

// One thread uses a source and its sink. After an error or a deferred message, the worker closes both and
// opens new ones, except as said here.
class Source {
 public:
  virtual ~Source() = default;

  // The next messages, oldest first; none if none came in time. Those that it cannot read are already
  // refused.
  virtual absl::StatusOr<Batch> Take() = 0;
  // Records the dispositions of the batch last taken. A pending or deferred message must come again.
  virtual absl::Status Settle(const Batch& batch) = 0;

  // Whether the next Take() passes over the deferred messages for a while, so that the flow need not pause.
  virtual bool SkipsDeferred() const { return false; }
  // Whether it recovers from errors by itself, and must stay open while the flow pauses.
  virtual bool StaysOpen() const { return false; }
  // Called several times a second during such a pause.
  virtual void KeepAlive() {}
};

class Sink {
 public:
  virtual ~Sink() = default;

  // Sets each pending message's disposition. A delivered one is durable. After an error some may be pending.
  virtual absl::Status Put(Batch& batch) = 0;
  // Called when there is nothing to put.
  virtual absl::Status Idle() { return absl::OkStatus(); }
};

}  // namespace waybill::connector
