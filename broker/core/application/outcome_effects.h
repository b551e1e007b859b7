#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "broker/core/calls/pending_sends.h"
#include "broker/core/now.h"
#include "broker/core/settings.h"
#include "broker/storage/records/encoded_message.h"
#include "waybill/wire.pb.h"

// What an outcome does beside ending its message: sends, cancels, state and moves.
namespace waybill::core {

// Brings what a peer wrote within the limits, since it is stored and passed on. An outcome that cannot
// commit as a whole becomes a final failure.
void Sanitize(wire::Outcome& outcome, uint64_t max_message_bytes);

// Whether the outcome adds to the store.
inline bool HasEffects(const wire::Outcome& outcome) {
  return !outcome.sends().empty() || outcome.has_state() || outcome.has_saga_end();
}

// Why a router's move cannot be made, or OK.
absl::Status CheckMove(const wire::Outcome::Move& move, const wire::Message& envelope,
                       const Settings& settings);
void SendMove(const wire::Outcome::Move& move, const records::EncodedMessage& message,
              const Settings& settings, Millis now, PendingSends& pending_sends);

}  // namespace waybill::core
