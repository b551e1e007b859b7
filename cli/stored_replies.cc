#include "cli/stored_replies.h"

#include <chrono>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "cli/client_flags.h"
#include "cli/failure.h"
#include "cli/output.h"
#include "rpc/client/gateway_feeds.h"
#include "waybill/errors.h"

namespace waybill::cli {

absl::Status PrintStoredReplies(const Arguments& arguments, const Client& client, const MessageId& id,
                                uint64_t after, bool peeks, view::PayloadDecoder::Type type) {
  const absl::Duration timeout = arguments.Find(kTimeout).value_or(absl::InfiniteDuration());
  const auto deadline = gateway_api::DeadlineIn(timeout);
  const auto replies = gateway_api::StoredReplies::Attach(
      client, id, {.after = after, .peeks = peeks, .timeout = timeout}, nullptr);
  view::PayloadDecoder decoder{Admin(client)};
  while (const std::optional<std::string> reply = replies->Read()) {
    const gateway_api::StoredReplies::Source source = replies->source();
    const view::Receiver handler{.address = source.handler, .schema_node = ""};
    view::Payload payload;
    if (type.descriptor != nullptr) {
      payload = type.Decode(*reply);
    } else {
      payload = peeks ? decoder.MaskedReply(handler, source.method, *reply)
                      : decoder.Reply(handler, source.method, *reply);
    }
    view::JsonObject json;
    payload.AddTo(json.Text("id", id.ToString()).Number("number", replies->position()), "reply");
    Print(arguments.Has(kJson) ? json.ToString() : payload.ToText());
    if (absl::Status written = Flush(); !written.ok()) return written;
  }
  const absl::Status end = replies->Finish();
  absl::Status plain(end.code(), end.message());
  if (ProgressOf(end) == Progress::kRan) return CallError(end);
  if (!absl::IsDeadlineExceeded(end) || std::chrono::steady_clock::now() < deadline) return plain;
  return WithAdvice(WithUnknownOutcome(plain), absl::StrCat("to go on: waybill stream ", id.ToString(),
                                                            " --after ", replies->position()));
}

}  // namespace waybill::cli
