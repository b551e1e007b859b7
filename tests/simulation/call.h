#pragma once

#include <optional>
#include <string>

#include "tests/simulation/world.h"
#include "waybill/message.pb.h"

namespace waybill::simulation {

// The application that handles every call. With each outcome it commits an entry to the queue of kLedger,
// which nobody reads. So at the end the disks show which outcomes committed, and in what order.
inline constexpr const char* kWork = "Work";
inline constexpr const char* kLedger = "Ledger";
// A router that moves each call on to kWork.
inline constexpr const char* kSorter = "Sorter";
// Routes send these to kWork on one node, and on all.
inline constexpr const char* kAnyWork = "AnyWork";
inline constexpr const char* kAllWork = "AllWork";
// An application that is always full, and has no instance. Its messages are no calls of the model.
inline constexpr const char* kStuck = "Stuck";

inline constexpr const char* kBulkMethod = "simulation.Work/Many";
inline constexpr const char* kContinuationMethod = "simulation.Work/Continue";
// What the operator appends to the payload of a dead letter.
inline constexpr const char* kEditSuffix = " (edited)";
// Only the new release of kWork has this method, and subscribes to this event.
inline constexpr const char* kNewMethod = "simulation.Work/New";
inline constexpr const char* kNewEvent = "waybill.event/simulation.Request";
inline constexpr const char* kNewTopic = "release.today";

// One call or event. Its correlation id is its index, and its payload follows from that.
struct Call {
  enum class Path : uint8_t { kAddress, kEvent, kRouter, kBalancingRoute, kCopyingRoute };
  enum class Answer : uint8_t { kPending, kAccepted, kRefused, kUnknown };

  bool has_one_copy() const { return path != Path::kEvent && path != Path::kCopyingRoute; }
  std::string Destination() const;
  std::string Payload() const;
  // Without its destination and rule.
  wire::Message ToMessage() const;

  size_t index = 0;
  std::string from{};
  Path path = Path::kAddress;
  // The node, for the paths that name one.
  std::string to{};
  wire::Rule rule = wire::PERSISTENT;
  wire::Interest interest = wire::ONE_WAY;
  std::string key{};
  size_t padding = 0;
  Millis sent_at = 0;
  Millis delay = 0;
  Millis ttl = 0;
  // For a method whose handler takes batches.
  bool bulk = false;
  bool needs_new_release = false;
  wire::Priority priority = wire::NORMAL;
  std::string tenant{};
  bool debounced = false;

  // What its handler does.
  Millis handling_time = 0;
  int retries = 0;
  std::optional<Millis> retry_after{};
  wire::Outcome::Throttle throttle = wire::Outcome::NOT_THROTTLED;
  bool fails_finally = false;
  // These are indexes of other calls.
  std::optional<size_t> sends{};
  std::optional<size_t> also_sends{};
  std::optional<size_t> cancels{};

  // For a call that a handler sends: the call of that handler.
  std::optional<size_t> parent{};
  bool has_continuation = false;
  bool undoable = false;
  std::optional<size_t> undoes{};
  // Nothing is wrong with it or on its way, so it must start by then, whatever its neighbours do.
  Millis start_by = core::kNever;

  // What clients have seen.
  Answer answer = Answer::kPending;
  bool cancel_requested = false;
  bool cancel_confirmed = false;
  wire::Id id{};
  int copies = 1;
  int runs = 0;
  bool ran_edited = false;
  Millis last_run_at = 0;
  // Of the last delivery that it was the first message of.
  uint64_t last_token = 0;
  std::optional<wire::Result> result{};
};

}  // namespace waybill::simulation
