#include <utility>

#include "cli/client_flags.h"
#include "cli/commands/commands.h"

namespace waybill::cli::cancel_command {
namespace {

constexpr Option<std::string> kApplication{
    "--app APP", ReadQueue,
    "Only the copy in this queue (default: every copy of an event or a routed message)"};

absl::Status Run(const Arguments& arguments) {
  admin::Request request;
  if (arguments.Has(kApplication)) {
    request.mutable_cancel_copy()->set_application(arguments.Get(kApplication));
    *request.mutable_cancel_copy()->mutable_id() = ToWire(arguments.Get(kMessageId));
  } else {
    *request.mutable_cancel() = ToWire(arguments.Get(kMessageId));
  }
  return ChangeMessages(arguments, std::move(request), "cancelled", "message");
}

}  // namespace

Command Definition() {
  return {.name = "cancel",
          .summary = "Remove a message that still waits",
          .examples = {"waybill cancel local.5f0e3c1a9b7d2e48.17",
                       "waybill cancel local.5f0e3c1a9b7d2e48.17 --app Audit"},
          .parameters = WithAdminFlags({Required(kMessageId), kApplication}),
          .run = Run};
}

}  // namespace waybill::cli::cancel_command
