#include "broker/storage/records/message_list.h"

#include <algorithm>
#include <utility>

namespace waybill::records {

bool ExpandRepeats(storage::MessageList& list) {
  if (std::ranges::none_of(list.messages(), &storage::StoredMessage::repeats)) return true;
  storage::MessageList expanded;
  auto& messages = *expanded.mutable_messages();
  // Without its payload.
  storage::StoredMessage last;
  for (storage::StoredMessage& entry : *list.mutable_messages()) {
    if (entry.repeats() == 0) {
      *messages.Add() = std::move(entry);
      last.Clear();
      continue;
    }
    if (messages.empty() || !messages.rbegin()->has_message() ||
        messages.size() + size_t{entry.repeats()} > kMaxListedMessages ||
        (entry.repeats() > 1 && !entry.repeat_payload().empty())) {
      return false;
    }
    if (!last.has_message()) {
      last = *messages.rbegin();
      last.mutable_message()->clear_payload();
    }
    for (uint32_t left = entry.repeats(); left > 0; --left) {
      if (last.position() != 0) last.set_position(last.position() + 1);
      wire::Id& id = *last.mutable_message()->mutable_id();
      id.set_number(id.number() + 1);
      *messages.Add() = last;
    }
    if (!entry.repeat_payload().empty())
      messages.rbegin()->mutable_message()->set_payload(std::move(*entry.mutable_repeat_payload()));
  }
  list = std::move(expanded);
  return true;
}

}  // namespace waybill::records
