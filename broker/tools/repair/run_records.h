#pragma once

#include <cstdint>
#include <string>

#include "absl/container/btree_set.h"
#include "broker/tools/repair/damaged_store.h"
#include "broker/tools/repair/store_writer.h"

namespace waybill::repair {

// What an application's queue must know of its workflows' runs.
struct CopiedRuns {
  uint64_t open = 0;
  uint64_t held = 0;
  // The positions of the suspended messages that they list.
  absl::btree_set<uint64_t> suspended;
};

// Copies an application's open runs with their journals, and rebuilds the index of those that are held.
CopiedRuns CopyOpenRuns(DamagedStore& source, StoreWriter& target, const std::string& application);

// A journal whose run is lost would never be erased, so it is left out.
void CopyJournalsOfEndedRuns(DamagedStore& source, StoreWriter& target);
// The runs, with their journals, and the messages of partitions that are moving here.
void CopyStagedItems(DamagedStore& source, StoreWriter& target);

}  // namespace waybill::repair
