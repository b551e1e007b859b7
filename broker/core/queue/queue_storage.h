#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/container/btree_set.h"
#include "broker/core/common/read_cursor.h"
#include "broker/core/effects.h"
#include "broker/core/queue/entry.h"
#include "broker/core/queue/fifo_table.h"
#include "broker/core/queue/payload_store.h"
#include "broker/core/queue/segment_compactor.h"
#include "broker/storage/records/encoded_message.h"
#include "broker/storage/records/found_message.h"
#include "broker/storage/records/list_writer.h"
#include "waybill/storage.pb.h"

namespace waybill::core {

// One queue's messages on disk. It writes and erases their records, and keeps the cursors by which they are
// read back.
//
// The backlog of each FIFO is a sequence of segments. A message's bytes stay in its segment until it ends:
// when it leaves the backlog to wait elsewhere, only a small reference to it is written.
class QueueStorage {
 public:
  struct Deps {
    Effects& effects;
    PayloadStore& payloads;
    SegmentCompactor& compactor;
  };

  QueueStorage(const Deps& deps, const std::string& queue, FifoTable& fifos, const storage::Queue& saved);

  ReadCursor& retrying() { return retrying_; }
  ReadCursor& delayed() { return delayed_; }
  ReadCursor& expiring() { return expiring_; }

  // `next` is the first segment that was not read, or BacklogCursor::kEnd.
  records::Range BeginBacklogRead(Fifo& fifo, size_t max_bytes);
  void EndBacklogRead(Fifo& fifo, uint64_t next);

  // Adds a message to the backlog of its FIFO, in the segment of the present commit. Returns its placement if
  // it is to stay in memory, which it is if `keep` is set and nothing older is on disk alone.
  std::optional<Placement> Append(const records::QueuedMessage& message, bool keep);
  // The first position of the segment to which Append() will add the message with this position.
  uint64_t SegmentFor(uint64_t position) { return OpenSegmentFor(position).segment->first_position(); }
  // Gives a message a record of its own, in place of wherever it was. The message then leaves memory.
  void MoveTo(const std::string& location, records::QueuedMessage& message, const Placement& from);
  // Writes the record of a shipment, which the caller later erases with the index keys that this returns.
  // The entries stay in memory.
  std::vector<std::string> WriteShipment(const std::string& location, std::span<Entry* const> entries);
  // Erases a message that is in memory.
  void Erase(const Entry& entry);

  // Whether a message is still where it was found.
  bool IsCurrent(records::FoundMessage& found);
  // For a message that is current and is coming into memory.
  Placement Load(records::FoundMessage& found);
  // For a message that leaves memory and stays on disk, to be read again.
  void Unload(const Entry& entry);

  // Writes what has gathered, and notes where the backlog starts.
  void PrepareCommit(storage::Queue& record);

 private:
  // A FIFO's segment of the present commit.
  struct OpenSegment {
    Segment* segment = nullptr;
    std::shared_ptr<records::SegmentContents> contents;
    records::ListWriter writer;
  };

  OpenSegment& OpenSegmentFor(uint64_t position);
  void Close(OpenSegment& open);
  // The first position of the first segment that may have messages in the FIFO's backlog.
  uint64_t HeadOf(const Fifo& fifo, uint64_t last_position) const;
  Segment& Attach(records::FoundSegment& found);
  void Touch(Segment& segment);
  void SaveOrErase(Segment& segment);

  void Pin(Segment& segment, bool in_backlog);
  void Unpin(const Placement& placement);
  // Takes a message out of the backlog, or erases its own record.
  void Vacate(const Placement& placement, uint64_t position);
  std::vector<std::string> Write(records::ListWriter& writer, const std::string& location);

  const Deps deps_;
  const std::string& queue_;
  FifoTable& fifos_;
  ReadCursor retrying_;
  ReadCursor delayed_;
  ReadCursor expiring_;

  // By first position.
  std::map<uint64_t, Segment> segments_;
  absl::btree_set<uint64_t> with_backlog_in_memory_;
  std::vector<Segment*> touched_;

  // By the number of the FIFO.
  std::map<uint32_t, OpenSegment> open_;
};

}  // namespace waybill::core
