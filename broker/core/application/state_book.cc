#include "broker/core/application/state_book.h"

#include <utility>

#include "broker/records/keys.h"
#include "broker/records/reading.h"

namespace waybill::core {

wire::Delivery& StateBook::Deliver(ConnectionId connection, uint64_t token, const std::string& key,
                                   size_t bytes, bool held) {
  // Queued deliveries must reach an instance in the order of their tokens, keyed or not.
  if (!stateful_ || !held) {
    Outbox& outbox = held ? commons_.effects.held : commons_.effects.prompt;
    return *outbox.To(connection, bytes).add_deliveries();
  }
  unread_.emplace_back(token, key.empty() ? "" : records::StateKey(application_, key));
  owner_.Stir();
  return waiting_.try_emplace(token, Waiting{connection, unread_.back().second, bytes})
      .first->second.delivery;
}

void StateBook::Flush() {
  if (unread_.empty()) return;
  using Found = std::vector<std::pair<uint64_t, std::optional<wire::State>>>;
  commons_.effects.ReadThen(
      owner_.lifetime(),
      [wanted = std::exchange(unread_, {})](const store::Reader& reader) -> absl::StatusOr<Found> {
        Found found;
        for (const auto& [token, key] : wanted) {
          absl::StatusOr<std::optional<wire::State>> state = std::nullopt;
          if (!key.empty()) state = records::Get<wire::State>(reader, key);
          if (!state.ok()) return state.status();
          found.emplace_back(token, *std::move(state));
        }
        return found;
      },
      [this](Found& found) {
        for (auto& [token, state] : found) Release(token, std::move(state));
      });
}

// The read came after the commit that the delivery waited for, so it may go at once.
void StateBook::Release(uint64_t token, std::optional<wire::State> state) {
  auto entry = waiting_.extract(token);
  if (!entry) return;
  Waiting& waiting = entry.mapped();
  // While a key is taken, only an operator can change its state, and only by dropping it.
  if (state && !commons_.effects.Changed(waiting.key)) *waiting.delivery.mutable_state() = *std::move(state);
  const size_t bytes = waiting.bytes + waiting.delivery.state().value().size();
  *commons_.effects.prompt.To(waiting.connection, bytes).add_deliveries() = std::move(waiting.delivery);
}

void StateBook::Write(const std::string& key, const wire::State& state) {
  if (state.value().empty()) return commons_.effects.Erase(records::StateKey(application_, key));
  stateful_ = true;
  commons_.effects.pending_bytes += state.value().size();
  commons_.effects.Put(records::StateKey(application_, key), state);
}

}  // namespace waybill::core
