// What `send` and `publish` share.
#pragma once

#include "cli/command.h"
#include "cli/line_sender.h"
#include "cli/values.h"

namespace waybill::cli {

inline constexpr Option<std::string> kText{"TEXT", ReadText,
                                           "The payload (default: all of standard input, byte for byte)"};
inline constexpr Switch kLines{"--lines",
                               "Send each line of standard input; an idempotency key gets :LINE appended"};

// Connects, and sends TEXT, standard input or each of its lines. The arguments give `plan` its options.
absl::Status Send(const Arguments& arguments, SendPlan plan);

}  // namespace waybill::cli
