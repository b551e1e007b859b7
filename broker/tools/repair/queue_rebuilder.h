#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "broker/storage/records/ages.h"
#include "broker/storage/records/list_writer.h"
#include "broker/tools/repair/damaged_store.h"
#include "broker/tools/repair/fifo_records.h"
#include "broker/tools/repair/key_records.h"
#include "broker/tools/repair/report.h"
#include "broker/tools/repair/run_records.h"
#include "broker/tools/repair/store_writer.h"
#include "waybill/storage.pb.h"

namespace waybill::repair {

// The names of all queues that have a record or a message.
std::set<std::string> QueueNames(DamagedStore& source);

// Copies the payloads that have records of their own as messages turn out to use them, so that no unused one
// reaches the new store.
class PayloadCopier {
 public:
  PayloadCopier(DamagedStore& source, StoreWriter& target) : source_(source), target_(target) {}

  // Copies the message's payload, if it is separate, and records the use. False if the payload is lost, or if
  // another record of the same message has that use already.
  bool Use(const storage::StoredMessage& message);

 private:
  DamagedStore& source_;
  StoreWriter& target_;
  // By id and copy.
  absl::btree_set<std::pair<uint64_t, uint32_t>> uses_;
};

// Copies what is left of one queue's messages, and derives all the queue's other records from them.
//
// It reads the records outside the backlog, then the segments that those refer to, and then the former again.
// So it holds one record at a time, and a few numbers and the key of each message outside the backlog.
class QueueRebuilder {
 public:
  QueueRebuilder(DamagedStore& source, StoreWriter& target, PayloadCopier& payloads, std::string queue);

  QueueReport Run();
  // The application that the queue belongs to. Empty if its messages leave the node.
  std::string application() const;

 private:
  // What the counters need to know of a message.
  struct Summary {
    uint64_t bytes = 0;
    int64_t due_since = 0;
    std::string key;
    FifoRecords::Label fifo;
  };
  // A message that a record outside the backlog lists.
  struct Claim {
    // Zero if the message is whole in that record.
    uint64_t segment = 0;
    // Whether the message can still expire there.
    bool expires = false;
    // Set once the message and its payload are found.
    std::optional<Summary> summary{};
  };
  // `bytes` is the list as it was stored. A list that stays whole is copied so, not encoded again.
  using ListVisitor = absl::FunctionRef<void(const std::string& location, storage::MessageList& list,
                                             std::string_view bytes)>;

  static Summary Summarize(const storage::StoredMessage& stored);
  void ForEachList(records::Kind kind, ListVisitor visit);

  void CollectClaims(const std::string& location, const storage::MessageList& list, std::string_view bytes);
  void FindBrokenLanes();

  void CopySegment(const std::string& location, const storage::MessageList& list, std::string_view bytes);
  std::optional<storage::SegmentState> ReadState(const std::string& key);
  void WriteIndex(const std::string& location, const storage::MessageList& list,
                  const std::set<int64_t>& needed_timers);

  void CopyOutsideBacklog(const std::string& location, storage::MessageList& list, std::string_view bytes);
  void WriteAsDeadLetter(storage::StoredMessage stored, const Summary& summary, const char* why);
  void WriteList(const std::string& location, const storage::MessageList& list, std::string_view bytes);
  void Count(records::Kind place, const storage::StoredMessage& stored, const Summary& summary);

  void WriteQueueRecords(const std::optional<storage::Queue>& old);
  void CountLosses(const std::optional<storage::Queue>& old);

  DamagedStore& source_;
  StoreWriter& target_;
  PayloadCopier& payloads_;
  const std::string queue_;
  KeyRecords keys_{source_, target_, queue_};
  FifoRecords fifos_{source_, target_, queue_};
  CopiedRuns runs_;

  // By position.
  absl::btree_map<uint64_t, Claim> claims_;
  // The key prefixes of the lanes that may lack a shipment.
  std::set<std::string, std::less<>> broken_lanes_;

  storage::Queue record_;
  records::Ages ages_;
  uint64_t first_backlog_segment_ = UINT64_MAX;
  // Whether the kept messages may include some that had ended, and so hide losses from the counters.
  bool may_include_ended_ = false;
  bool has_keys_ = false;
  QueueReport report_;
};

}  // namespace waybill::repair
