// Messages that move to another node with their partition.

#include <optional>
#include <string>
#include <utility>

#include "broker/core/queue/queue.h"
#include "broker/storage/records/keys.h"

namespace waybill::core {

std::optional<records::QueuedMessage> Queue::HandOver(records::FoundMessage& found, const std::string& node) {
  if (!IsCurrent(found)) return std::nullopt;
  Entry* entry = entries_.Find(found.message.position());
  if (entry == nullptr) entry = LoadIfAbsent(found);
  if (entry->lost) {
    DropLost(*entry);
    return std::nullopt;
  }
  return HandOver(*entry, node);
}

records::QueuedMessage Queue::HandOver(Entry& entry, const std::string& node) {
  records::QueuedMessage message{entry.content, entry.state};
  message.state.clear_payload();
  entry.state.set_next_node(node);
  End(entry, admin::MessageReport::FORWARDED);
  return message;
}

void Queue::AdoptRetrying(records::QueuedMessage&& message, Millis delay) {
  message.state.set_position(NextPosition(OwnFifo(message.envelope())));
  Entry retrying(std::move(message), {});
  Count(retrying, QueueCounters::Category::kDue, /*stored=*/true, +1);
  MoveTo(records::RetryingKey(name(), deps_.now.steady + delay, retrying.position()), retrying);
  if (!retrying.key().empty()) keys_.AdoptHolder(retrying.key(), retrying.position());
}

void Queue::AdoptDeadLetter(records::QueuedMessage&& message, bool holds_key) {
  message.state.set_position(NextPosition(OwnFifo(message.envelope())));
  Entry letter(std::move(message), {});
  Count(letter, QueueCounters::Category::kDead, /*stored=*/true, +1);
  MoveTo(records::DeadKey(name(), letter.position()), letter);
  if (holds_key) keys_.AdoptHolder(letter.key(), letter.position());
}

}  // namespace waybill::core
