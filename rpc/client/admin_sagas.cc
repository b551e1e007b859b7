// The methods of Admin that are about sagas.

#include <utility>

#include "rpc/client/change_in_parts.h"
#include "rpc/wire/admin_requests.h"
#include "waybill/admin.h"

namespace waybill {

absl::StatusOr<std::vector<std::string>> Admin::SagasIn(std::string application, std::string phase,
                                                        std::string node) const {
  if (phase.empty()) return absl::InvalidArgumentError("name the phase");
  admin::Request request;
  request.set_node(std::move(node));
  admin::StateSelection& selection = *request.mutable_list_states();
  selection.set_application(std::move(application));
  selection.set_phase(std::move(phase));
  selection.set_limit(wire::kMaxSelected);
  std::vector<std::string> keys;
  do {
    const absl::StatusOr<admin::Response> page = Ask(request);
    if (!page.ok()) return page.status();
    for (const admin::KeyState& saga : page->states()) keys.push_back(saga.key());
    selection.set_cursor(page->cursor());
  } while (!selection.cursor().empty());
  return keys;
}

absl::StatusOr<admin::Response> Admin::ChangeSagas(admin::SagaChange change, std::string node) const {
  admin::Request request;
  request.set_node(std::move(node));
  admin::SagaChange& moved = *request.mutable_change_sagas() = std::move(change);
  return internal::ChangeInParts(*this, request, *moved.mutable_sagas());
}

}  // namespace waybill
