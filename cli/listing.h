// What `queue peek`, `dead list` and `find` share.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/command.h"
#include "cli/values.h"
#include "waybill/admin.pb.h"

namespace waybill::cli {

inline constexpr Option<int64_t> kLimit{"--limit N", ReadLimit,
                                        "The most to list, or unlimited (default: 100)"};

enum class Column : uint8_t {
  kId,
  kApplication,
  kState,
  kReason,
  kAccepted,
  kAttempts,
  kMethod,
  kKey,
  kError,
  kPayload
};

struct Listing {
  // Makes the request for one page.
  std::function<admin::Request(uint32_t limit, const std::string& cursor)> page;
  // Those of the table. JSON has every field, but the payload only if it is among these.
  std::vector<Column> columns;
  // The note for an empty list.
  std::string_view none;
};

// Connects, and prints up to --limit messages.
absl::Status List(const Arguments& arguments, const Listing& listing);

}  // namespace waybill::cli
