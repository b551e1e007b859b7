#pragma once

#include <cstddef>
#include <cstdint>

#include "broker/storage/records/reader.h"
#include "waybill/workflow.pb.h"

namespace waybill::records {

using JournalEntries = google::protobuf::RepeatedPtrField<wire::JournalEntry>;

// Some consecutive entries of a run's journal.
struct JournalRange {
  bool empty() const { return first >= end; }

  uint64_t run = 0;
  uint32_t first = 0;
  uint32_t end = 0;
};

struct JournalPage {
  JournalEntries entries;
  size_t bytes = 0;
  // The entry after these is missing or damaged.
  bool has_gap = false;
};

// Reads from the start of the range, and stops early once it has `max_bytes`. Entries never change, so what
// it finds cannot be stale.
JournalPage ReadJournal(Reader& reader, const JournalRange& range, size_t max_bytes = SIZE_MAX);

}  // namespace waybill::records
