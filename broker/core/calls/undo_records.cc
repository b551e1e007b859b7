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

std::string RoutedToKey(const wire::Id& request) {
  return records::WithKind(records::Kind::kRoutedTo, records::ResultKey(request));
}

// The sender is part of the key, so that nobody can undo another's request.
std::string UndoneKey(const std::string& application, const std::string& sender, const wire::Id& request) {
  return records::Key(records::Kind::kUndone)
      .Name(application)
      .Name(sender)
      .Name(request.node())
      .Number(request.stream())
      .Number(request.number());
}

}  // namespace

void UndoRecords::RecordRoute(const wire::Id& request, const std::vector<std::string>& destinations) {
  storage::Retained value;
  value.mutable_routed_to()->mutable_addresses()->Assign(destinations.begin(), destinations.end());
  retention_.Keep(RoutedToKey(request), value);
}

void UndoRecords::LookUpRoute(std::weak_ptr<void> owner, wire::Message& undo) {
  Effects& effects = deps_.retention.effects;
  effects.ReadThen(
      std::move(owner),
      [key = RoutedToKey(undo.undo().request())](records::Reader& reader) {
        return reader.Get<storage::Retained>(key);
      },
      [&effects, &undo](records::Fetched<storage::Retained>& record) {
        undo.mutable_undo()->clear_routed_to();
        if (const storage::Retained* value = record.Current(effects.writes))
          *undo.mutable_undo()->mutable_routed_to() = value->routed_to().addresses();
      });
}

std::vector<std::string> UndoRecords::TakeRoute(wire::Message& undo) const {
  storage::Retained record;
  record.mutable_routed_to()->mutable_addresses()->Swap(undo.mutable_undo()->mutable_routed_to());
  const store::Batch& pending = deps_.retention.effects.writes;
  if (const auto written = pending.find(RoutedToKey(undo.undo().request())); written != pending.end())
    records::ParseValue(written->second.value_or(""), record);
  return {record.routed_to().addresses().begin(), record.routed_to().addresses().end()};
}

bool UndoRecords::WouldHaveRouteRecord(const wire::Message& undo) const {
  return undo.undo().requested_at_ms() >
         deps_.retention.now.wall - absl::ToInt64Milliseconds(deps_.settings.keep_undo_records);
}

void UndoRecords::WithdrawRequest(const wire::Message& undo, std::function<void(bool)> then) {
  deps_.locator.Locate({undo.undo().request()}, [this, sender = undo.source(),
                                                 then = std::move(then)](MessageLocator::Found& copies) {
    bool held = false;
    for (records::FoundMessage& found : copies) {
      const wire::Message& request = found.message.envelope();
      if (found.place == records::Place::kHistory || !request.undoable() || request.source() != sender)
        continue;
      Queue* queue = deps_.queues.Find(found.queue());
      if (queue == nullptr) continue;
      const bool is_dead = found.kind() == records::Kind::kDead;
      const Queue::Removal removal =
          queue->Remove(found, is_dead ? admin::MessageReport::DROPPED : admin::MessageReport::CANCELLED);
      held |= removal != Queue::Removal::kRemoved && !queue->id().leaves_node();
    }
    if (then) then(held);
  });
}

void UndoRecords::RecordUndone(const std::string& application, const wire::Message& undo) {
  storage::Retained value;
  retention_.Keep(UndoneKey(application, undo.source(), undo.undo().request()), value);
}

void UndoRecords::CheckUndone(std::weak_ptr<void> owner, const std::string& application,
                              const wire::Message& request, std::function<void(bool)> then) {
  Effects& effects = deps_.retention.effects;
  effects.ReadThen(
      std::move(owner),
      [key = UndoneKey(application, request.source(), request.id())](records::Reader& reader) {
        return reader.Get<storage::Retained>(key);
      },
      [&effects, then = std::move(then)](records::Fetched<storage::Retained>& record) {
        then(record.Current(effects.writes) != nullptr);
      });
}

}  // namespace waybill::core
