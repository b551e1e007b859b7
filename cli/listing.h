// What `queue peek`, `dead list`, `find` and `state list` share.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "cli/command.h"
#include "cli/values.h"
#include "waybill/admin.h"

namespace waybill::cli {

inline constexpr Option<int64_t> kLimit{"--limit N", ReadLimit,
                                        "The most to list, or unlimited (default: 100)"};

inline constexpr size_t kWidestCell = 60;

int64_t LimitOf(const Arguments& arguments);

// Notes each node of a partitioned application that the response has left out, and fails if there is one.
absl::Status CheckComplete(const admin::Response& response);

// Makes the request for one page.
using PageRequest = std::function<admin::Request(uint32_t limit, const std::string& cursor)>;

// Calls `take` for up to --limit messages or states, with the page and the index in it. Returns how many it
// found, which is one more than the limit if any were left out.
absl::StatusOr<int64_t> ForEachListed(const Arguments& arguments, const Admin& admin, const PageRequest& page,
                                      absl::FunctionRef<void(const admin::Response&, int index)> take);
// Notes `none` if the list is empty, and says so if --limit has cut it short.
absl::Status EndList(const Arguments& arguments, const absl::StatusOr<int64_t>& found, std::string_view none);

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
  kPayload,
  kNode
};

// As a table, or with --json a line for each.
void PrintReports(const Arguments& arguments, const Admin& admin, std::vector<Column> columns,
                  const std::vector<admin::MessageReport>& reports);

struct Listing {
  PageRequest page;
  // Those of the table. JSON has every field, but the payload only if it is among these.
  std::vector<Column> columns;
  // The note for an empty list.
  std::string_view none;
};

// Connects, and prints up to --limit messages.
absl::Status List(const Arguments& arguments, const Listing& listing);

}  // namespace waybill::cli
