#include "cli/call_flags.h"
#include "cli/commands/commands.h"
#include "cli/sending.h"

namespace waybill::cli::send_command {
namespace {

constexpr Switch kRequest{"--request", "Wait for the receiver's reply and print it; direct by default"};

absl::Status Run(const Arguments& arguments) {
  return Send(arguments, {.to = arguments.Get(kAddress), .request = arguments.Has(kRequest)});
}

}  // namespace

Command Definition() {
  return {.name = "send",
          .summary = "Send raw messages; print each id once it is accepted",
          .examples = {"waybill send Inbox hello", "waybill send Inbox 'wake up' --delay 5m --key alarm",
                       "waybill send Orders --lines --idempotency-key march < orders.txt",
                       "waybill send Stock bolts --request"},
          .parameters = WithCallFlags({Required(kAddress), kText, kLines, kRequest}),
          .run = Run};
}

}  // namespace waybill::cli::send_command
