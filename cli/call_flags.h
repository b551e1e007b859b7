// What `call` and `send` both take.
#pragma once

#include <vector>

#include "cli/command.h"
#include "cli/values.h"
#include "waybill/client.h"

namespace waybill::cli {

inline constexpr Option<Address> kAddress{"ADDRESS", ReadAddress, "The receiver: APP or APP@NODE"};
inline constexpr Option<Header> kHeader{"--header NAME=VALUE", ReadHeader, "Add a header"};

// A command's own parameters, then those for the call's options, then the client flags.
std::vector<Parameter> WithCallFlags(std::vector<Parameter> own);

absl::StatusOr<CallOptions> CallOptionsOf(const Arguments& arguments);
absl::StatusOr<Headers> HeadersOf(const Arguments& arguments);

// For a call that failed: closes the client without waiting for it any longer, and gives the error.
absl::Status CloseAfterFailure(const Client& client, const absl::Status& failure, bool is_direct = false);

}  // namespace waybill::cli
