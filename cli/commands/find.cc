#include <algorithm>

#include "cli/client_flags.h"
#include "cli/commands/commands.h"
#include "cli/listing.h"

namespace waybill::cli::find_command {
namespace {

constexpr Option<std::string> kApplication{"APP", ReadQueue, "Only messages for this application"};
constexpr Option<std::string> kKey{"--key KEY", ReadNonEmpty, "Only messages with this key"};
constexpr Option<std::string> kIdempotencyKey{"--idempotency-key KEY", ReadNonEmpty,
                                              "Only messages with this idempotency key"};
constexpr Option<absl::Time> kSince{"--since WHEN", ReadPastTime,
                                    "Only those accepted since a time, or a duration ago"};
constexpr Option<absl::Time> kUntil{"--until WHEN", ReadPastTime,
                                    "Only those accepted until a time, or a duration ago"};

// Zero means "not set".
int64_t Milliseconds(std::optional<absl::Time> time) {
  return time ? std::max<int64_t>(absl::ToUnixMillis(*time), 1) : 0;
}

absl::Status Run(const Arguments& arguments) {
  admin::Request request;
  admin::Find& find = *request.mutable_find();
  find.set_application(arguments.Find(kApplication).value_or(""));
  find.set_key(arguments.Find(kKey).value_or(""));
  find.set_idempotency_key(arguments.Find(kIdempotencyKey).value_or(""));
  find.set_accepted_since_ms(Milliseconds(arguments.Find(kSince)));
  find.set_accepted_until_ms(Milliseconds(arguments.Find(kUntil)));
  const auto page = [&](uint32_t limit, const std::string& cursor) {
    find.set_limit(limit);
    find.set_cursor(cursor);
    return request;
  };
  return List(arguments, {.page = page,
                          .columns = {Column::kId, Column::kApplication, Column::kState, Column::kAccepted,
                                      Column::kMethod, Column::kKey},
                          .none = "no message matches"});
}

}  // namespace

Command Definition() {
  return {.name = "find",
          .summary = "Search waiting messages, dead letters and the history",
          .examples = {"waybill find --key order-7", "waybill find --idempotency-key invoice-7",
                       "waybill find Mail --since 1h --json"},
          .parameters = WithAdminFlags({kApplication, kKey, kIdempotencyKey, kSince, kUntil, kLimit}),
          .run = Run};
}

}  // namespace waybill::cli::find_command
