#pragma once

#include <cstdint>

#include "broker/core/queue/queue.h"
#include "broker/storage/records/found_message.h"
#include "waybill/admin.pb.h"

namespace waybill::core {

enum class DeadLetterAction : uint8_t { kList, kSummarize, kRetry, kDrop };

// Retries or drops a dead letter. False if it has gone since it was read.
inline bool Apply(DeadLetterAction action, Queue& queue, records::FoundMessage& letter) {
  return action == DeadLetterAction::kRetry
             ? queue.Redrive(letter)
             : queue.Remove(letter, admin::MessageReport::DROPPED) == Queue::Removal::kRemoved;
}

}  // namespace waybill::core
