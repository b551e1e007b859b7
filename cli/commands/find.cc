#include <algorithm>

#include "absl/strings/str_cat.h"
#include "cli/client_flags.h"
#include "cli/commands/commands.h"
#include "cli/listing.h"
#include "cli/output.h"

namespace waybill::cli::find_command {
namespace {

constexpr Option<std::string> kApplication{"APP", ReadQueue, "Only messages for this application"};
constexpr Option<std::string> kKey{"--key KEY", ReadNonEmpty, "Only messages with this key"};
constexpr Option<std::string> kIdempotencyKey{"--idempotency-key KEY", ReadNonEmpty,
                                              "Only messages with this idempotency key"};
constexpr Option<std::string> kCorrelationId{"--correlation-id ID", ReadNonEmpty,
                                             "All that descends from the call with this id or correlation "
                                             "id; without other conditions, on every node"};
constexpr Option<absl::Time> kSince{"--since WHEN", ReadPastTime,
                                    "Only those accepted since a time, or a duration ago"};
constexpr Option<absl::Time> kUntil{"--until WHEN", ReadPastTime,
                                    "Only those accepted until a time, or a duration ago"};

// What descends from a call may be on any node.
absl::Status FindOnEveryNode(const Arguments& arguments) {
  const absl::StatusOr<Client> client = Connect(arguments);
  if (!client.ok()) return client.status();
  const Admin admin(*client);
  const auto limit = static_cast<uint32_t>(std::min<int64_t>(LimitOf(arguments), INT32_MAX));
  const absl::StatusOr<Correlated> found = admin.FindCorrelated(arguments.Get(kCorrelationId), limit);
  if (!found.ok()) return found.status();
  PrintReports(arguments, admin,
               {Column::kId, Column::kNode, Column::kApplication, Column::kState, Column::kAccepted,
                Column::kMethod, Column::kKey},
               found->reports);
  for (const Journey::Unreachable& node : found->unreachable)
    Note(absl::StrCat("could not search node ", node.node, ": ", node.why.message()));
  return EndList(arguments, std::ssize(found->reports) + (found->more ? 1 : 0), "no message matches");
}

bool HasOnlyCorrelationId(const Arguments& arguments) {
  const std::vector<Parameter> others{kApplication, kKey, kIdempotencyKey, kSince, kUntil, kAnsweringNode};
  return arguments.Has(kCorrelationId) &&
         std::ranges::none_of(others, [&](const Parameter& other) { return arguments.Has(other); });
}

absl::Status Run(const Arguments& arguments) {
  if (HasOnlyCorrelationId(arguments)) return FindOnEveryNode(arguments);
  admin::Request request;
  admin::Find& find = *request.mutable_find();
  find.set_application(arguments.Find(kApplication).value_or(""));
  find.set_key(arguments.Find(kKey).value_or(""));
  find.set_idempotency_key(arguments.Find(kIdempotencyKey).value_or(""));
  find.set_correlation_id(arguments.Find(kCorrelationId).value_or(""));
  find.set_accepted_since_ms(UnixMillisOf(arguments.Find(kSince)));
  find.set_accepted_until_ms(UnixMillisOf(arguments.Find(kUntil)));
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
                       "waybill find --correlation-id local.5f0e3c1a9b7d2e48.17",
                       "waybill find Mail --since 1h --json"},
          .parameters =
              WithAdminFlags({kApplication, kKey, kIdempotencyKey, kCorrelationId, kSince, kUntil, kLimit}),
          .run = Run};
}

}  // namespace waybill::cli::find_command
