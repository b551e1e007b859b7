#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "broker/core/admin/dead_letter_action.h"
#include "broker/storage/records/found_message.h"
#include "waybill/admin.pb.h"

namespace waybill::core {

// Says which dead letters a request is about.
class DeadLetterFilter {
 public:
  // INVALID_ARGUMENT for a selection that is past a limit, or that nothing could meet.
  static absl::StatusOr<DeadLetterFilter> For(const admin::Selection& selection, DeadLetterAction action);

  // The ids that the selection names, each once. Selects() does not look at them.
  const std::vector<wire::Id>& ids() const { return ids_; }
  bool Selects(const records::FoundMessage& letter) const;

 private:
  bool SelectsReason(admin::MessageReport::Reason reason) const;
  bool SelectsMethod(const std::string& method) const;
  bool SelectsError(const records::QueuedMessage& letter) const;

  admin::Selection selection_;
  DeadLetterAction action_ = DeadLetterAction::kList;
  std::vector<wire::Id> ids_;
  // In lower case.
  std::string error_;
};

}  // namespace waybill::core
