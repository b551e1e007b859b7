#include "cli/call_flags.h"
#include "cli/client_flags.h"
#include "cli/commands/commands.h"
#include "cli/output.h"
#include "cli/replies.h"
#include "view/payloads.h"

namespace waybill::cli::result_command {
namespace {

// Only the history knows which method a reply belongs to.
void PrintResult(const Admin& admin, const MessageId& id, const std::string& reply, bool json) {
  const absl::StatusOr<admin::MessageReport> report = admin.Trace(id);
  if (!report.ok()) return PrintReply(id, {reply}, json);
  if (report->message().stores_replies()) {
    if (json) PrintId(id, json);
    return Note("the stream has ended; for its replies: waybill stream " + id.ToString());
  }
  PrintReply(
      id, view::PayloadDecoder(admin).Reply(view::Receiver::Of(*report), report->message().method(), reply),
      json);
}

// If the broker says that there will be no result, the outcome is known and the exit code is 1.
absl::Status Failure(const Client& client, const absl::Status& failure) {
  absl::Status error = CloseAfterFailure(client, failure);
  if (absl::IsCancelled(error) || absl::IsNotFound(error)) return {error.code(), error.message()};
  return error;
}

absl::Status Run(const Arguments& arguments) {
  const absl::StatusOr<Client> client = Connect(arguments);
  if (!client.ok()) return client.status();
  const MessageId id = arguments.Get(kMessageId);
  const absl::StatusOr<std::string> reply = client->Attach(id).Result(TimeoutOf(arguments));
  if (!reply.ok()) return Failure(*client, reply.status());
  PrintResult(Admin(*client), id, *reply, arguments.Has(kJson));
  return absl::OkStatus();
}

}  // namespace

Command Definition() {
  return {.name = "result",
          .summary = "Wait for the result of a queued call that any process made",
          .examples = {"waybill result local.5f0e3c1a9b7d2e48.17 --timeout 10m"},
          .parameters = WithClientFlags({Required(kMessageId)}),
          .run = Run};
}

}  // namespace waybill::cli::result_command
