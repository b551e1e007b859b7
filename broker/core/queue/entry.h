#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "broker/core/now.h"
#include "broker/storage/records/encoded_message.h"
#include "broker/storage/records/found_message.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/records/position_set.h"
#include "waybill/admin.pb.h"

namespace waybill::core {

using FinalState = admin::MessageReport::State;
using DeadLetterReason = admin::MessageReport::Reason;
using Suspension = storage::StoredMessage::Suspension;

struct RunWork;

// A segment on disk, while any of its messages is in memory or its state has changed.
struct Segment {
  uint64_t first_position() const { return records::PositionOf(contents->location); }

  std::shared_ptr<const records::SegmentContents> contents{};
  records::PositionSet ended{};
  records::PositionSet moved{};
  // Of the messages that have not ended.
  size_t live = 0;
  size_t live_bytes = 0;
  size_t total_bytes = 0;
  // Its messages in memory, and those of them that are still in the backlog.
  size_t loaded = 0;
  size_t loaded_from_backlog = 0;
  bool has_state_record = false;
  bool state_changed = false;
  // Whether it is listed for the next PrepareCommit().
  bool touched = false;
};

// Where a message in memory is on disk.
struct Placement {
  bool IsIn(records::Kind kind) const {
    return place == records::Place::kOwnRecord && records::KindOf(location) == kind;
  }

  records::Place place = records::Place::kMemory;
  // The segment that holds its bytes, if one does.
  Segment* segment = nullptr;
  // The key of its own record, and that record's index.
  std::string location{};
  std::vector<std::string> index_keys{};
};

// What the statistics and the spans need to know of a message's latest delivery.
struct DeliveryRecord {
  // By the wall clock.
  Millis at = 0;
  // The id of the attempt's span. Zero if the message is not sampled.
  uint64_t span = 0;
};

// A queued message that is in memory.
struct Entry : records::QueuedMessage {
  enum class Phase : uint8_t {
    kReady,
    // The queue's owner has taken it.
    kTaken,
    // An earlier message of its key has not ended.
    kBehindKey,
    // It is its key's turn, but a direct call with that key is running.
    kBehindDirectCall,
    // It waits in memory until `deferred_until`, on the steady clock.
    kDeferred,
    // A transient message, until its due time.
    kDelayed,
  };
  static constexpr size_t kPhases = 6;

  // An instance that holds several messages may die of any of them, or of none. One that has been through
  // this many deaths is a suspect, and an instance gets only one suspect at a time.
  static constexpr uint32_t kCrashesOfASuspect = 2;

  Entry(records::QueuedMessage&& message, Placement&& where)
      : QueuedMessage(std::move(message)), placement(std::move(where)), weight(content.weight()) {}

  bool is_stored() const { return placement.place != records::Place::kMemory; }
  bool is_suspect() const { return state.crashes() >= kCrashesOfASuspect; }
  // A message stays in memory while its attempts or crashes are counted only there.
  bool CanBeEvicted() const {
    return is_stored() && (phase == Phase::kReady || phase == Phase::kBehindKey) && state.crashes() == 0 &&
           !state.unbatched() && (state.attempts() == 0 || placement.place == records::Place::kOwnRecord);
  }
  bool IsExpired(Millis now) const {
    return envelope().expires_at_ms() != 0 && envelope().expires_at_ms() <= now;
  }

  Placement placement;
  const size_t weight;
  Phase phase = Phase::kTaken;
  Millis deferred_until = 0;
  // Why it is deferred.
  std::string waiting_for;
  // Goes with the message's result.
  std::unique_ptr<wire::ReplyMetadata> reply_metadata;
  // Set by the UndoGate.
  bool undo_checked = false;
  // Set by the RunGate for a call that it refuses. Only a turn that commits has an effect, so a crash can
  // have hidden none.
  bool never_ran = false;
  // Set by the CallTelemetry.
  bool wait_counted = false;
  DeliveryRecord delivery;
  // The connections of the instances that could not handle it in this attempt, and have left it to others.
  std::unique_ptr<std::vector<uint64_t>> declined_by;
  // Of the newest delivery when this was throttled, or zero. If a later one succeeds, this may be the cause.
  uint64_t throttled_token = 0;
  // Set by the RunGate, if the message is for a workflow.
  std::shared_ptr<RunWork> run_work;
};

}  // namespace waybill::core
