#include <utility>

#include "cli/client_flags.h"
#include "cli/commands/commands.h"
#include "cli/listing.h"

namespace waybill::cli::queue_command {
namespace {

constexpr Option<std::string> kApplication{
    "APP", ReadQueue, "An application, or what waits for another node as `waybill status` names it"};

constexpr Switch kDelayed{"--delayed", "Only the messages that are not due yet"};

absl::Status Peek(const Arguments& arguments) {
  const auto page = [&](uint32_t limit, const std::string& cursor) {
    admin::Request request;
    request.mutable_peek()->set_application(arguments.Get(kApplication));
    request.mutable_peek()->set_delayed(arguments.Has(kDelayed));
    request.mutable_peek()->set_limit(limit);
    request.mutable_peek()->set_cursor(cursor);
    return request;
  };
  return List(arguments, {.page = page,
                          .columns = {Column::kId, Column::kState, Column::kAttempts, Column::kMethod,
                                      Column::kKey, Column::kPayload},
                          .none = "the queue is empty"});
}

absl::Status Purge(const Arguments& arguments) {
  admin::Request request;
  request.mutable_purge()->set_application(arguments.Get(kApplication));
  return ChangeMessages(arguments, std::move(request), "purged", "message");
}

absl::Status SetPaused(const Arguments& arguments, bool paused) {
  admin::Request request;
  request.mutable_pause()->set_application(arguments.Get(kApplication));
  request.mutable_pause()->set_paused(paused);
  return ChangeNamed(arguments, std::move(request), paused ? "paused" : "resumed",
                     arguments.Get(kApplication));
}

absl::Status Pause(const Arguments& arguments) { return SetPaused(arguments, true); }
absl::Status Resume(const Arguments& arguments) { return SetPaused(arguments, false); }

}  // namespace

Command Definition() {
  return {.name = "queue",
          .summary = "Query into, empty, pause or resume an application's queue",
          .examples = {"waybill queue peek Mail", "waybill queue pause Mail --node hub",
                       "waybill queue peek Mail@hub"},
          .subcommands = {
              {.name = "peek",
               .summary = "List the messages in the queue, and leave them there",
               .examples = {"waybill queue peek Mail --limit 5",
                            "waybill queue peek Mail --limit unlimited --json"},
               .parameters = WithAdminFlags({Required(kApplication), kLimit, kDelayed}),
               .run = Peek},
              {.name = "purge",
               .summary = "Delete every waiting message, for good",
               .examples = {"waybill queue purge Mail"},
               .parameters = WithAdminFlags({Required(kApplication)}),
               .run = Purge},
              {.name = "pause",
               .summary = "Deliver nothing from the queue; it still accepts messages",
               .examples = {"waybill queue pause Mail"},
               .parameters = WithAdminFlags({Required(kApplication)}),
               .run = Pause},
              {.name = "resume",
               .summary = "Deliver from a paused queue again",
               .examples = {"waybill queue resume Mail"},
               .parameters = WithAdminFlags({Required(kApplication)}),
               .run = Resume},
          }};
}

}  // namespace waybill::cli::queue_command
