#include "broker/core/application/undo_gate.h"

#include <algorithm>
#include <string>
#include <utility>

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
  records_.WithdrawRequest(undo.envelope(),
                           [this, &undo, alive = owner_.lifetime()](UndoRecords::RequestState request) {
                             if (!alive.expired()) OnWithdrawn(undo, request);
                           });
}

void UndoGate::OnWithdrawn(Entry& undo, UndoRecords::RequestState request) {
  constexpr Millis kCheckInterval = 100;
  const bool cancel_only = undo.envelope().undo().cancel_only();
  const std::string key = undo.key();
  if (request == UndoRecords::RequestState::kRunning) {
    queue_.Defer(
        undo, kCheckInterval,
        cancel_only ? "the end of the request that it cancels" : "the end of the request that it undoes");
  } else if (request == UndoRecords::RequestState::kInWorkflow && !cancel_only) {
    Postpone(undo);
  } else {
    records_.RecordUndone(queue_.name(), undo.envelope());
    cancel_only ? queue_.End(undo, admin::MessageReport::HANDLED) : Pass(undo);
  }
  direct_.Resume(key);
}

// The run may need the undo's key in order to end, so the undo waits outside it.
void UndoGate::Postpone(Entry& undo) {
  const Millis pause = std::clamp<Millis>((now_.wall - undo.envelope().accepted_at_ms()) / 4, 100, 60'000);
  records::QueuedMessage message = queue_.Withdraw(undo);
  message.content =
      message.content.With([&](wire::Message& envelope) { envelope.set_due_at_ms(now_.wall + pause); });
  queue_.Push(std::move(message));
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
