#include "broker/core/application/outcome_effects.h"

#include <memory>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/common/trail.h"
#include "broker/core/queue/payload_store.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/status.h"
#include "waybill/address.h"

namespace waybill::core {
namespace {

absl::Status Check(const wire::Outcome& outcome, uint64_t max_message_bytes) {
  if (outcome.sends_size() + outcome.cancels_size() > wire::kMaxOutcomeActions) {
    return absl::InvalidArgumentError(
        absl::StrCat("a handler may send and cancel at most ", wire::kMaxOutcomeActions, " messages"));
  }
  if (outcome.state().value().size() > wire::kMaxStateBytes) {
    return absl::InvalidArgumentError(
        absl::StrCat("the state is over the limit of ", wire::kMaxStateBytes, " bytes"));
  }
  absl::Status status = wire::CheckPayloadSize(outcome.reply().size(), max_message_bytes);
  for (const wire::Message& send : outcome.sends()) status.Update(wire::CheckSend(send, max_message_bytes));
  return status;
}

}  // namespace

void Sanitize(wire::Outcome& outcome, uint64_t max_message_bytes) {
  if (outcome.has_metadata() && outcome.metadata().ByteSizeLong() > wire::kMaxHeaderBytes)
    outcome.clear_metadata();
  if (outcome.verdict() != wire::Outcome::DONE) {
    *outcome.mutable_error() = wire::Encode(wire::Decode(outcome.error()), outcome.error().progress());
  } else if (const absl::Status valid = Check(outcome, max_message_bytes); !valid.ok()) {
    outcome.set_verdict(wire::Outcome::FAIL);
    *outcome.mutable_error() = wire::Encode(valid, wire::RAN);
  } else {
    return;
  }
  outcome.clear_sends();
  outcome.clear_cancels();
  outcome.clear_state();
}

absl::Status CheckMove(const wire::Outcome::Move& move, const wire::Message& envelope,
                       const Settings& settings) {
  if (move.destinations().empty()) return wire::Decode(move.error());
  if (move.destinations_size() > wire::kMaxMoveDestinations) {
    return absl::InvalidArgumentError(
        absl::StrCat("a router may pick at most ", wire::kMaxMoveDestinations, " destinations"));
  }
  if (envelope.stores_replies() && move.destinations_size() > 1)
    return absl::InvalidArgumentError(
        "a call has one reply stream, so a router may pick one destination for it");
  absl::Status status = CheckHops(envelope, settings);
  for (const std::string& destination : move.destinations()) status.Update(Address(destination).Check());
  return status;
}

// A move counts as a hop, so that routers which feed each other meet the hop limit.
void SendMove(const wire::Outcome::Move& move, const records::EncodedMessage& message,
              const Settings& settings, Millis now, PendingSends& pending_sends) {
  const auto payload = std::make_shared<Payload>(message.payload());
  payload->ExpectCopies(move.destinations_size());
  for (const std::string& destination : move.destinations()) {
    wire::Message copy = message.envelope();
    copy.set_destination(destination);
    copy.clear_due_at_ms();
    RecordDeparture(copy, settings, now);
    AddHop(copy, settings, now);
    pending_sends.Add(std::move(copy), payload);
  }
}

}  // namespace waybill::core
