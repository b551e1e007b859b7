#include "view/journal.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "google/protobuf/util/json_util.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/names.h"
#include "view/redaction.h"
#include "view/report.h"
#include "view/runs.h"
#include "view/text.h"

namespace waybill::view {
namespace {

using wire::JournalEntry;

std::string EntryKindName(JournalEntry::Kind kind) {
  if (kind == JournalEntry::NO_KIND || !JournalEntry::Kind_IsValid(kind)) return "unknown";
  return absl::AsciiStrToLower(JournalEntry::Kind_Name(kind));
}

bool NamesStep(const JournalEntry& entry) {
  return entry.kind() == JournalEntry::RESULT || entry.kind() == JournalEntry::CANCEL_STEP;
}

// "Stock Reserve", or a quoted name. Empty for a timer.
std::string StepLabel(const JournalEntry& entry) {
  if (entry.method().empty()) return entry.name().empty() ? entry.address() : wire::Quoted(entry.name());
  return absl::StrCat(entry.address(), entry.address().empty() ? "" : " ", ShortMethodName(entry.method()));
}

// For an entry that names a step. The library calls the timer of a call or a wait "timeout".
bool NamesTimer(const JournalEntry& entry) {
  return entry.method().empty() && entry.address().empty() &&
         (entry.name().empty() || entry.name() == "timeout");
}

std::string UntilText(const JournalEntry& entry) {
  return entry.due_at_ms() == 0 ? "" : " until " + TimeText(entry.due_at_ms());
}

// An input, a result or an end has its payload even if that is empty. In a command it is optional.
bool HasEntryPayload(const JournalEntry& entry) {
  if (entry.has_error()) return false;
  if (entry.kind() == JournalEntry::RESULT && entry.method().empty() && entry.payload_type().empty())
    return !entry.payload().empty();
  return !entry.payload().empty() || entry.kind() <= JournalEntry::RESULT ||
         entry.kind() == JournalEntry::END;
}

}  // namespace

std::vector<TimelineEntry> TimelineOf(const google::protobuf::RepeatedPtrField<JournalEntry>& entries,
                                      uint32_t first_number) {
  std::vector<TimelineEntry> timeline;
  timeline.reserve(entries.size());
  int64_t at_ms = 0;
  for (const JournalEntry& entry : entries) {
    if (entry.at_ms() != 0) at_ms = entry.at_ms();
    timeline.push_back({.number = first_number++, .at_ms = at_ms, .entry = entry});
  }
  return timeline;
}

std::string EntrySummary(const JournalEntry& entry) {
  const std::string label = StepLabel(entry);
  const std::string step = absl::StrCat(entry.step(), label.empty() ? "" : " (" + label + ")");
  const std::string by = entry.account().empty() ? "" : " by " + entry.account();
  switch (entry.kind()) {
    case JournalEntry::START:
      return "start " + ShortMethodName(entry.method());
    case JournalEntry::SIGNAL:
      return absl::StrCat("signal ", ShortMethodName(entry.method()), by);
    case JournalEntry::RESULT:
      return absl::StrCat("result of ", step, entry.attempts() > 1 ? " after " : "",
                          entry.attempts() > 1 ? Counted(entry.attempts(), "attempt") : "");
    case JournalEntry::CANCEL:
      return "cancel" + by;
    case JournalEntry::TIMER:
      return "timer" + UntilText(entry);
    case JournalEntry::CANCEL_STEP:
      return NamesTimer(entry) ? absl::StrCat("stop timer ", entry.step(), " (no longer needed)")
                               : "stop " + step;
    case JournalEntry::WAIT:
      return absl::StrCat("wait for ", ShortMethodName(entry.method()), UntilText(entry));
    case JournalEntry::UNDO:
      return "note undo " + label;
    default:
      return absl::StrCat(EntryKindName(entry.kind()), label.empty() ? "" : " ", label);
  }
}

JournalDecoder::JournalDecoder(PayloadDecoder& decoder, wire::RunReport run, const std::string& node)
    : decoder_(decoder), run_(std::move(run)), owner_(Receiver::At(run_.application(), node)) {}

std::optional<PayloadDecoder::Type> JournalDecoder::TypeOf(const JournalEntry& entry) const {
  using Side = PayloadDecoder::Side;
  if (entry.kind() == JournalEntry::START || entry.kind() == JournalEntry::SIGNAL)
    return decoder_.TypeOf(owner_, entry.method(), Side::kRequest);
  if (entry.kind() == JournalEntry::END) {
    const bool is_next_input = run_.state() == wire::RunReport::RESTARTED;
    return decoder_.TypeOf(owner_, run_.method(), is_next_input ? Side::kRequest : Side::kReply);
  }
  if (entry.method().empty() && entry.payload_type().empty()) return std::nullopt;
  // The workflow's own schema may know a type that the other side's does not, and the reverse.
  const PayloadDecoder::Type named = decoder_.FindType(owner_, entry.payload_type());
  if (named.descriptor != nullptr || entry.method().empty()) return named;
  const Receiver callee{.address = entry.address(), .schema_node = owner_.schema_node};
  return decoder_.TypeOf(entry.kind() == JournalEntry::PUBLISH ? owner_ : callee, entry.method(),
                         entry.kind() == JournalEntry::RESULT ? Side::kReply : Side::kRequest);
}

std::optional<Payload> JournalDecoder::Masked(const JournalEntry& entry) const {
  if (!HasEntryPayload(entry)) return std::nullopt;
  const std::optional<PayloadDecoder::Type> type = TypeOf(entry);
  if (!type) return Payload{entry.payload()};
  if (type->descriptor == nullptr && entry.payload().empty()) return std::nullopt;
  return type->Mask(entry.payload());
}

JsonObject JournalDecoder::Json(const TimelineEntry& item) const {
  const JournalEntry& entry = item.entry;
  JsonObject json;
  json.Number("number", item.number).Text("kind", EntryKindName(entry.kind())).Time("at", item.at_ms);
  if (NamesStep(entry)) json.Number("step", entry.step());
  if (!entry.name().empty()) json.Text("name", entry.name());
  if (!entry.address().empty()) json.Text("address", entry.address());
  if (!entry.method().empty()) json.Text("method", entry.method());
  if (entry.has_message()) json.Text("message", wire::IdText(entry.message()));
  json.Time("due_at", entry.due_at_ms());
  if (entry.attempts() > 0) json.Number("attempts", entry.attempts());
  if (!entry.account().empty()) json.Text("account", entry.account());
  if (entry.has_error()) json.Object("error", ErrorJson(entry.error()));
  if (const std::optional<Payload> payload = Masked(entry)) payload->AddTo(json, "payload");
  return json.Text("summary", EntrySummary(entry));
}

JsonObject JournalDecoder::RunWithReply() const {
  JsonObject json = RunJson(run_, owner_.schema_node);
  if (run_.has_reply()) decoder_.MaskedReply(owner_, run_.method(), run_.reply()).AddTo(json, "reply");
  return json;
}

bool JournalDecoder::Redact(JournalEntry& entry) const {
  if (entry.payload().empty()) return true;
  const std::optional<PayloadDecoder::Type> type = TypeOf(entry);
  if (!type) return true;
  const std::optional<std::string> redacted =
      type->descriptor == nullptr ? std::nullopt
                                  : WithoutSensitiveFields(*type->schema, *type->descriptor, entry.payload());
  entry.set_payload(redacted.value_or(""));
  return redacted.has_value();
}

size_t RedactJournal(PayloadDecoder& decoder, const std::string& node, wire::ExportedRun& journal) {
  // The last entry has it too.
  journal.mutable_run()->clear_reply();
  const JournalDecoder entries(decoder, journal.run(), node);
  size_t left_out = 0;
  for (JournalEntry& entry : *journal.mutable_entries()) left_out += entries.Redact(entry) ? 0 : 1;
  return left_out;
}

absl::StatusOr<std::string> ExportLine(const wire::ExportedRun& journal) {
  std::string line;
  const auto printed = google::protobuf::util::MessageToJsonString(journal, &line);
  if (!printed.ok()) return absl::InternalError("the journal has no JSON form: " + printed.ToString());
  return line;
}

}  // namespace waybill::view
