#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "broker/core/application/application_registry.h"
#include "broker/core/calls/direct_calls.h"
#include "broker/core/calls/pending_sends.h"
#include "broker/core/calls/reply_store.h"
#include "broker/core/calls/result_store.h"
#include "broker/core/calls/undo_records.h"
#include "broker/core/common/alarms.h"
#include "broker/core/common/disk_budget.h"
#include "broker/core/common/random.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/effects.h"
#include "broker/core/forwarding/transit_queues.h"
#include "broker/core/now.h"
#include "broker/core/queue/queue.h"
#include "broker/core/settings.h"
#include "broker/core/topology/network.h"
#include "broker/core/workflows/ended_runs.h"
#include "broker/core/workflows/run_table.h"

namespace waybill::core {

// What the parts in this folder need of the lower layers.
struct PartitionDeps {
  Scheduler& scheduler;
  const Settings& settings;
  const Now& now;
  Effects& effects;
  Random& random;
  Alarms& alarms;
  DiskBudget& disk;
  const Queue::Deps& queues;
  PendingSends& pending_sends;
  ResultStore& results;
  DirectCalls& calls;
  Network& network;
  RunTable& runs;
  EndedRuns& ended_runs;
  ApplicationRegistry& applications;
  TransitQueues& transits;
  ReplyStore& replies;
  UndoRecords& undo_records;
  // New whenever the node's memory is.
  uint64_t boot;
  // As Idempotency::Adopt().
  std::function<void(const std::string& key, storage::Retained& value, Millis age)> adopt_first_call;
};

}  // namespace waybill::core
