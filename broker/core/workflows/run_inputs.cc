#include "broker/core/workflows/run_inputs.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "broker/core/common/digest.h"
#include "broker/core/common/run_methods.h"
#include "broker/core/workflows/run_context.h"
#include "broker/core/workflows/step_set.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/saga_messages.h"
#include "rpc/wire/topics.h"
#include "rpc/wire/utf8.h"

namespace waybill::core {
namespace {

void SetSignalSender(const wire::Message& envelope, wire::JournalEntry& signal) {
  signal.set_address(absl::StrCat(envelope.source(), "@", envelope.id().node()));
  for (const wire::Header& header : envelope.headers()) {
    if (envelope.source() == wire::kBrokerName && header.name() == wire::kAdminAccountHeader)
      signal.set_account(wire::ValidUtf8(header.value()));
  }
}

}  // namespace

RunWork::Kind KindOfWork(const wire::Message& envelope, const std::string& workflow) {
  using enum RunWork::Kind;
  if (!IsForRun(envelope)) return envelope.method() == workflow ? kStart : kSignal;
  if (!envelope.has_run()) return kCallResult;
  switch (envelope.run().kind()) {
    case wire::RunMessage::STEP:
      return kStep;
    case wire::RunMessage::INPUT:
      return kInput;
    case wire::RunMessage::CANCEL:
      return kCancel;
    default:
      return kWake;
  }
}

uint64_t DigestOfStart(const WorkflowRun& run) {
  return Digest({absl::StrCat(wire::IdText(run.report().start()), " ", run.report().started_at_ms())});
}

bool IsForEndedRun(const WorkflowRun& run, const wire::Message& signal) {
  if (signal.source() != wire::kBrokerName) return false;
  return std::ranges::any_of(signal.headers(), [&](const wire::Header& header) {
    return header.name() == kSignalledRunHeader &&
           (!run.is_open() || header.value() != absl::StrCat(DigestOfStart(run)));
  });
}

int CallerIndex(const WorkflowRun& run, const wire::Id& call) {
  const auto& callers = run.record.callers();
  const auto found =
      std::ranges::find_if(callers, [&](const SuspendedRef& one) { return wire::SameId(one.id(), call); });
  return found == callers.end() ? -1 : static_cast<int>(found - callers.begin());
}

bool IsStale(const WorkflowRun& run, const wire::Message& envelope, const std::string& node) {
  if (!IsForRun(envelope)) return false;
  if (!run.is_open()) return true;
  const wire::Id& parent = envelope.parent();
  const StepSet& open = run.record.open_steps();
  if (!envelope.has_run())
    return (!node.empty() && parent.node() != node) || parent.stream() != run.id() ||
           !HasStep(open, parent.number());
  const wire::RunMessage& mark = envelope.run();
  if (mark.run() != 0) return mark.run() != run.id() || !HasStep(open, mark.step());
  const int caller = CallerIndex(run, parent);
  return caller < 0 || (caller == 0 && mark.kind() == wire::RunMessage::CANCEL && run.record.has_cancel());
}

wire::JournalEntry InputOf(const records::EncodedMessage& message, const std::string& workflow, Millis now) {
  const wire::Message& envelope = message.envelope();
  const RunWork::Kind kind = KindOfWork(envelope, workflow);
  wire::JournalEntry input;
  if (kind == RunWork::Kind::kInput || kind == RunWork::Kind::kCancel) {
    input.ParseFromString(std::string(message.payload()));
  } else {
    input.set_payload(std::string(message.payload()));
    *input.mutable_message() = envelope.id();
  }
  input.set_at_ms(now);
  if (kind == RunWork::Kind::kStart) {
    input.set_kind(wire::JournalEntry::START);
    input.set_method(workflow);
    *input.mutable_start() = envelope;
  } else if (kind == RunWork::Kind::kSignal) {
    input.set_kind(wire::JournalEntry::SIGNAL);
    input.set_method(envelope.method());
    SetSignalSender(envelope, input);
  } else if (kind == RunWork::Kind::kCallResult) {
    input.set_kind(wire::JournalEntry::RESULT);
    input.set_step(static_cast<uint32_t>(envelope.parent().number()));
    if (envelope.request_status().code() != 0) *input.mutable_error() = envelope.request_status();
    LimitResult(input);
  }
  return input;
}

}  // namespace waybill::core
