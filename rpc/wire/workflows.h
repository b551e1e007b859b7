#pragma once

#include <cstddef>
#include <cstdint>

// The limits of the protocol in workflow.proto.
namespace waybill::wire {

// A whole journal fits in one delivery.
inline constexpr uint32_t kMaxJournalEntries = 100'000;
inline constexpr size_t kMaxJournalBytes = size_t{8} << 20;
// For the payload of a start, a signal, a step's result or a run's reply.
inline constexpr size_t kMaxJournalPayloadBytes = size_t{2} << 20;
// Longer texts are cut.
inline constexpr size_t kMaxRunStatusBytes = 1024;
inline constexpr size_t kMaxWaitingForBytes = 200;
// The calls that may wait for one run's end.
inline constexpr int kMaxRunCallers = 1000;

}  // namespace waybill::wire
