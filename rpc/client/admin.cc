#include "waybill/admin.h"

#include "rpc/client/connection.h"
#include "rpc/client/group_totals.h"
#include "rpc/wire/admin_requests.h"

namespace waybill {
namespace {

// The part of a request that pages.
struct Paging {
  std::string* cursor = nullptr;
  uint32_t limit = 0;
};

template <typename Paged>
Paging PagingOf(Paged* paged) {
  return {paged->mutable_cursor(), paged->limit()};
}

Paging PagingOf(admin::Request& request) {
  if (request.has_peek()) return PagingOf(request.mutable_peek());
  if (request.has_purge()) return PagingOf(request.mutable_purge());
  if (request.has_list_dead()) return PagingOf(request.mutable_list_dead());
  if (request.has_retry_dead()) return PagingOf(request.mutable_retry_dead());
  if (request.has_drop_dead()) return PagingOf(request.mutable_drop_dead());
  if (request.has_summarize_dead()) return {request.mutable_summarize_dead()->mutable_cursor(), 0};
  if (request.has_list_ended_sagas()) return PagingOf(request.mutable_list_ended_sagas());
  if (request.has_list_schedules()) return PagingOf(request.mutable_list_schedules());
  if (request.has_find()) return PagingOf(request.mutable_find());
  if (request.has_list_states()) return PagingOf(request.mutable_list_states());
  return {};
}

}  // namespace

absl::StatusOr<admin::Response> Admin::Ask(admin::Request request,
                                           std::optional<absl::Duration> timeout) const {
  internal::Connection& connection = *client_.connection_;
  wire::Question question;
  wire::MakeStrictIfFiltered(request);
  *question.mutable_request() = std::move(request);
  return connection.control().Ask(std::move(question), timeout.value_or(connection.options().timeout));
}

absl::StatusOr<admin::Response> Admin::AskAll(admin::Request request) const {
  const Paging paging = PagingOf(request);
  const auto limit = static_cast<int>(paging.limit);
  admin::Response all;
  internal::GroupTotals groups;
  while (true) {
    absl::StatusOr<admin::Response> page = Ask(request);
    if (!page.ok()) return wire::AfterPartialChange(page.status(), all.affected());
    if (paging.cursor == nullptr) return page;
    all.set_affected(all.affected() + page->affected());
    all.mutable_unanswered()->MergeFrom(page->unanswered());
    for (admin::MessageReport& report : *page->mutable_messages()) {
      if (limit == 0 || all.messages_size() < limit) *all.add_messages() = std::move(report);
    }
    for (admin::ScheduleStatus& schedule : *page->mutable_schedules()) {
      if (limit == 0 || all.schedules_size() < limit) *all.add_schedules() = std::move(schedule);
    }
    if (limit > 0 && all.schedules_size() >= limit) return all;
    for (admin::KeyState& state : *page->mutable_states()) {
      if (limit == 0 || all.states_size() < limit) *all.add_states() = std::move(state);
    }
    for (admin::EndedSaga& saga : *page->mutable_ended_sagas()) {
      if (limit == 0 || all.ended_sagas_size() < limit) *all.add_ended_sagas() = std::move(saga);
    }
    for (admin::DeadLetterGroup& group : *page->mutable_groups()) groups.Add(std::move(group));
    const int listed = all.messages_size() + all.states_size() + all.ended_sagas_size();
    if (page->cursor().empty() || (limit > 0 && listed >= limit)) break;
    *paging.cursor = page->cursor();
  }
  groups.MoveTo(all);
  return all;
}

std::string_view ReasonName(admin::MessageReport::Reason reason) {
  switch (reason) {
    case admin::MessageReport::EXHAUSTED:
      return "exhausted";
    case admin::MessageReport::FAILED_FINALLY:
      return "failed";
    case admin::MessageReport::SKIPPED:
      return "skipped";
    case admin::MessageReport::UNDECODABLE:
      return "undecodable";
    case admin::MessageReport::EXPIRED:
      return "expired";
    case admin::MessageReport::UNROUTABLE:
      return "unroutable";
    case admin::MessageReport::UNSEEN:
      return "unseen";
    case admin::MessageReport::NO_RUN:
      return "no_run";
    default:
      return "";
  }
}

}  // namespace waybill
