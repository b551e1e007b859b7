#include <algorithm>
#include <chrono>
#include <vector>

#include "cli/client_flags.h"
#include "cli/commands/commands.h"
#include "cli/failure.h"
#include "cli/output.h"
#include "cli/signals.h"
#include "view/payloads.h"
#include "view/report.h"

namespace waybill::cli::receive_command {
namespace {

constexpr Option<std::string> kApplication{"APP", ReadApplication, "The application whose messages to take"};
constexpr Option<int64_t> kCount{"--count N", ReadCount, "Stop after this many"};
constexpr Option<absl::Duration> kIdle{"--idle DURATION", wire::ParseDuration,
                                       "Stop once none has come for this long"};
constexpr Option<std::string> kReply{"--reply TEXT", ReadText, "Answer each with this"};
constexpr Switch kReject{"--reject", "Fail each attempt instead of acknowledging it"};

view::JsonObject TrailHopJson(const Context::Hop& hop) {
  return view::HopJson(hop.node, absl::ToUnixMillis(hop.arrived_at),
                       absl::ToUnixMillis(hop.departed_at.value_or(absl::UnixEpoch())));
}

view::JsonObject MessageJson(const Context& context, const view::Payload& payload) {
  view::JsonObject json;
  json.Text("id", context.id().ToString()).Text("source", context.caller().application());
  json.Text("delivery", DeliveryName(context.delivery())).Number("attempt", context.attempt());
  if (!context.method().empty()) json.Text("method", context.method());
  if (!context.topic().empty()) json.Text("topic", context.topic());
  if (!context.key().empty()) json.Bytes("key", context.key());
  if (!context.tenant().empty()) json.Bytes("tenant", context.tenant());
  json.Bytes("correlation_id", context.correlation_id());
  if (!context.parent().empty()) json.Text("parent", context.parent().ToString());
  std::vector<view::JsonObject> headers;
  for (const auto& [name, value] : context.headers()) headers.push_back(view::HeaderJson(name, value));
  if (!headers.empty()) json.Objects("headers", headers);
  if (!context.trail().empty()) json.Objects("trail", view::EachAsJson(context.trail(), TrailHopJson));
  payload.AddTo(json.Time("accepted_at", absl::ToUnixMillis(context.accepted_at())), "payload");
  return json;
}

// DEADLINE_EXCEEDED if it is time to stop.
absl::StatusOr<Received> Next(const Client& client, absl::Duration idle) {
  const auto start = std::chrono::steady_clock::now();
  while (!StopRequested()) {
    const absl::Duration left = idle - absl::FromChrono(std::chrono::steady_clock::now() - start);
    const absl::Duration slice = absl::FromChrono(kStopCheckInterval);
    absl::StatusOr<Received> message = client.Receive(std::clamp(left, absl::ZeroDuration(), slice));
    if (!absl::IsDeadlineExceeded(message.status())) return message;
    if (left > slice) continue;
    // Without a broker, silence does not mean that the queue is empty.
    return client.connected() ? message.status()
                              : absl::UnavailableError("lost the connection to the broker");
  }
  return absl::DeadlineExceededError("asked to stop");
}

absl::Status Consume(const Arguments& arguments, const Client& client) {
  const view::Receiver self = view::Receiver::At(arguments.Get(kApplication), client.node());
  const absl::Duration idle = arguments.Find(kIdle).value_or(absl::InfiniteDuration());
  const std::string reply = arguments.Find(kReply).value_or("");
  const bool json = arguments.Has(kJson);
  const bool reject = arguments.Has(kReject);
  view::PayloadDecoder decoder{Admin(client)};
  for (int64_t left = arguments.Find(kCount).value_or(kUnlimited); left > 0; --left) {
    absl::StatusOr<Received> message = Next(client, idle);
    if (!message.ok())
      return absl::IsDeadlineExceeded(message.status()) ? absl::OkStatus() : message.status();
    const view::Payload payload = decoder.Request(self, message->context().method(), message->payload());
    Print(json ? MessageJson(message->context(), payload).ToString()
               : payload.json.value_or(message->payload()));
    // A message that could not be printed must stay with the broker.
    if (absl::Status written = Flush(); !written.ok()) return written;
    reject ? message->Reject() : message->Reply(reply);
  }
  return absl::OkStatus();
}

absl::Status Run(const Arguments& arguments) {
  const std::string application = arguments.Get(kApplication);
  if (arguments.Has(kReply) && arguments.Has(kReject))
    return UsageError("give --reply or --reject, not both");
  if (arguments.Find(kIdle) == absl::ZeroDuration())
    return UsageError("--idle 0 leaves the first message no time to come; try 1s");
  if (arguments.Find(kAs).value_or(application) != application) {
    return UsageError("a receiver connects as the application whose messages it takes; leave out --as");
  }
  const absl::StatusOr<Client> client = Connect(arguments, application);
  if (!client.ok()) return client.status();
  CatchStopSignals();
  absl::Status status = Consume(arguments, *client);
  if (const absl::Status closed = client->Close(TimeoutOf(arguments)); !closed.ok()) {
    status.Update(WithAdvice(WithUnknownOutcome(closed), "the last messages may be delivered again"));
  }
  return status;
}

}  // namespace

Command Definition() {
  return {.name = "receive",
          .summary = "Print each of an application's messages on a line, then acknowledge it",
          .examples = {"waybill receive Inbox --count 1", "waybill receive Orders --idle 2s > orders.txt",
                       "waybill receive Stock --reply 12"},
          .parameters = WithClientFlags({Required(kApplication), kCount, kIdle, kReply, kReject}),
          .run = Run};
}

}  // namespace waybill::cli::receive_command
