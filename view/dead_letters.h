// Groups of dead letters as JSON, and edits of a dead letter in JSON.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "view/json.h"
#include "view/payloads.h"
#include "waybill/admin.h"

namespace waybill::view {

JsonObject GroupJson(const admin::DeadLetterGroup& group);

enum class EditMode : uint8_t {
  // The text is a JSON merge patch of the payload.
  kPatch,
  // The text is the whole new payload: its JSON, or for a raw message its bytes.
  kReplace,
};

// Edits a letter from Admin::GetDeadLetter(). INVALID_ARGUMENT if the text does not fit its type.
absl::StatusOr<admin::Response> EditDeadLetter(const Admin& admin, PayloadDecoder& decoder,
                                               const admin::MessageReport& letter, const std::string& text,
                                               EditMode mode);

}  // namespace waybill::view
