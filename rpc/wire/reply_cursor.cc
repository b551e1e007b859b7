#include "rpc/wire/reply_cursor.h"

#include <algorithm>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/numbers.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/names.h"
#include "rpc/wire/status.h"

namespace waybill::wire {
namespace {

constexpr int64_t kFirstSearchPauseMs = 20;
constexpr int64_t kLongestSearchPauseMs = 1000;
constexpr int64_t kPeekPauseMs = 250;

ReplyPage FailedPage(Status error) {
  ReplyPage page;
  page.set_ended(true);
  *page.mutable_error() = std::move(error);
  return page;
}

}  // namespace

absl::StatusOr<uint64_t> ParseReplyNumber(std::string_view text) {
  if (uint64_t number = 0; absl::SimpleAtoi(Absl(text), &number)) return number;
  return absl::InvalidArgumentError(Quoted(text) + " is not the number of a reply");
}

ReplyCursor::ReplyCursor(Id call, uint64_t after, bool peeks)
    : call_(std::move(call)), peeks_(peeks), after_(after) {
  StartSearch();
}

void ReplyCursor::StartSearch() {
  to_ask_ = {call_.node()};
  if (!found_at_.empty() && found_at_ != call_.node()) to_ask_.push_front(found_at_);
  listed_ = {to_ask_.begin(), to_ask_.end()};
  may_turn_up_ = false;
  call_error_.reset();
}

Question ReplyCursor::NextQuestion() const {
  Question question;
  question.mutable_request()->set_node(to_ask_.front());
  ReplyRead& read = *question.mutable_reply_read();
  *read.mutable_id() = call_;
  read.set_after(after_);
  read.set_wait_ms(peeks_ ? 0 : kMaxPollWaitMs);
  return question;
}

ReplyPage ReplyCursor::OnAnswer(Answer&& answer) {
  pause_ms_ = 0;
  if (answer.has_error()) {
    const absl::Status error = Decode(answer.error());
    const bool passes = absl::IsUnavailable(error) || absl::IsResourceExhausted(error);
    // A node that was only on the call's way may be of an older release, or gone.
    const bool has_nothing =
        to_ask_.front() != call_.node() && (absl::IsUnimplemented(error) || absl::IsNotFound(error));
    if (!passes && !has_nothing) return FailedPage(Encode(error, MAY_HAVE_RUN));
    may_turn_up_ |= passes;
    return AskNextNode();
  }
  ReplyPage& page = *answer.mutable_reply_page();
  if (page.found()) {
    after_ += static_cast<uint64_t>(page.items_size());
    found_at_ = to_ask_.front();
    last_pause_ms_ = 0;
    if (peeks_ && page.items().empty()) pause_ms_ = kPeekPauseMs;
    StartSearch();
    return std::move(page);
  }
  for (const std::string& node : page.nodes_to_ask()) {
    if (!node.empty() && listed_.insert(node).second) to_ask_.push_back(node);
  }
  may_turn_up_ |= page.pending();
  if (page.has_error()) call_error_ = page.error();
  return AskNextNode();
}

ReplyPage ReplyCursor::AskNextNode() {
  to_ask_.pop_front();
  if (!to_ask_.empty()) return {};
  if (!may_turn_up_) {
    const absl::Status unknown =
        absl::NotFoundError("no node has the call or its replies; they may be too old");
    return FailedPage(call_error_.value_or(Encode(unknown, MAY_HAVE_RUN)));
  }
  pause_ms_ = last_pause_ms_ = std::clamp(2 * last_pause_ms_, kFirstSearchPauseMs, kLongestSearchPauseMs);
  StartSearch();
  return {};
}

}  // namespace waybill::wire
