// Moves a message that waits for a limit out of the way of other methods and tenants.
//
// Such a message is in another's FIFO if it came before its method had limits, or has followed its key. It
// goes to the end of its own FIFO, which the dispatcher can pass over as a whole. If it has its key's turn it
// keeps that, and the key's later messages are parked as they are behind a retry.

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "broker/core/queue/queue.h"

namespace waybill::core {

bool Queue::HasUnreadMessagesBehind(const Entry& entry) {
  return !fifos_.Of(entry.position()).backlog.exhausted() ||
         (entry.placement.place == records::Place::kOwnRecord && !loader_.has_room());
}

Queue::Move Queue::MoveToOwnFifo(Entry& entry) {
  const std::string key = entry.key();
  const bool is_stored = entry.is_stored();
  if (!one_per_key_ || (!key.empty() && keys_.HolderOf(key) != entry.position())) return Move::kStays;
  const Fifo& present = fifos_.Of(entry.position());
  const std::string_view method = entry.envelope().method();
  if (fifos_.IsFor(present, entry.envelope(), rules_.limited_methods.contains(method) ? method : ""))
    return Move::kStays;
  if (is_stored && !deps_.disk.AllowsLookAhead(entry.weight)) return Move::kNoRoom;
  Fifo& own = OwnFifo(entry.envelope());
  if (&own == &present) return Move::kStays;

  const std::unique_ptr<Entry> old = DetachAndUncount(entry);
  Erase(*old);
  records::QueuedMessage message{.content = std::move(old->content),
                                 .state = std::move(old->state),
                                 .needed_commit = old->needed_commit};
  if (is_stored) message.needed_commit = deps_.effects.next_commit;
  const uint64_t position = NextPosition(own);
  message.state.set_position(position);
  if (!key.empty()) {
    message.state.set_first_of_key(true);
    if (is_stored) BlockKey(key);
    keys_.MoveHolder(key, position, is_stored ? storage_.SegmentFor(position) : 0);
  }
  Append(std::move(message));
  return Move::kMoved;
}

}  // namespace waybill::core
