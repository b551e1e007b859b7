// What `state` and `saga` share.
#pragma once

#include <string>
#include <string_view>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/values.h"
#include "view/payloads.h"
#include "waybill/admin.h"

namespace waybill::cli {

inline constexpr Option<std::string> kPhase{"--phase PHASE", ReadUtf8, "Only the sagas in this phase"};
inline constexpr Option<std::string> kKeyPrefix{"--prefix TEXT", ReadNonEmpty, "Only the keys that start so"};

// Shows one application's states, decoded with its schema.
class StatePrinter {
 public:
  StatePrinter(const Arguments& arguments, const Client& client, const std::string& application);

  view::Payload Decode(const wire::State& state) { return decoder_.Masked(owner_, state); }
  view::JsonObject Json(const admin::KeyState& entry);
  // A saga's row has its own data, without the bookkeeping around that.
  Row RowOf(const admin::KeyState& entry);

 private:
  view::PayloadDecoder decoder_;
  const view::Receiver owner_;
};

// Connects, and prints up to --limit states. `none` is the note for an empty list.
absl::Status ListStates(const Arguments& arguments, const admin::StateSelection& selection,
                        std::string_view none);

}  // namespace waybill::cli
