#include "broker/core/admin/state_desk.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "rpc/wire/names.h"

namespace waybill::core {
namespace {

constexpr uint32_t kDefaultStates = 100;
constexpr uint32_t kMaxStates = 1000;

absl::Status NoState(const admin::StateSelection& selection) {
  return absl::NotFoundError(absl::StrCat("application \"", selection.application(),
                                          "\" has no state for key ", wire::Quoted(selection.key())));
}

absl::StatusOr<admin::Response> ReadStatePage(const store::Reader& reader,
                                              const admin::StateSelection& selection) {
  const std::string prefix = records::StateKey(selection.application(), "");
  records::Range range{
      .begin = prefix + selection.cursor(),
      .end = records::PrefixEnd(prefix),
      .max_keys = selection.limit() == 0 ? kDefaultStates : std::min(selection.limit(), kMaxStates)};
  if (!selection.key().empty())
    range = {.begin = prefix + selection.key(), .end = prefix + selection.key() + '\0'};
  const auto page = records::ReadValues(reader, range);
  if (!page.ok()) return page.status();
  admin::Response response;
  for (const auto& [key, value] : page->items) {
    admin::KeyState& state = *response.add_states();
    state.set_key(key.substr(prefix.size()));
    if (absl::Status decoded = records::Decode(key, value, *state.mutable_state()); !decoded.ok())
      return decoded;
  }
  if (page->next) response.set_cursor(page->next->substr(prefix.size()));
  return response;
}

}  // namespace

absl::Status StateDesk::List(const admin::StateSelection& selection, const Asker& asker) {
  if (const auto known = directory_.Get(selection.application()); !known.ok()) return known.status();
  commons_.effects.ReadThen(
      lifetime(), [selection](const store::Reader& reader) { return ReadStatePage(reader, selection); },
      [selection, asker](admin::Response& response) {
        if (!selection.key().empty() && response.states().empty()) return asker.Fail(NoState(selection));
        asker.Answer(std::move(response));
      });
  return absl::OkStatus();
}

absl::Status StateDesk::Drop(const admin::StateSelection& selection, const Asker& asker) {
  if (const auto known = directory_.Get(selection.application()); !known.ok()) return known.status();
  if (selection.key().empty()) return absl::InvalidArgumentError("name the key whose state to drop");
  commons_.effects.ReadThen(
      lifetime(), [selection](const store::Reader& reader) { return ReadStatePage(reader, selection); },
      [this, selection, asker](const admin::Response& found) {
        if (found.states().empty()) return asker.Fail(NoState(selection));
        // Its outcome would write the state again.
        if (const Application* application = directory_.Find(selection.application());
            application != nullptr && application->IsHandling(selection.key())) {
          return asker.Fail(absl::FailedPreconditionError("a handler is running for that key; try again"));
        }
        commons_.effects.Erase(records::StateKey(selection.application(), selection.key()));
        admin::Response response;
        response.set_affected(1);
        asker.Answer(std::move(response));
      });
  return absl::OkStatus();
}

absl::Status StateDesk::RemoveApplication(const std::string& name, const Asker& asker) {
  if (const auto known = directory_.Get(name); !known.ok()) return known.status();
  admin::StateSelection first;
  first.set_application(name);
  first.set_limit(1);
  commons_.effects.ReadThen(
      lifetime(), [first](const store::Reader& reader) { return ReadStatePage(reader, first); },
      [this, name, asker](const admin::Response& found) {
        const std::string prefix = records::StateKey(name, "");
        const auto unseen = commons_.effects.writes.lower_bound(prefix);
        if (found.states().empty() &&
            (unseen == commons_.effects.writes.end() || !unseen->first.starts_with(prefix))) {
          return asker.Finish(directory_.Remove(name));
        }
        asker.Fail(absl::FailedPreconditionError(
            absl::StrCat("application \"", name, "\" has state; drop that first")));
      });
  return absl::OkStatus();
}

}  // namespace waybill::core
