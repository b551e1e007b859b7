#pragma once

#include <cstdint>

#include "broker/core/queue/queue.h"
#include "broker/storage/records/encoded_message.h"
#include "broker/storage/records/found_message.h"
#include "waybill/admin.pb.h"

namespace waybill::core {

enum class DeadLetterAction : uint8_t { kList, kRetry, kDrop };

// Whether a request about dead letters applies to this one. Its id and application have been matched already.
//
// A call that failed unseen has had its answer, and programs that retry all dead letters do not expect it to
// run again. So a retry must name it, by its id or its reason.
inline bool Selects(const admin::Selection& selection, DeadLetterAction action,
                    const records::QueuedMessage& letter) {
  if (selection.reason() != admin::MessageReport::NO_REASON)
    return letter.state.reason() == selection.reason();
  return action != DeadLetterAction::kRetry || selection.has_id() ||
         letter.state.reason() != admin::MessageReport::UNSEEN;
}

// Retries or drops a dead letter. False if it has gone since it was read.
inline bool Apply(DeadLetterAction action, Queue& queue, records::FoundMessage& letter) {
  return action == DeadLetterAction::kRetry
             ? queue.Redrive(letter)
             : queue.Remove(letter, admin::MessageReport::DROPPED) == Queue::Removal::kRemoved;
}

}  // namespace waybill::core
