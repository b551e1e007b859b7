// The journal of a workflow's run, for operators and for export.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "view/payloads.h"
#include "waybill/workflow.pb.h"

namespace waybill::view {

// An entry with its place in the journal.
struct TimelineEntry {
  uint32_t number = 0;
  // For a command, the time of the input before it. Zero if that is not known.
  int64_t at_ms = 0;
  wire::JournalEntry entry{};
};

std::vector<TimelineEntry> TimelineOf(const google::protobuf::RepeatedPtrField<wire::JournalEntry>& entries,
                                      uint32_t first_number);

// "call Stock Reserve". Pass it through Printable() for a terminal.
std::string EntrySummary(const wire::JournalEntry& entry);

// Decodes and masks the payloads of one run.
class JournalDecoder {
 public:
  // `decoder` must outlive it. `node` is the one that has the run.
  JournalDecoder(PayloadDecoder& decoder, wire::RunReport run, const std::string& node);

  // Nothing if the entry has no payload. The result may point into the entry.
  std::optional<Payload> Masked(const wire::JournalEntry& entry) const;
  JsonObject Json(const TimelineEntry& item) const;
  // RunJson() with the masked reply.
  JsonObject RunWithReply() const;

  // Clears the sensitive fields in the entry's payload. If its type is unknown, it clears all of it and
  // returns false.
  bool Redact(wire::JournalEntry& entry) const;

 private:
  // Nothing for a payload that is no protobuf message.
  std::optional<PayloadDecoder::Type> TypeOf(const wire::JournalEntry& entry) const;

  PayloadDecoder& decoder_;
  const wire::RunReport run_;
  const Receiver owner_;
};

// Clears the sensitive fields in every payload. Returns how many payloads of unknown types it has left out.
size_t RedactJournal(PayloadDecoder& decoder, const std::string& node, wire::ExportedRun& journal);

// The line that waybill::testing::ReplayJournals() reads.
absl::StatusOr<std::string> ExportLine(const wire::ExportedRun& journal);

}  // namespace waybill::view
