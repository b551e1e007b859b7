#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "broker/core/common/admin_responder.h"
#include "broker/core/common/disk_budget.h"
#include "broker/core/effects.h"
#include "broker/core/now.h"
#include "broker/core/schedules/schedules.h"
#include "waybill/admin.pb.h"

namespace waybill::core {

// Admin requests about schedules. `account` is empty unless it is an application account, which sees and
// changes only the schedules that it has added.
class ScheduleRequests {
 public:
  struct Deps {
    const Now& now;
    Effects& effects;
    const DiskBudget& disk;
    Schedules& schedules;
  };

  explicit ScheduleRequests(const Deps& deps) : deps_(deps) {}

  // An error means that the request was not begun, and is for the caller to report.
  absl::Status Ask(const admin::Request& request, const std::string& account,
                   const AdminResponder& responder);

 private:
  void AnswerAfterReads(const admin::Request& request, const std::string& account,
                        const AdminResponder& responder);
  absl::StatusOr<admin::Response> Add(const admin::ScheduleSettings& settings, const std::string& account,
                                      bool stop_at_concerns);
  absl::Status CheckRevision(const admin::Request& request, const std::string& account) const;
  absl::Status CheckPlace(const storage::Schedule& record) const;
  absl::StatusOr<admin::Response> Change(const admin::ScheduleChange& change, const std::string& account);
  absl::StatusOr<admin::Response> List(const admin::ScheduleSelection& selection, const std::string& account);
  absl::StatusOr<const ScheduleTable::Row*> Find(const std::string& name, const std::string& account) const;
  admin::ScheduleStatus Describe(const ScheduleTable::Row& row,
                                 const admin::ScheduleSelection& selection = {});

  const Deps deps_;
};

}  // namespace waybill::core
