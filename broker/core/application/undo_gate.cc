#include "broker/core/application/undo_gate.h"

#include <string>

#include "broker/core/now.h"
#include "waybill/admin.pb.h"

namespace waybill::core {

void UndoGate::Check(Entry& entry) {
  queue_.Take(entry);
  entry.envelope().has_undo() ? CheckUndo(entry) : CheckRequest(entry);
}

void UndoGate::Pass(Entry& entry) {
  entry.undo_checked = true;
  queue_.GiveBack(entry);
  direct_.Resume(entry.key());
}

void UndoGate::CheckUndo(Entry& undo) {
  constexpr Millis kCheckInterval = 100;
  records_.WithdrawRequest(undo.envelope(),
                           [this, &undo, alive = owner_.lifetime()](bool request_is_running) {
                             if (alive.expired()) return;
                             if (request_is_running) {
                               queue_.Defer(undo, kCheckInterval, "the end of the request that it undoes");
                               return direct_.Resume(undo.key());
                             }
                             records_.RecordUndone(queue_.name(), undo.envelope());
                             Pass(undo);
                           });
}

// If an undo comes after this check while the request still waits, CheckUndo() withdraws the request.
void UndoGate::CheckRequest(Entry& request) {
  records_.CheckUndone(owner_.lifetime(), queue_.name(), request.envelope(), [this, &request](bool undone) {
    if (!undone) return Pass(request);
    const std::string key = request.key();
    queue_.End(request, admin::MessageReport::CANCELLED);
    direct_.Resume(key);
  });
}

}  // namespace waybill::core
