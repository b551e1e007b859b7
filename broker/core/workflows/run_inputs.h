#pragma once

#include <cstdint>
#include <string>

#include "broker/core/now.h"
#include "broker/core/workflows/workflow_run.h"
#include "broker/storage/records/encoded_message.h"
#include "waybill/message.pb.h"
#include "waybill/workflow.pb.h"

// How a queued message becomes an input of a run.
namespace waybill::core {

// For a message that is known to be for `workflow`.
RunWork::Kind KindOfWork(const wire::Message& envelope, const std::string& workflow);

// Whether the run no longer waits for the message. It is never so for a start or a signal.
bool IsStale(const WorkflowRun& run, const wire::Message& envelope, const std::string& node);

// On an admin's signal: the DigestOfStart() of the run that it was sent to, in decimal.
inline constexpr const char* kSignalledRunHeader = "waybill-run";

// Tells an open run from the other runs of its key, also from one that a retry of its start makes. Unlike the
// run's id, it stays the same after a restart.
uint64_t DigestOfStart(const WorkflowRun& run);

// Whether an admin has sent the signal to a run that is no longer open.
bool IsForEndedRun(const WorkflowRun& run, const wire::Message& signal);

// The index among the run's callers of the call with this id, or -1.
int CallerIndex(const WorkflowRun& run, const wire::Id& call);

// Not for a step or a wake.
wire::JournalEntry InputOf(const records::EncodedMessage& message, const std::string& workflow, Millis now);

}  // namespace waybill::core
