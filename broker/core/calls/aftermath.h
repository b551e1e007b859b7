#pragma once

#include <string>

#include "broker/core/calls/history.h"
#include "broker/core/calls/mailbag.h"
#include "broker/core/calls/results.h"
#include "broker/core/queue/queue.h"

namespace waybill::core {

// A report with all that `stored` itself says.
admin::MessageReport ReportOf(storage::Stored stored, std::string_view queue, const std::string& node);

// Whether somebody hears of the message's end, so that a final error needs no dead letter.
inline bool HasListener(const wire::Message& message) {
  return message.interest() != wire::ONE_WAY || message.has_continuation();
}

// What follows from a message's end, in the same commit: its result or continuation, its history, and a
// fault event.
class Aftermath final : public Endings {
 public:
  Aftermath(Commons& commons, Results& results, History& history, Mailbag& mailbag)
      : commons_(commons), results_(results), history_(history), mailbag_(mailbag) {}

  void OnEnded(const Queue& queue, storage::Stored& stored, std::string reply) override;
  void OnBuried(const Queue& queue, const storage::Stored& letter) override;
  void OnRevived(const storage::Stored& letter) override;

 private:
  void Answer(const storage::Stored& stored, std::string reply);
  void Continue(const wire::Message& request, const wire::Result& result);
  void ReportFault(const Queue& queue, const storage::Stored& letter);

  Commons& commons_;
  Results& results_;
  History& history_;
  Mailbag& mailbag_;
};

}  // namespace waybill::core
