#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "waybill/message.pb.h"

// The layout of a store's keys. Changing it takes a new format version and a migration.
namespace waybill::records {

inline constexpr uint64_t kFormatVersion = 2;
// Stands in place of the version until a restore has written all else.
inline constexpr std::string_view kRestoringMark = "restoring";

// A key's first byte. In the parts after it, numbers are 8 bytes, big-endian; a name ends with a zero
// byte; and a user's key starts with its length.
enum class Kind : char {
  kFormat = 'F',       //                                  -> the version, in decimal
  kMigration = 'M',    //                                  -> the next key to migrate, while one is under way
  kRestored = 'T',     //                                  -> nothing; set by a restore or a repair
  kNode = 'N',         //                                  -> Node
  kApplication = 'A',  // name                             -> Application
  kState = 'v',        // application, the key itself      -> wire.State
  kQueue = 'Q',        // queue                            -> Queue
  kAges = 'a',         // queue                            -> as Ages::Encode() gives
  kSession = 'C',      // incarnation                      -> Session
  kMark = 'c',         // incarnation, lane                -> wire.Receipt
  kAdded = 'O',        //                                  -> AddedTopology
  kAdvert = 'G',       // node, subject                    -> wire.Advert
  kLinkMark = 'L',     // neighbour, lane                  -> wire.Landing
  kLinkTotals = 'l',   // neighbour                        -> wire.LinkTotals

  kSchedule = 'D',          // name -> Schedule
  kScheduleProgress = 'J',  // name -> ScheduleProgress

  kRun = 'W',      // application, key, workflow -> WorkflowRun
  kHeldRun = '1',  // as kRun                    -> nothing
  kJournal = '2',  // run, entry                 -> wire.JournalEntry

  kPartitions = '7',  // application                                    -> PartitionedApplication
  kStaged = '8',      // application, partition, stage, and so an order -> MovedItem

  // Where a message can be. Such a key is a "location", and its value is a MessageList.
  kSegment = 'q',   // queue, first position
  kParked = 'k',    // queue, key, position
  kRetrying = 'w',  // queue, steady time, position
  kDelayed = 't',   // queue, wall time, position
  kDead = 'd',      // queue, position
  kHistory = 'h',   // steady time, random number
  kShipped = 'S',   // queue, neighbour, lane, sequence

  kSegmentState = 's',   // as kSegment                     -> SegmentState
  kSparseSegment = 'K',  // as kSegment -> nothing; most of its messages have ended
  kRetryTime = 'r',   // queue, position                 -> the time in the key of a reference under kRetrying
  kBlockedKey = 'b',  // queue, key                      -> BlockedKey
  kRunnableKey = 'u',  // as kBlockedKey                  -> nothing; the key's next message is parked
  kFifo = 'o',         // queue, number -> Fifo
  kDebounced = 'm',    // queue, key, position -> the location of a delayed message that is debounced
  kExpiry = 'x',       // queue, wall time, location      -> nothing
  kLocator = 'i',      // stream, number / 1024, location -> lowest and highest number there
  kHistoryPage = 'H',  // as kHistory                     -> HistoryPage
  kSearchIndex = 'X',  // location                        -> as SearchIndex::Encode() gives

  // Payloads that are stored apart from their messages.
  kPayload = 'p',         // id       -> the bytes
  kPayloadUse = 'P',      // id, copy -> nothing
  kPayloadRelease = 'g',  // id, copy -> nothing; the payload may have no use left

  // Durable reply streams. reply_keys.h builds these keys, each of which starts with a call's id.
  kReplyStream = '!',  // -> ReplyStream
  kReplyChunk = '#',   // the number of its last reply -> ReplyChunk
  kReplyEnd = '$',     // -> Retained, with a result unless a router has moved the call; `unseen` until read
  kReplyRoute = '%',   // -> Retained, whose `sent_to` is the neighbour that has taken the call
  // The last two are in these indexes, whose keys are like those of kUnfetchedResults.
  kUnreadStreams = '&',
  kReadStreams = '+',

  // Values that are kept for a time. Each is a Retained.
  kResult = 'R',     // node, stream, number
  kFirstCall = 'I',  // application, address, idempotency key
  kRoutedTo = 'Y',   // sender, node, stream, number
  kUndone = 'U',     // application, sender, node, stream, number
  kEndedSaga = 'E',  // application, key, wall time, commit
  kEndedRun = '3',   // application, key, inverted wall time, inverted run
  kRunResult = '4',  // the run's key, sender, node, idempotency key

  // Their indexes, oldest first: steady time, version, the value's key -> the value's size.
  kUnfetchedResults = 'n',
  kFetchedResults = 'f',
  kTrimmedResults = 'z',
  kFirstCallAges = 'j',
  kUndoAges = 'y',
  kEndedSagaAges = 'Z',
  kEndedRunAges = '5',
  kRunResultAges = '6',
  kRetainedBytes = 'B',  // the index's kind                     -> the sum of its sizes
  kFormat1Timer = 'e',   // steady time, the key of a Retained   -> nothing; only the migration reads it
};

// Builds a key, or the prefix of many.
class Key {
 public:
  explicit Key(Kind kind) : bytes_(1, static_cast<char>(kind)) {}

  Key&& Number(uint64_t number) &&;
  Key&& Name(std::string_view name) &&;
  Key&& Bytes(std::string_view bytes) &&;
  Key&& Rest(std::string_view rest) &&;

  operator std::string() && { return std::move(bytes_); }  // NOLINT(google-explicit-constructor)

 private:
  std::string bytes_;
};

// Takes a key apart again. Past the end it gives zeros and empty text.
class KeyReader {
 public:
  explicit KeyReader(std::string_view key) : rest_(key.substr(1)) {}

