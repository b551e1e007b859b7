#include "broker/core/admin/canceller.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "rpc/wire/ids.h"

namespace waybill::core {
namespace {

using Records = std::vector<records::Record>;

// The records in which any of the messages waits, each once.
absl::StatusOr<Records> LocateWaiting(const store::Reader& reader, const std::set<MessageId>& ids) {
  records::Locator locator(reader);
  Records all;
  std::set<std::string> seen;
  for (const MessageId& id : ids) {
    const auto found = locator.Locate(ToWire(id));
    if (!found.ok()) return found.status();
    for (const auto& record : *found) {
      if (records::IsWaitingPlace(records::KindOf(record->location)) && seen.insert(record->location).second)
        all.push_back(*record);
    }
  }
  return all;
}

}  // namespace

void Canceller::CancelWith(std::vector<wire::Id> ids, Callers callers, std::function<bool()> commit) {
  if (!gathering_) {
    gathering_ = std::make_shared<Round>();
    SealLater();
    commons_.effects.ReadThen(
        lifetime(),
        [wanted = gathering_->ids](const store::Reader& reader) { return LocateWaiting(reader, *wanted); },
        [this, round = gathering_](Records& found) { Finish(*round, found); });
  }
  for (const wire::Id& id : ids) gathering_->ids->insert(FromWire(id));
  gathering_->requests.push_back({std::move(ids), std::move(callers), std::move(commit)});
}

std::set<MessageId> Canceller::MovedSince(const Records& found, const std::set<MessageId>& ids) {
  std::set<MessageId> moved;
  for (const records::Record& record : found) {
    for (const storage::Stored& stored : record.messages) {
      MessageId id = FromWire(stored.message().id());
      if (ids.contains(id) && queues_.HasMoved(record.location, stored.position()))
        moved.insert(std::move(id));
    }
  }
  return moved;
}

void Canceller::Finish(Round& round, Records& found) {
  const std::set<MessageId> moved = MovedSince(found, *round.ids);
  std::map<MessageId, const Callers*> doomed;
  for (Request& request : round.requests) {
    if (std::ranges::any_of(request.ids, [&](const wire::Id& id) { return moved.contains(FromWire(id)); })) {
      CancelWith(std::move(request.ids), std::move(request.callers), std::move(request.commit));
    } else if (request.commit()) {
      for (const wire::Id& id : request.ids) doomed.emplace(FromWire(id), &request.callers);
    }
  }
  const auto is_doomed = [&](const storage::Stored& stored) {
    const auto entry = doomed.find(FromWire(stored.message().id()));
    return entry != doomed.end() && entry->second->Include(stored.message().source());
  };
  for (records::Record& record : found) {
    if (Queue* queue = queues_.Find(records::QueueOf(record.location)))
      queue->Evict(record, is_doomed, admin::MessageReport::CANCELLED);
  }
  for (const auto& [id, callers] : doomed) {
    for (const auto& [queue, position] : queues_.TransientsOf(ToWire(id))) {
      if (is_doomed(queue->Find(position)->stored)) queue->Evict(position, admin::MessageReport::CANCELLED);
    }
  }
}

}  // namespace waybill::core
