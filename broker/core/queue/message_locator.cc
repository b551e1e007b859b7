#include "broker/core/queue/message_locator.h"

#include <algorithm>
#include <set>
#include <utility>

#include "broker/storage/records/message_reader.h"
#include "rpc/wire/names.h"
#include "waybill/message_id.h"
#include "waybill/wire_id.h"

namespace waybill::core {

records::FoundMessage FoundInMemory(const Queue& queue, const Entry& entry) {
  return {.message = entry,
          .place = records::Place::kMemory,
          .location = records::SegmentKey(queue.name(), entry.position())};
}

void MessageLocator::AddTransients(const wire::Id& id, Found& found) const {
  for (const auto& [name, position] : queues_.transients().Find(id)) {
    const Queue& queue = *queues_.Find(name);
    const Entry& entry = *queue.entries().Find(position);
    if (entry.envelope().id().node() == id.node()) found.push_back(FoundInMemory(queue, entry));
  }
}

// Transient messages are looked for first. One that ends during the read is then read again from the history.
void MessageLocator::Locate(const std::vector<wire::Id>& ids, std::function<void(Found&)> then,
                            bool with_payloads) {
  std::set<MessageId> distinct;
  Found transients;
  for (const wire::Id& id : ids) {
    if (distinct.insert(FromWire(id)).second) AddTransients(id, transients);
  }
  effects_.ReadThen(
      lifetime(),
      [distinct = std::move(distinct), found = std::move(transients),
       with_payloads](records::MessageReader& reader) mutable {
        for (const MessageId& id : distinct)
          std::ranges::move(reader.Locate(ToWire(id), with_payloads), std::back_inserter(found));
        return std::move(found);
      },
      [this, ids, then = std::move(then), with_payloads](Found& found) {
        const bool current =
            std::ranges::all_of(found, [&](records::FoundMessage& one) { return IsCurrent(one); });
        current ? then(found) : Locate(ids, then, with_payloads);
      });
}

bool MessageLocator::IsCurrent(records::FoundMessage& found) const {
  if (found.place == records::Place::kHistory) return true;
  if (Queue* queue = queues_.Find(found.queue())) return queue->IsCurrent(found);
  return found.place != records::Place::kMemory && !effects_.writes.contains(found.location);
}

absl::StatusOr<Queue*> MessageLocator::QueueOf(const records::FoundMessage& found) const {
  if (Queue* queue = queues_.Find(found.queue())) return queue;
  return absl::DataLossError("the store is damaged: no queue has the record " + wire::Quoted(found.location));
}

}  // namespace waybill::core
