#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "broker/storage/records/keys.h"
#include "waybill/storage.pb.h"

// The keys of the records of workflows' runs.
namespace waybill::records {

// The time under which a suspended message waits among the delayed ones. It is later than any due time.
inline constexpr int64_t kSuspendedTime = int64_t{250} * 365 * 24 * 3600 * 1000;

// For a delayed message: whether an open run keeps it, as it does its calls and its timers.
inline bool IsKeptByRun(const storage::StoredMessage& state, const wire::Message& envelope) {
  return envelope.has_run() || (state.suspension() != storage::StoredMessage::NOT_SUSPENDED &&
                                state.suspension() != storage::StoredMessage::EARLY_SIGNAL);
}

// For kRun, kHeldRun or kEndedRun.
inline std::string RunPrefix(Kind kind, std::string_view application, std::string_view key) {
  return Key(kind).Name(application).Bytes(key);
}
inline std::string RunKey(std::string_view application, std::string_view key, std::string_view workflow) {
  return Key(Kind::kRun).Name(application).Bytes(key).Rest(workflow);
}
inline std::string_view WorkflowOf(std::string_view run_key) {
  KeyReader parts(run_key);
  parts.Name();
  parts.Bytes();
  return parts.Rest();
}
inline std::string EndedRunKey(std::string_view application, std::string_view key, int64_t wall,
                               uint64_t run) {
  return Key(Kind::kEndedRun).Name(application).Bytes(key).Number(~static_cast<uint64_t>(wall)).Number(~run);
}
inline std::string JournalKey(uint64_t run, uint64_t entry) {
  return Key(Kind::kJournal).Number(run).Number(entry);
}

// Roughly what a journal takes in the store.
inline uint64_t JournalBytes(uint64_t entries, uint64_t bytes) {
  constexpr uint64_t kOverheadOfEntry = 32;
  return bytes + (entries * kOverheadOfEntry);
}

}  // namespace waybill::records
