#include <utility>

#include "cli/client_flags.h"
#include "cli/commands/commands.h"

namespace waybill::cli::cancel_command {
namespace {

absl::Status Run(const Arguments& arguments) {
  admin::Request request;
  *request.mutable_cancel() = ToWire(arguments.Get(kMessageId));
  return ChangeMessages(arguments, std::move(request), "cancelled", "message");
}

}  // namespace

Command Definition() {
  return {.name = "cancel",
          .summary = "Remove a message that still waits",
          .examples = {"waybill cancel local.5f0e3c1a9b7d2e48.17"},
          .parameters = WithAdminFlags({Required(kMessageId)}),
          .run = Run};
}

}  // namespace waybill::cli::cancel_command
