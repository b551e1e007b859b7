#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <tuple>
#include <utility>

#include "rpc/wire/admin_requests.h"
#include "waybill/admin.pb.h"

namespace waybill::internal {

// Adds up the groups of dead letters in the pages of a summary.
class GroupTotals {
 public:
  void Add(admin::DeadLetterGroup group) {
    if (totals_.size() >= wire::kMaxDeadLetterGroups && !totals_.contains(KeyOf(group))) {
      group.clear_id();
      group.set_error("(other errors)");
    }
    const auto [entry, is_new] = totals_.try_emplace(KeyOf(group), group);
    if (is_new) return;
    admin::DeadLetterGroup& total = entry->second;
    total.set_count(total.count() + group.count());
    total.set_first_at_ms(std::min(total.first_at_ms(), group.first_at_ms()));
    total.set_last_at_ms(std::max(total.last_at_ms(), group.last_at_ms()));
  }

  // The largest first.
  void MoveTo(admin::Response& response) {
    for (auto& [key, total] : totals_) *response.add_groups() = std::move(total);
    std::stable_sort(response.mutable_groups()->begin(), response.mutable_groups()->end(),
                     [](const auto& a, const auto& b) { return a.count() > b.count(); });
  }

 private:
  using Key = std::tuple<std::string, std::string, int, std::string, std::string>;

  static Key KeyOf(const admin::DeadLetterGroup& group) {
    return {group.application(), group.method(), group.reason(), group.error(), group.id()};
  }

  std::map<Key, admin::DeadLetterGroup> totals_;
};

}  // namespace waybill::internal
