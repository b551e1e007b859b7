#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "broker/core/admin/dead_letter_action.h"
#include "broker/core/admin/dead_letter_filter.h"
#include "broker/core/admin/message_reporter.h"
#include "broker/core/admin/message_scanner.h"
#include "broker/core/common/admin_responder.h"
#include "broker/core/common/disk_budget.h"
#include "broker/core/now.h"
#include "broker/core/queue/message_locator.h"
#include "broker/core/settings.h"
#include "waybill/admin.pb.h"

namespace waybill::core {

// Admin requests about dead letters. Those that name ids look them up, and the others scan.
class DeadLetterRequests {
 public:
  struct Deps {
    const Settings& settings;
    const Now& now;
    const DiskBudget& disk;
    MessageLocator& locator;
    const MessageReporter& reporter;
    MessageScanner& scanner;
  };

  explicit DeadLetterRequests(const Deps& deps) : deps_(deps) {}

  // An error means that the request was not begun, and is for the caller to report.
  absl::Status Ask(const admin::Selection& selection, DeadLetterAction action,
                   const AdminResponder& responder);
  absl::Status Edit(const admin::DeadLetterEdit& edit, const std::string& account,
                    const AdminResponder& responder);

 private:
  absl::Status AskByIds(const DeadLetterFilter& filter, const std::string& cursor, DeadLetterAction action,
                        const AdminResponder& responder);
  absl::StatusOr<admin::Response> ActOn(MessageLocator::Found& copies, const DeadLetterFilter& filter,
                                        DeadLetterAction action) const;
  absl::StatusOr<admin::Response> EditLetter(records::FoundMessage& letter, const admin::DeadLetterEdit& edit,
                                             const std::string& account) const;

  const Deps deps_;
};

}  // namespace waybill::core