  uint64_t Number();
  std::string_view Name();
  std::string_view Bytes();
  std::string_view Rest() const { return rest_; }

 private:
  std::string_view Take(size_t size);

  std::string_view rest_;
};

inline Kind KindOf(std::string_view key) { return static_cast<Kind>(key.front()); }
// Whether a message at a location of this kind has yet to start.
inline bool HoldsWaitingMessages(Kind kind) {
  return kind == Kind::kSegment || kind == Kind::kParked || kind == Kind::kRetrying || kind == Kind::kDelayed;
}
// Whether the key is of a kind that holds messages, and has all the parts of one.
bool IsLocation(std::string_view key);
std::string WithKind(Kind kind, std::string_view key);

// The first key after all that start with `prefix`.
std::string PrefixEnd(std::string_view prefix);

void AppendNumber(std::string& bytes, uint64_t number);
std::string EncodeNumber(uint64_t number);
// The number at the start of `bytes`, or zero.
uint64_t NumberAt(std::string_view bytes);

inline std::string Prefix(Kind kind) { return Key(kind); }
inline std::string Prefix(Kind kind, std::string_view name) { return Key(kind).Name(name); }

// The queue that a location belongs to. Not for the history.
inline std::string_view QueueOf(std::string_view location) { return KeyReader(location).Name(); }
// The user's key, or the time, that follows the queue's name.
inline std::string UserKeyOf(std::string_view key) {
  KeyReader parts(key);
  parts.Name();
  return std::string(parts.Bytes());
}
inline int64_t TimeOf(std::string_view key) {
  KeyReader parts(key);
  parts.Name();
  return static_cast<int64_t>(parts.Number());
}
// The position at the end of a location.
inline uint64_t PositionOf(std::string_view location) {
  return NumberAt(location.substr(location.size() - 8));
}

inline std::string SegmentKey(std::string_view queue, uint64_t position) {
  return Key(Kind::kSegment).Name(queue).Number(position);
}
inline std::string ParkedPrefix(std::string_view queue, std::string_view key) {
  return Key(Kind::kParked).Name(queue).Bytes(key);
}
inline std::string ParkedKey(std::string_view queue, std::string_view key, uint64_t position) {
  return Key(Kind::kParked).Name(queue).Bytes(key).Number(position);
}
inline std::string RetryingKey(std::string_view queue, int64_t steady, uint64_t position) {
  return Key(Kind::kRetrying).Name(queue).Number(steady).Number(position);
}
inline std::string RetryTimeKey(std::string_view queue, uint64_t position) {
  return Key(Kind::kRetryTime).Name(queue).Number(position);
}

inline std::string PayloadKey(uint64_t id) { return Key(Kind::kPayload).Number(id); }

inline std::string DelayedKey(std::string_view queue, int64_t wall, uint64_t position) {
  return Key(Kind::kDelayed).Name(queue).Number(wall).Number(position);
}
inline std::string DebouncedPrefix(std::string_view queue, std::string_view key) {
  return Key(Kind::kDebounced).Name(queue).Bytes(key);
}
inline std::string DeadKey(std::string_view queue, uint64_t position) {
  return Key(Kind::kDead).Name(queue).Number(position);
}
inline std::string HistoryKey(int64_t steady, uint64_t random) {
  return Key(Kind::kHistory).Number(steady).Number(random);
}
inline std::string BlockedKeyKey(std::string_view queue, std::string_view key) {
  return Key(Kind::kBlockedKey).Name(queue).Bytes(key);
}
inline std::string ShippedKey(std::string_view queue, std::string_view neighbour, uint64_t lane,
                              uint64_t sequence) {
  return Key(Kind::kShipped).Name(queue).Name(neighbour).Number(lane).Number(sequence);
}
inline std::string LinkMarkKey(std::string_view neighbour, uint64_t lane) {
  return Key(Kind::kLinkMark).Name(neighbour).Number(lane);
}
inline std::string AdvertKey(std::string_view node, std::string_view subject) {
  return Key(Kind::kAdvert).Name(node).Name(subject);
}
inline std::string StateKey(std::string_view application, std::string_view key) {
  return Key(Kind::kState).Name(application).Rest(key);
}
inline std::string EndedSagaPrefix(std::string_view application, std::string_view key) {
  return Key(Kind::kEndedSaga).Name(application).Bytes(key);
}
inline std::string SessionKey(uint64_t incarnation) { return Key(Kind::kSession).Number(incarnation); }
inline std::string MarkKey(uint64_t incarnation, uint64_t lane) {
  return Key(Kind::kMark).Number(incarnation).Number(lane);
}
inline std::string ResultKey(const wire::Id& id) {
  return Key(Kind::kResult).Name(id.node()).Number(id.stream()).Number(id.number());
}
inline std::string FirstCallKey(std::string_view application, std::string_view address,
                                std::string_view key) {
  return Key(Kind::kFirstCall).Name(application).Name(address).Bytes(key);
}
inline std::string RetentionKey(Kind index, int64_t steady, uint64_t version, std::string_view key) {
  return Key(index).Number(steady).Number(version).Rest(key);
}

inline std::string RetainedBytesKey(Kind index) { return Key(Kind::kRetainedBytes).Rest(Prefix(index)); }

// The size that a retention index notes for a value: with its key, its index entry and the store's overhead.
inline uint64_t RetainedBytes(std::string_view key, size_t value_bytes) {
  constexpr uint64_t kOverhead = 48;
  return (2 * key.size()) + value_bytes + kOverhead;
}

}  // namespace waybill::records
