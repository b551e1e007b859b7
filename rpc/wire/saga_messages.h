// The messages that a broker sends to a saga on behalf of an admin.
#pragma once

namespace waybill::wire {

// Makes the saga of its key compensate. It has no payload, and counts only if it comes from the broker.
inline constexpr const char* kCompensateMethod = "waybill.Saga/OnCompensate";

// Its headers, of which each may be absent: why, and the phase that the saga must still be in.
inline constexpr const char* kCompensateReasonHeader = "waybill-reason";
inline constexpr const char* kCompensatePhaseHeader = "waybill-phase";
// On every such message, where there are accounts.
inline constexpr const char* kAdminAccountHeader = "waybill-admin";

}  // namespace waybill::wire
