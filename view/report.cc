#include "view/report.h"

#include <optional>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "rpc/wire/flow.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/names.h"
#include "rpc/wire/status.h"
#include "view/text.h"
#include "waybill/admin.h"

namespace waybill::view {
namespace {

using Report = admin::MessageReport;

std::string CodeName(const wire::Status& error) {
  return absl::StatusCodeToString(wire::Decode(error).code());
}

void AddEnvelope(const wire::Message& message, JsonObject& json) {
  json.Text("source", message.source()).Text("destination", message.destination());
  json.Text("delivery", absl::AsciiStrToLower(wire::Rule_Name(message.rule())));
  if (!message.method().empty()) json.Text("method", message.method());
  if (!message.topic().empty()) json.Text("topic", message.topic());
  if (!message.key().empty()) json.Bytes("key", message.key());
  if (message.priority() != wire::NORMAL) json.Text("priority", wire::PriorityName(message.priority()));
  if (!message.tenant().empty()) json.Bytes("tenant", message.tenant());
  if (!message.idempotency_key().empty()) json.Bytes("idempotency_key", message.idempotency_key());
  if (!message.correlation().empty()) json.Bytes("correlation_id", message.correlation());
  if (message.has_parent()) json.Text("parent", wire::IdText(message.parent()));
  std::vector<JsonObject> headers;
  for (const wire::Header& header : message.headers())
    headers.push_back(HeaderJson(header.name(), header.value()));
  if (!headers.empty()) json.Objects("headers", headers);
  json.Time("accepted_at", message.accepted_at_ms());
  json.Time("edited_at", message.edit().at_ms());
  if (!message.edit().account().empty()) json.Text("edited_by", message.edit().account());
  json.Time("due_at", message.due_at_ms()).Time("expires_at", message.expires_at_ms());
  const auto hop_json = [](const wire::Hop& hop) {
    return HopJson(hop.node(), hop.arrived_at_ms(), hop.departed_at_ms());
  };
  if (!message.trail().empty()) json.Objects("trail", EachAsJson(message.trail(), hop_json));
}

std::string DeadLetterCause(const Report& report) {
  switch (report.reason()) {
    case Report::EXHAUSTED:
      return absl::StrCat("it has used up its ", Counted(report.attempts(), "attempt"));
    case Report::FAILED_FINALLY:
      return "its handler gave a final error";
    case Report::SKIPPED:
      return "no instance has its method";
    case Report::UNDECODABLE:
      return "its payload is not a valid request";
    case Report::EXPIRED:
      return "it did not start in time";
    case Report::UNROUTABLE:
      return "it could not be taken any further";
    case Report::UNSEEN:
      return "its handler gave a final error, and nobody has fetched that result";
    case Report::NO_RUN:
      return "it is a signal, and its run had ended or has not started";
    default:
      return "this version of waybill does not know why";
  }
}

// As StateText(), for a message that waits for a link. Returns nothing for any other state.
std::optional<std::string> LinkStateText(const Report& report) {
  std::string waits = absl::StrCat("waits at node ", report.node(), " in the queue ", report.application());
  switch (report.state()) {
    case Report::QUEUED:
      if (!report.waiting_for().empty()) return waits;
      return absl::StrCat(waits, " for its turn on the link to ", report.next_node());
    case Report::LINK_DOWN:
      return absl::StrCat(waits, " because the link to ", report.next_node(), " is down");
    case Report::NO_PATH:
      return absl::StrCat(waits, " because no path to its node is known");
    case Report::IN_TRANSIT:
      return absl::StrCat("was sent from node ", report.node(), " to ", report.next_node(),
                          ", which has not confirmed it or has no room yet");
    default:
      return std::nullopt;
  }
}

// Describes the state, in words that follow the message's id in a sentence.
std::string StateText(const Report& report) {
  if (const auto waiting = LinkStateText(report); waiting && IsOnItsWay(report)) return *waiting;
  const std::string queue =
      absl::StrCat(report.application(), IsOnItsWay(report) ? " on node " : "@", report.node());
  const bool has_cause = !report.waiting_for().empty();
  const std::string when = report.ended_at_ms() == 0 ? "" : " at " + TimeText(report.ended_at_ms());
  switch (report.state()) {
    case Report::QUEUED:
      return absl::StrCat("waits in the queue of ", queue,
                          has_cause ? "" : " for an instance to finish earlier messages");
    case Report::NO_INSTANCE:
      return absl::StrCat("waits in the queue of ", queue, " because no instance of it is running");
    case Report::PAUSED:
      return absl::StrCat("waits in the queue of ", queue, " because that queue is paused");
    case Report::BEHIND_KEY:
      return absl::StrCat("waits in the queue of ", queue, " behind an earlier message with the key ",
                          wire::Quoted(report.message().key()));
    case Report::RETRYING:
      if (report.attempts() == 0)
        return absl::StrCat("is held at ", queue, ", and is tried again at ", TimeText(report.until_ms()));
      return absl::StrCat("waits at ", queue, " after ", Counted(report.attempts(), "failed attempt"),
                          ", and is tried again at ", TimeText(report.until_ms()));
    case Report::DELAYED:
      return absl::StrCat("is delayed at ", queue, " until ", TimeText(report.until_ms()));
    case Report::RUNNING:
      if (has_cause) return absl::StrCat("is running as a workflow of ", queue);
      return absl::StrCat("is with an instance of ", queue, ", for attempt ", report.attempts() + 1);
    case Report::DEAD:
      return absl::StrCat("became a dead letter of ", queue, when, " (",
                          wire::Absl(ReasonName(report.reason())), "): ", DeadLetterCause(report));
    case Report::HANDLED:
      return absl::StrCat("was handled by ", queue, when);
    case Report::FAILED:
      return absl::StrCat("failed in ", queue, when, ", and that error is its result");
    case Report::CANCELLED:
      if (report.has_replaced_by())
        return absl::StrCat("was debounced", when, " while it waited for ", queue, ", and replaced by ",
                            wire::IdText(report.replaced_by()));
      return absl::StrCat("was cancelled", when, " while it waited for ", queue);
    case Report::PURGED:
      return absl::StrCat("was purged from the queue of ", queue, when);
    case Report::DROPPED:
      return absl::StrCat("was dropped from the dead letters of ", queue, when);
    case Report::FORWARDED:
      if (report.next_node().empty()) return absl::StrCat("was moved on by ", queue, when);
      return absl::StrCat("was forwarded from node ", report.node(), " to ", report.next_node(), when);
    default:
      return absl::StrCat("is at ", queue, ", in a state that this version of waybill does not know");
  }
}

}  // namespace

std::string StateName(Report::State state) {
  if (state == Report::STATE_UNKNOWN || !Report::State_IsValid(state)) return "unknown";
  return absl::AsciiStrToLower(Report::State_Name(state));
}

std::string ErrorText(const wire::Status& error) {
  return absl::StrCat(CodeName(error), ": ", error.message());
}

JsonObject ErrorJson(const wire::Status& error) {
  return JsonObject().Text("code", CodeName(error)).Text("message", error.message());
}

bool IsOnItsWay(const Report& report) {
  return report.application().find_first_of("@/") != std::string::npos;
}

JsonObject ReportJson(const Report& report) {
  JsonObject json;
  json.Text("id", wire::IdText(report.message().id())).Text("state", StateName(report.state()));
  if (!report.waiting_for().empty()) json.Text("waiting_for", report.waiting_for());
  if (report.has_stored_replies()) json.Number("stored_replies", report.stored_replies());
  if (report.holds_key()) json.Flag("holds_key", true);
  if (report.reason() != Report::NO_REASON) json.Text("reason", ReasonName(report.reason()));
  json.Text("application", report.application())
      .Text("node", report.node())
      .Number("attempts", report.attempts());
  if (!report.next_node().empty()) json.Text("next_node", report.next_node());
  if (report.has_replaced_by()) json.Text("replaced_by", wire::IdText(report.replaced_by()));
  AddEnvelope(report.message(), json);
  json.Time("until", report.until_ms()).Time("ended_at", report.ended_at_ms());
  if (report.has_last_error()) json.Object("last_error", ErrorJson(report.last_error()));
  return json;
}

JsonObject HopJson(std::string_view node, int64_t arrived_at_ms, int64_t departed_at_ms) {
  return JsonObject()
      .Text("node", node)
      .Time("arrived_at", arrived_at_ms)
      .Time("departed_at", departed_at_ms);
}

JsonObject HeaderJson(std::string_view name, std::string_view value) {
  return JsonObject().Bytes("name", name).Bytes("value", value);
}

std::string Whereabouts(const Report& report) {
  std::string sentence = absl::StrCat(wire::IdText(report.message().id()), " ", StateText(report), ".");
  if (report.has_stored_replies())
    absl::StrAppend(&sentence, " Stored replies: ", report.stored_replies(), ".");
  if (!report.waiting_for().empty()) absl::StrAppend(&sentence, " Waiting for: ", report.waiting_for(), ".");
  if (const wire::Edit& edit = report.message().edit(); edit.at_ms() != 0) {
    absl::StrAppend(&sentence, " Its payload was edited",
                    edit.account().empty() ? "" : " by " + edit.account(), " at ", TimeText(edit.at_ms()),
                    ".");
  }
  if (report.has_last_error()) absl::StrAppend(&sentence, " Last error: ", ErrorText(report.last_error()));
  return sentence;
}

}  // namespace waybill::view
