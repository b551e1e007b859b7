#pragma once

#include <string>
#include <string_view>

#include "broker/core/calls/history.h"
#include "broker/core/calls/pending_sends.h"
#include "broker/core/calls/reply_store.h"
#include "broker/core/calls/result_store.h"
#include "broker/core/calls/result_waiters.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/common/summary_log.h"
#include "broker/core/effects.h"
#include "broker/core/now.h"
#include "broker/core/queue/entry.h"
#include "broker/core/queue/queue.h"
#include "broker/core/queue/queue_observer.h"
#include "broker/core/settings.h"
#include "broker/core/telemetry/telemetry.h"
#include "broker/storage/records/encoded_message.h"
#include "waybill/admin.pb.h"
#include "waybill/message.pb.h"

namespace waybill::core {

// A report with the fields that the message and its stored state provide.
admin::MessageReport ReportOf(const records::QueuedMessage& message, std::string_view queue,
                              const std::string& node, bool with_payload);

// Does what follows from a message's end, in the same commit: its result or continuation, its history, and a
// fault event.
class CompletionHandler final : public QueueObserver {
 public:
  struct Deps {
    Scheduler& scheduler;
    const Settings& settings;
    const Now& now;
    Effects& effects;
    Telemetry& telemetry;
    ResultWaiters& waiters;
    ResultStore& results;
    ReplyStore& replies;
    History& history;
    PendingSends& pending_sends;
  };

  explicit CompletionHandler(const Deps& deps)
      : deps_(deps), unseen_log_(deps.scheduler, deps.now, deps.effects) {}

  // Whether a final error of a message that expects a response would reach nobody for now. For a call that
  // began elsewhere, its own node decides that.
  bool WouldBeUnseen(const wire::Message& envelope) const;

  void OnEnded(const Queue& queue, Entry& entry, std::string reply) override;
  void OnDeadLetter(const Queue& queue, const Entry& letter) override;
  void OnRedriven(const Entry& letter) override;

 private:
  void Respond(const Entry& entry, std::string reply);
  void SendToOrigin(const Entry& entry, wire::Result&& result);
  void Continue(const wire::Message& request, const wire::Result& result);
  void ReportFault(const Queue& queue, const Entry& letter);

  const Deps deps_;
  SummaryLog unseen_log_;
};

}  // namespace waybill::core
