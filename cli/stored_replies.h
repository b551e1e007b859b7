// Durable reply streams on the command line.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "cli/command.h"
#include "view/payloads.h"
#include "waybill/client.h"

namespace waybill::cli {

// Prints the call's replies that follow number `after`, each on a line as it comes, until the call has ended
// or --timeout has passed. Without a `type`, it asks the broker for the handler's schema. With `peeks`, it is
// an operator's look: it does not count as reading, and masks sensitive fields.
absl::Status PrintStoredReplies(const Arguments& arguments, const Client& client, const MessageId& id,
                                uint64_t after, bool peeks, view::PayloadDecoder::Type type = {});

}  // namespace waybill::cli
