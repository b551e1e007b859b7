#pragma once

#include <cstdint>
#include <string>

#include "broker/core/calls/mailbag.h"
#include "broker/core/commons.h"

// What an outcome does beside ending its message: sends, cancels, state and moves.
namespace waybill::core {

// Brings what a peer wrote within the limits, since it is stored and passed on. An outcome that cannot
// commit as a whole becomes a final failure.
void Tame(wire::Outcome& outcome, uint64_t max_message_bytes);

// Whether the outcome adds to the store.
inline bool HasDeeds(const wire::Outcome& outcome) { return !outcome.sends().empty() || outcome.has_state(); }

// Hands the outcome's sends to the mailbag, in the name of `application`. `key` is the handled message's.
void PostSends(wire::Outcome& outcome, const std::string& application, const std::string& key,
               Commons& commons, Mailbag& mailbag);

// Why a router's move cannot be made, or OK.
absl::Status CheckMove(const wire::Outcome::Move& move, const wire::Message& message, const Commons& commons);
void PostMove(const wire::Outcome::Move& move, const wire::Message& message, Commons& commons,
              Mailbag& mailbag);

}  // namespace waybill::core
