// The methods of Admin that are about the runs of workflows.

#include <algorithm>
#include <utility>

#include "rpc/client/change_in_parts.h"
#include "rpc/wire/admin_requests.h"
#include "waybill/admin.h"

namespace waybill {
namespace {

absl::StatusOr<admin::Response> ShowRun(const Admin& admin, const wire::RunSelection& selection,
                                        const std::string& node) {
  admin::Request request;
  request.set_node(node);
  *request.mutable_show_run() = selection;
  absl::StatusOr<admin::Response> response = admin.Ask(std::move(request));
  if (response.ok() && response->runs().empty()) return absl::InternalError("the answer has no run");
  return response;
}

}  // namespace

absl::StatusOr<std::vector<wire::RunReport>> Admin::ListRuns(wire::RunSelection selection,
                                                             std::string node) const {
  const size_t limit = selection.limit() == 0 ? SIZE_MAX : selection.limit();
  admin::Request request;
  request.set_node(std::move(node));
  wire::RunSelection& paged = *request.mutable_list_runs() = std::move(selection);
  std::vector<wire::RunReport> runs;
  do {
    paged.set_limit(static_cast<uint32_t>(std::min<size_t>(limit - runs.size(), wire::kMaxSelected)));
    absl::StatusOr<admin::Response> page = Ask(request);
    if (!page.ok()) return page.status();
    for (wire::RunReport& run : *page->mutable_runs()) runs.push_back(std::move(run));
    paged.set_cursor(page->cursor());
  } while (!paged.cursor().empty() && runs.size() < limit);
  return runs;
}

absl::StatusOr<wire::RunReport> Admin::GetRun(wire::RunSelection selection, const std::string& node) const {
  selection.set_without_journal(true);
  absl::StatusOr<admin::Response> response = ShowRun(*this, selection, node);
  if (!response.ok()) return response.status();
  return std::move(*response->mutable_runs(0));
}

absl::StatusOr<wire::ExportedRun> Admin::GetJournal(wire::RunSelection selection,
                                                    const std::string& node) const {
  selection.set_without_journal(false);
  selection.set_limit(wire::kMaxSelected);
  wire::ExportedRun whole;
  do {
    selection.set_first_entry(static_cast<uint32_t>(whole.entries_size()));
    absl::StatusOr<admin::Response> page = ShowRun(*this, selection, node);
    if (!page.ok()) return page.status();
    if (page->journal().empty()) return absl::DataLossError("the broker has only part of the run's journal");
    *whole.mutable_run() = std::move(*page->mutable_runs(0));
    for (wire::JournalEntry& entry : *page->mutable_journal()) *whole.add_entries() = std::move(entry);
    selection.set_run(whole.run().run());
  } while (static_cast<uint32_t>(whole.entries_size()) < whole.run().entries());
  return whole;
}

absl::StatusOr<admin::Response> Admin::ChangeRuns(wire::RunChange change, std::string node) const {
  admin::Request request;
  request.set_node(std::move(node));
  wire::RunChange& moved = *request.mutable_change_runs() = std::move(change);
  return internal::ChangeInParts(*this, request, *moved.mutable_runs());
}

}  // namespace waybill
