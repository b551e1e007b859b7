#pragma once

#include "broker/core/application/direct_dispatcher.h"
#include "broker/core/calls/undo_records.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/now.h"
#include "broker/core/queue/entry.h"
#include "broker/core/queue/queue.h"

namespace waybill::core {

// Keeps a saga's request and its undo in order at the application that gets both. The undo starts only once
// its request has been withdrawn or has finished, and a request that comes after its undo is cancelled.
class UndoGate {
 public:
  UndoGate(const Now& now, UndoRecords& undo_records, Queue& queue, DirectDispatcher& direct, Task& owner)
      : now_(now), records_(undo_records), queue_(queue), direct_(direct), owner_(owner) {}

  static bool MustCheck(const Entry& entry) {
    return !entry.undo_checked && (entry.envelope().has_undo() || entry.envelope().undoable());
  }

  // Takes a ready message, and later gives it back checked, defers it or ends it.
  void Check(Entry& entry);

 private:
  void CheckUndo(Entry& undo);
  void OnWithdrawn(Entry& undo, UndoRecords::RequestState request);
  void Postpone(Entry& undo);
  void CheckRequest(Entry& request);
  void Pass(Entry& entry);

  const Now& now_;
  UndoRecords& records_;
  Queue& queue_;
  // A direct call waits while a message of its key is taken.
  DirectDispatcher& direct_;
  Task& owner_;
};

}  // namespace waybill::core
