#include "broker/core/admin/dead_letter_filter.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "broker/core/admin/dead_letter_groups.h"
#include "broker/core/admin/partition_scope.h"
#include "rpc/wire/admin_requests.h"
#include "rpc/wire/names.h"
#include "waybill/wire_id.h"

namespace waybill::core {
namespace {

constexpr size_t kGroupIdSize = 16;

absl::Status CheckSelection(const admin::Selection& selection) {
  if (selection.ids_size() > wire::kMaxSelected)
    return absl::InvalidArgumentError(
        absl::StrCat("a request may name at most ", wire::kMaxSelected, " ids"));
  if (selection.until_ms() != 0 && selection.until_ms() < selection.since_ms())
    return absl::InvalidArgumentError("the span of time ends before it starts");
  const std::string& group = selection.group();
  if (!group.empty() &&
      (group.size() != kGroupIdSize || group.find_first_not_of("0123456789abcdef") != std::string::npos))
    return absl::InvalidArgumentError(wire::Quoted(group) + " is not the id of a group in a summary");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<DeadLetterFilter> DeadLetterFilter::For(const admin::Selection& selection,
                                                       DeadLetterAction action) {
  if (absl::Status valid = CheckSelection(selection); !valid.ok()) return valid;
  DeadLetterFilter filter;
  filter.selection_ = selection;
  filter.action_ = action;
  filter.error_ = absl::AsciiStrToLower(selection.error());
  if (selection.has_id()) *filter.selection_.add_ids() = selection.id();
  std::set<MessageId> seen;
  for (const wire::Id& id : filter.selection_.ids()) {
    if (seen.insert(FromWire(id)).second) filter.ids_.push_back(id);
  }
  filter.selection_.clear_ids();
  return filter;
}

// A call that failed unseen has had its answer, and programs that retry all dead letters do not expect it to
// run again. So a retry must name it, by its id, its reason or its group.
bool DeadLetterFilter::SelectsReason(admin::MessageReport::Reason reason) const {
  if (selection_.reason() != admin::MessageReport::NO_REASON) return reason == selection_.reason();
  return action_ != DeadLetterAction::kRetry || reason != admin::MessageReport::UNSEEN || !ids_.empty() ||
         !selection_.group().empty();
}

bool DeadLetterFilter::SelectsMethod(const std::string& method) const {
  const std::string& wanted = selection_.method();
  const size_t slash = method.find('/');
  return wanted.empty() || method == wanted || method.compare(0, slash, wanted) == 0 ||
         (slash != std::string::npos && method.compare(slash + 1, std::string::npos, wanted) == 0);
}

bool DeadLetterFilter::SelectsError(const records::QueuedMessage& letter) const {
  return error_.empty() || absl::StrContains(absl::AsciiStrToLower(LastErrorText(letter)), error_) ||
         absl::StrContains(absl::AsciiStrToLower(ErrorPattern(letter)), error_);
}

bool DeadLetterFilter::Selects(const records::FoundMessage& letter) const {
  const storage::StoredMessage& state = letter.message.state;
  return (selection_.application().empty() || IsQueueOf(letter.queue(), selection_.application())) &&
         SelectsReason(state.reason()) && state.ended_at_ms() >= selection_.since_ms() &&
         (selection_.until_ms() == 0 || state.ended_at_ms() <= selection_.until_ms()) &&
         SelectsMethod(letter.message.envelope().method()) && SelectsError(letter.message) &&
         (selection_.group().empty() || selection_.group() == GroupIdOf(letter));
}

}  // namespace waybill::core
