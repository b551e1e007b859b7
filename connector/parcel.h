// What travels through the connector, and the two ends of its way.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "waybill/call_options.h"

namespace waybill::connector {

// A batch is closed once it has reached either of these.
inline constexpr size_t kBatchParcels = 500;
inline constexpr size_t kBatchBytes = size_t{2} << 20;

// The longest that Source::Take() waits, and so how soon a worker notices that it should stop.
inline constexpr absl::Duration kTakePatience = absl::Milliseconds(200);

// The content types of a typed call's request.
inline constexpr const char* kJsonType = "application/json";
inline constexpr const char* kProtobufType = "application/x-protobuf";

enum class Fate : uint8_t {
  // Nothing is known yet, so it stays at its source.
  kOpen,
  kDelivered,
  // It is bad, and the sink has kept it with its reason.
  kSetAside,
  // It is bad, and the source must keep it out of the way.
  kRefused,
  // It is good, but its destination cannot take it now.
  kDeferred,
};

// A row or a message.
struct Parcel {
  // What the log calls it, as in "row 7".
  std::string label{};
  // The message's own id, if it has one.
  std::string id{};
  // The same each time that the source gives this parcel, and no other parcel's. Empty if there is none.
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

  Fate fate = Fate::kOpen;
  // The reason for any fate but delivery.
  absl::Status why{};

  bool open() const { return fate == Fate::kOpen; }
  void Decide(Fate decided, absl::Status reason = absl::OkStatus()) {
    fate = decided;
    why = std::move(reason);
  }
};

using Batch = std::vector<Parcel>;

// After any error a source or a sink is dropped and opened anew. One thread uses both.
class Source {
 public:
  virtual ~Source() = default;

  // The next parcels, oldest first; none if none came in time. Those that it cannot read are already refused.
  virtual absl::StatusOr<Batch> Take() = 0;
  // Records the fates of the batch last taken. An open or deferred parcel must come again.
  virtual absl::Status Settle(const Batch& batch) = 0;
  // Whether it gives a deferred parcel again by itself. Otherwise that takes a new source.
  virtual bool RepeatsDeferred() const { return false; }
};

// For a sink to say why it is held up, while it goes on waiting.
using Warn = std::function<void(const std::string&)>;

class Sink {
 public:
  virtual ~Sink() = default;

  // Decides each open parcel's fate. A delivered one is durable. After an error some may still be open.
  virtual absl::Status Put(Batch& batch) = 0;
  // Called when there is nothing to put.
  virtual absl::Status Idle() { return absl::OkStatus(); }
};

}  // namespace waybill::connector
