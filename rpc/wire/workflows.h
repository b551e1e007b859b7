#pragma once

#include <cstddef>
#include <cstdint>

// The limits of the protocol in workflow.proto.
namespace waybill::wire {

// No turn may open a step that leaves the journal larger.
inline constexpr uint32_t kMaxJournalEntries = 100'000;
inline constexpr size_t kMaxJournalBytes = size_t{8} << 20;
// Other turns may go this far, so that the open steps can end and a cancel can run. A whole journal still
// fits in one delivery.
inline constexpr uint32_t kJournalEntriesCap = 200'000;
inline constexpr size_t kJournalBytesCap = size_t{12} << 20;
// A cancelled run may go a little further still, and open steps until then.
inline constexpr uint32_t kCancelledJournalEntriesCap = 300'000;
inline constexpr size_t kCancelledJournalBytesCap = size_t{13} << 20;
// For the payload of a start, a signal, a step's result or a run's reply.
inline constexpr size_t kMaxJournalPayloadBytes = size_t{2} << 20;
// Longer texts are cut.
inline constexpr size_t kMaxRunStatusBytes = 1024;
inline constexpr size_t kMaxWaitingForBytes = 200;
// The calls that may wait for one run's end.
inline constexpr int kMaxRunCallers = 1000;

}  // namespace waybill::wire
