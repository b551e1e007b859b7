#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "broker/core/common/random.h"
#include "broker/core/effects.h"
#include "broker/core/workflows/workflow_run.h"
#include "broker/storage/records/reader.h"
#include "waybill/storage.pb.h"

namespace waybill::core {

// The records of the node's open runs. Only those that are in use, and a few thousand that lately were, are
// in memory. Every change of a record goes through here.
class RunTable {
 public:
  using Loaded = std::function<void(const std::shared_ptr<WorkflowRun>&)>;

  // `boot` is new whenever the node's memory is.
  RunTable(Effects& effects, Random& random, uint64_t boot)
      : effects_(effects), random_(random), boot_(boot) {}

  // Null unless it is in memory.
  std::shared_ptr<WorkflowRun> Find(const std::string& store_key);
  // Calls `then` when the read finishes, unless `owner` has gone.
  void Load(std::weak_ptr<void> owner, std::string store_key, Loaded then);
  // For a read that has just finished.
  std::shared_ptr<WorkflowRun> Adopt(records::StoreValue<storage::WorkflowRun>& stored);

  // Writes the record, or erases it if it has nothing to say.
  void Save(WorkflowRun& run);

  uint64_t NextRunId();

 private:
  void MakeRoom();

  Effects& effects_;
  Random& random_;
  const uint64_t boot_;
  uint64_t last_run_id_ = 0;
  absl::flat_hash_map<std::string, std::shared_ptr<WorkflowRun>> runs_;
  size_t make_room_at_ = 0;
};

}  // namespace waybill::core
