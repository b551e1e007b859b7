// What an application keeps for a key, for onlookers.
#pragma once

#include <optional>
#include <string>

#include "view/payloads.h"

namespace waybill::view {

// A saga's state without its bookkeeping.
struct SagaProgress {
  std::string phase;
  wire::State data;
};

std::optional<SagaProgress> AsSaga(const wire::State& state);

// The key, the type and the masked state; for a saga also its phase and data.
JsonObject StateJson(const admin::KeyState& entry, const Receiver& owner, PayloadDecoder& decoder);

}  // namespace waybill::view
