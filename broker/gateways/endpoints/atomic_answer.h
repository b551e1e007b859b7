#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "broker/gateways/endpoints/type_finder.h"
#include "waybill/endpoint.pb.h"
#include "waybill/wire.pb.h"

namespace waybill::endpoints {

// What it takes to read an atomic endpoint's answer to one request.
struct AnswerContext {
  TypeFinder& types;
  std::string application{};
  // Without its payload.
  wire::Message request{};
  // As it was delivered.
  wire::State state{};
  // Absent for a raw message, an event, and a method that no schema has.
  std::optional<MessageType> reply_type{};
  uint64_t max_message_bytes = 0;
};

// Checks the answer, and moves its reply, state, sends and events into the outcome, with the events after the
// sends. They get no ids. An error names the field, and leaves the outcome unfinished.
absl::Status MoveAnswerInto(wire::Outcome& outcome, endpoint::Answer& answer, const AnswerContext& context);

// Refuses more sends and events than one outcome may have.
absl::Status CheckSendCount(size_t count);

// "sends[2]".
std::string ItemPath(const char* list, size_t index);

}  // namespace waybill::endpoints
