// The methods of Admin that are about sagas.

#include <utility>

#include "rpc/wire/admin_requests.h"
#include "waybill/admin.h"

namespace waybill {
namespace {

constexpr size_t kMaxSagaChangeBytes = size_t{4} << 20;

}  // namespace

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
  google::protobuf::RepeatedPtrField<admin::SagaChange::Saga> sagas;
  sagas.Swap(change.mutable_sagas());
  admin::Request request;
  request.set_node(std::move(node));
  admin::SagaChange& part = *request.mutable_change_sagas() = std::move(change);
  admin::Response all;
  for (auto next = sagas.begin(); next != sagas.end(); part.clear_sagas()) {
    for (size_t bytes = 0;
         next != sagas.end() && part.sagas_size() < wire::kMaxSelected && bytes < kMaxSagaChangeBytes;
         ++next) {
      bytes += next->ByteSizeLong();
      *part.add_sagas() = std::move(*next);
    }
    const absl::StatusOr<admin::Response> response = Ask(request);
    if (!response.ok()) return wire::AfterPartialChange(response.status(), all.affected());
    all.set_affected(all.affected() + response->affected());
    all.mutable_skipped_sagas()->MergeFrom(response->skipped_sagas());
  }
  return all;
}

}  // namespace waybill
