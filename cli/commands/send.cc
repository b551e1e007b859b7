#include <utility>

#include "cli/call_flags.h"
#include "cli/client_flags.h"
#include "cli/commands/commands.h"
#include "cli/failure.h"
#include "cli/input.h"
#include "cli/line_sender.h"
#include "cli/payloads.h"

namespace waybill::cli {
namespace {

constexpr Option<std::string> kText{"TEXT", ReadText,
                                    "The payload (default: all of standard input, byte for byte)"};
constexpr Switch kLines{"--lines",
                        "Send each line of standard input; an idempotency key gets :LINE appended"};
constexpr Switch kRequest{"--request", "Wait for the receiver's reply and print it; direct by default"};

absl::Status SendOne(const Arguments& arguments, const Client& client, const Sending& sending) {
  absl::StatusOr<std::string> payload = arguments.Has(kText) ? arguments.Get(kText) : ReadAllInput();
  if (!payload.ok()) return payload.status();
  const Call<std::string> call =
      client.Start(sending.to, sending.CallWith(*std::move(payload)), sending.options);
  const absl::StatusOr<std::string> reply = call.Result(TimeoutOf(arguments));
  if (!reply.ok()) return GiveUp(client, reply.status());
  if (sending.request) {
    PrintReply(call.id(), {*reply}, sending.json);
  } else {
    PrintId(call.id(), sending.json);
  }
  return absl::OkStatus();
}

absl::Status Run(const Arguments& arguments) {
  if (arguments.Has(kText) && arguments.Has(kLines)) return UsageError("give TEXT or --lines, not both");
  if (!arguments.Has(kText) && !arguments.Has(kLines) && InputIsTerminal()) {
    return UsageError("give TEXT or --lines, or pipe a payload in");
  }
  const absl::StatusOr<CallOptions> options = CallOptionsOf(arguments);
  if (!options.ok()) return options.status();
  const absl::StatusOr<Client> client = Connect(arguments);
  if (!client.ok()) return client.status();
  const Sending sending{.to = arguments.Get(kAddress),
                        .options = *options,
                        .request = arguments.Has(kRequest),
                        .json = arguments.Has(kJson)};
  return arguments.Has(kLines) ? SendLines(*client, sending) : SendOne(arguments, *client, sending);
}

}  // namespace

Command SendCommand() {
  return {.name = "send",
          .summary = "Send raw messages; print each id once it is accepted",
          .examples = {"waybill send Inbox hello", "waybill send Inbox 'wake up' --delay 5m --key alarm",
                       "waybill send Orders --lines --idempotency-key march < orders.txt",
                       "waybill send Stock bolts --request"},
          .parameters = WithCallFlags({Required(kAddress), kText, kLines, kRequest}),
          .run = Run};
}

}  // namespace waybill::cli
