#include "broker/core/admin/state_requests.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/admin/saga_requests.h"
#include "broker/core/application/application.h"
#include "broker/storage/records/keys.h"
#include "rpc/wire/names.h"

namespace waybill::core {
namespace {

constexpr uint32_t kDefaultStates = 100;
constexpr uint32_t kMaxStates = 1000;

uint32_t StateLimitOf(const admin::StateSelection& selection) {
  return selection.limit() == 0 ? kDefaultStates : std::min(selection.limit(), kMaxStates);
}

absl::Status NoState(const admin::StateSelection& selection) {
  return absl::NotFoundError(absl::StrCat("application \"", selection.application(),
                                          "\" has no state for key ", wire::Quoted(selection.key())));
}

}  // namespace

// With a key in the selection, the page has exactly one item.
absl::Status StateRequests::ReadPage(const admin::StateSelection& selection,
                                     std::function<void(Page&)> then) {
  if (const auto known = applications_.Get(selection.application()); !known.ok()) return known.status();
  effects_.ReadThen(
      lifetime(),
      [selection](records::Reader& reader) {
        const std::string prefix = records::StateKey(selection.application(), "");
        if (!selection.key().empty())
          return Page{{reader.Get<wire::State>(prefix + selection.key())}, std::nullopt};
        return reader.GetPage<wire::State>(
            {.begin = prefix + std::max(selection.key_prefix(), selection.cursor()),
             .end = records::PrefixEnd(prefix + selection.key_prefix()),
             .max_keys = selection.phase().empty() ? StateLimitOf(selection) : kMaxStates});
      },
      std::move(then));
  return absl::OkStatus();
}

absl::Status StateRequests::List(const admin::StateSelection& selection, const AdminResponder& responder) {
  return ReadPage(selection, [this, selection, responder](Page& page) {
    const size_t prefix_size = records::StateKey(selection.application(), "").size();
    admin::Response response;
    bool has_state = false;
    for (records::StoreValue<wire::State>& fetched : page.items) {
      wire::State* state = fetched.Current(effects_.writes);
      has_state |= state != nullptr;
      if (state == nullptr || !fetched.key().substr(prefix_size).starts_with(selection.key_prefix()) ||
          (!selection.phase().empty() && SagaPhaseOf(*state) != selection.phase()))
        continue;
      if (std::cmp_equal(response.states_size(), StateLimitOf(selection))) {
        page.next = fetched.key();
        break;
      }
      admin::KeyState& listed = *response.add_states();
      listed.set_key(fetched.key().substr(prefix_size));
      *listed.mutable_state() = std::move(*state);
    }
    if (page.next) response.set_cursor(page.next->substr(prefix_size));
    if (selection.key().empty() || has_state) return responder.Answer(std::move(response));
    responder.Fail(page.items[0].IsDamaged(effects_.writes) ? records::Damaged(page.items[0].key())
                                                            : NoState(selection));
  });
}

absl::Status StateRequests::Drop(const admin::StateSelection& selection, const std::string& account,
                                 const AdminResponder& responder) {
  if (selection.key().empty()) return absl::InvalidArgumentError("name the key whose state to drop");
  return ReadPage(selection, [this, selection, account, responder](Page& page) {
    records::StoreValue<wire::State>& state = page.items[0];
    if (state.Current(effects_.writes) == nullptr && !state.IsDamaged(effects_.writes))
      return responder.Fail(NoState(selection));
    // A running handler's outcome would write the state again.
    if (const Application* application = applications_.Find(selection.application());
        application != nullptr && application->IsHandling(selection.key())) {
      return responder.Fail(absl::FailedPreconditionError("a handler is running for that key; try again"));
    }
    if (const wire::State* value = state.Current(effects_.writes)) {
      if (const std::optional<std::string> phase = SagaPhaseOf(*value))
        ended_sagas_.AddDropped(selection.application(), selection.key(), *phase, account, "");
    }
    effects_.Erase(state.key());
    admin::Response response;
    response.set_affected(1);
    responder.Answer(std::move(response));
  });
}

absl::Status StateRequests::RemoveApplication(const std::string& name, const AdminResponder& responder) {
  admin::StateSelection first;
  first.set_application(name);
  first.set_limit(1);
  return ReadPage(first, [this, name, responder](const Page& page) {
    const std::string prefix = records::StateKey(name, "");
    const auto pending = effects_.writes.lower_bound(prefix);
    if (page.items.empty() && (pending == effects_.writes.end() || !pending->first.starts_with(prefix)))
      return responder.Finish(applications_.Remove(name));
    responder.Fail(
        absl::FailedPreconditionError(absl::StrCat("application \"", name, "\" has state; drop that first")));
  });
}

}  // namespace waybill::core
