#include <cstdint>

#include "cli/client_flags.h"
#include "cli/commands/commands.h"
#include "cli/stored_replies.h"
#include "rpc/wire/reply_cursor.h"

namespace waybill::cli::stream_command {
namespace {

constexpr Option<uint64_t> kAfter{"--after N", wire::ParseReplyNumber,
                                  "Start with the reply that follows this number (default: 0)"};
constexpr Switch kPeek{"--peek", "Only look: free no room for the handler, and mask sensitive fields"};

absl::Status Run(const Arguments& arguments) {
  const absl::StatusOr<Client> client = Connect(arguments);
  if (!client.ok()) return client.status();
  return PrintStoredReplies(arguments, *client, arguments.Get(kMessageId), arguments.Find(kAfter).value_or(0),
                            arguments.Has(kPeek));
}

}  // namespace

Command Definition() {
  return {.name = "stream",
          .summary = "Print the stored replies of a persistent streaming call, until it has ended",
          .examples = {"waybill stream local.5f0e3c1a9b7d2e48.17",
                       "waybill stream local.5f0e3c1a9b7d2e48.17 --after 40 --json"},
          .parameters = WithClientFlags({Required(kMessageId), kAfter, kPeek}),
          .run = Run};
}

}  // namespace waybill::cli::stream_command
