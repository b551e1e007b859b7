#include "broker/core/calls/undo_records.h"

#include <utility>

#include "absl/time/time.h"
#include "broker/core/effects.h"
#include "broker/core/queue/queue.h"
#include "broker/storage/records/found_message.h"
#include "broker/storage/records/reader.h"
#include "broker/storage/store/store.h"
#include "waybill/storage.pb.h"

namespace waybill::core {
namespace {

// The sender is part of both keys, so that nobody can undo or follow another's request.
std::string RequestKey(records::Key&& prefix, const wire::Message& message) {
  const wire::Id& request = message.has_undo() ? message.undo().request() : message.id();
  return std::move(prefix)
      .Name(message.source())
      .Name(request.node())
      .Number(request.stream())
      .Number(request.number());
}

std::string RoutedToKey(const wire::Message& message) {
  return RequestKey(records::Key(records::Kind::kRoutedTo), message);
}

std::string UndoneKey(const std::string& application, const wire::Message& message) {
  return RequestKey(records::Key(records::Kind::kUndone).Name(application), message);
}

}  // namespace

void UndoRecords::RecordRoute(const wire::Message& message, const std::vector<std::string>& destinations) {
  storage::Retained value;
  value.mutable_routed_to()->mutable_addresses()->Assign(destinations.begin(), destinations.end());
  retention_.Keep(RoutedToKey(message), value);
}

void UndoRecords::LookUpRoute(std::weak_ptr<void> owner, wire::Message& message) {
  Effects& effects = deps_.retention.effects;
  effects.ReadThen(
      std::move(owner),
      [key = RoutedToKey(message)](records::Reader& reader) { return reader.Get<storage::Retained>(key); },
      [&effects, &message](records::StoreValue<storage::Retained>& record) {
        if (const storage::Retained* value = record.Current(effects.writes))
          *message.mutable_routed_to() = value->routed_to().addresses();
      });
}

std::vector<std::string> UndoRecords::TakeRoute(wire::Message& message) const {
  storage::Retained record;
  record.mutable_routed_to()->mutable_addresses()->Swap(message.mutable_routed_to());
  const store::Batch& pending = deps_.retention.effects.writes;
  if (const auto written = pending.find(RoutedToKey(message)); written != pending.end())
    records::ParseValue(written->second.value_or(""), record);
  return {record.routed_to().addresses().begin(), record.routed_to().addresses().end()};
}

bool UndoRecords::WouldHaveRouteRecord(const wire::Message& undo) const {
  return undo.has_undo() && undo.trail().empty() &&
         undo.undo().requested_at_ms() >
             deps_.retention.now.wall - absl::ToInt64Milliseconds(deps_.settings.keep_undo_records);
}

void UndoRecords::WithdrawRequest(const wire::Message& undo, std::function<void(RequestState)> then) {
  deps_.locator.Locate(
      {undo.undo().request()}, [this, sender = undo.source(), cancel_only = undo.undo().cancel_only(),
                                then = std::move(then)](MessageLocator::Found& copies) {
        RequestState state = RequestState::kGone;
        for (records::FoundMessage& found : copies) {
          const wire::Message& request = found.message.envelope();
          if (found.place == records::Place::kHistory || !request.undoable() || request.source() != sender)
            continue;
          Queue* queue = deps_.queues.Find(found.queue());
          if (queue == nullptr) continue;
          const bool is_dead = found.kind() == records::Kind::kDead;
          const Queue::Removal removal =
              queue->Remove(found, is_dead ? admin::MessageReport::DROPPED : admin::MessageReport::CANCELLED);
          if (removal == Queue::Removal::kRemoved || queue->id().leaves_node()) continue;
          if (WaitsForRunEnd(found)) queue->owner().CancelRunOf(found, "cancelled by its caller");
          if (cancel_only) queue->owner().InterruptHandler(found.message.position());
          if (state != RequestState::kRunning)
            state = Queue::BelongsToRun(found) ? RequestState::kInWorkflow : RequestState::kRunning;
        }
        if (then) then(state);
      });
}

void UndoRecords::RecordUndone(const std::string& application, const wire::Message& undo) {
  storage::Retained value;
  value.set_request_key(undo.key().empty() ? undo.undo().request_key() : undo.key());
  retention_.Keep(UndoneKey(application, undo), value);
}

void UndoRecords::CheckUndone(std::weak_ptr<void> owner, const std::string& application,
                              const wire::Message& request, std::function<void(bool)> then) {
  Effects& effects = deps_.retention.effects;
  effects.ReadThen(
      std::move(owner),
      [key = UndoneKey(application, request)](records::Reader& reader) {
        return reader.Get<storage::Retained>(key);
      },
      [&effects, then = std::move(then)](records::StoreValue<storage::Retained>& record) {
        then(record.Current(effects.writes) != nullptr);
      });
}

}  // namespace waybill::core
