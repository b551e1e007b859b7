// Shows operators the state that an application keeps for a key.
#pragma once

#include <optional>
#include <string>

#include "view/payloads.h"

namespace waybill::view {

// The type of a state that is JSON text, as an atomic endpoint may keep it.
inline constexpr const char* kJsonStateType = "application/json";

// The phase and the user's data of a saga.
struct SagaProgress {
  std::string phase;
  wire::State data;
};

std::optional<SagaProgress> AsSaga(const wire::State& state);

// Returns the key, the type and the masked state; for a saga also its phase and data.
JsonObject StateJson(const admin::KeyState& entry, const Receiver& owner, PayloadDecoder& decoder);

}  // namespace waybill::view
