#include "broker/core/admin/partition_pages.h"

#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "rpc/wire/admin_requests.h"

namespace waybill::core {
namespace {

bool SelectsByIds(const admin::Request& request) {
  return !request.list_dead().ids().empty() || !request.summarize_dead().ids().empty() ||
         !request.retry_dead().ids().empty() || !request.drop_dead().ids().empty();
}

}  // namespace

std::string PartPage::CursorAt(const ApplicationPart& part, bool has_found, const std::string& inner) const {
  return absl::StrCat(part.name, " ", part.node, " ", first_epochs_, " ", has_found ? 1 : 0, " ", inner);
}

// Leaves the part's own cursor.
absl::Status PartPage::ReadCursor(std::string& cursor) {
  constexpr int kOwnFields = 4;
  std::vector<std::string> fields = absl::StrSplit(cursor, absl::MaxSplits(' ', kOwnFields));
  if (fields.size() != kOwnFields + 1 || !absl::SimpleAtoi(fields[2], &first_epochs_) ||
      !absl::SimpleAtob(fields[3], &has_found_))
    return absl::InvalidArgumentError("the cursor does not belong to this request");
  part_ = {fields[0], fields[1]};
  cursor = std::move(fields.back());
  return absl::OkStatus();
}

absl::StatusOr<PartPage> PartPage::For(const wire::Question& question, const ApplicationParts& parts,
                                       uint64_t epochs) {
  PartPage page;
  page.part_ = *parts.begin();
  page.first_epochs_ = epochs;
  wire::Question asked = question;
  std::string& cursor = *ScopeOf(asked).cursor;
  if (absl::Status read = cursor.empty() ? absl::OkStatus() : page.ReadCursor(cursor); !read.ok())
    return read;
  if (const auto next = parts.upper_bound(page.part_); next != parts.end()) page.next_ = *next;
  if (parts.contains(page.part_)) page.question_ = QuestionFor(asked, page.part_);
  return page;
}

absl::StatusOr<admin::Response> PartPage::Finish(absl::StatusOr<admin::Response> answer) const {
  if (absl::IsNotFound(answer.status())) {
    const bool is_last = next_.node.empty();
    if (is_last && !has_found_ && SelectsByIds(wire::Unwrapped(question_.request()))) return answer;
    answer = admin::Response();
  }
  if (!answer.ok()) return answer;
  const bool has_found =
      has_found_ || answer->affected() > 0 || !answer->messages().empty() || !answer->groups().empty();
  if (!answer->cursor().empty()) {
    answer->set_cursor(CursorAt(part_, has_found, answer->cursor()));
  } else if (!next_.node.empty()) {
    answer->set_cursor(CursorAt(next_, has_found, ""));
  }
  return answer;
}

}  // namespace waybill::core
