#include "broker/core/application/state_book.h"

#include <utility>
#include <vector>

#include "broker/storage/records/keys.h"
#include "broker/storage/records/reading.h"

namespace waybill::core {

namespace {

constexpr size_t kMaxStatesPerRead = 4096;
constexpr size_t kMaxBytesPerRead = 8 * kMiB;
constexpr size_t kMaxLentBytes = 64 * kMiB;

// By token.
using Wanted = std::vector<std::pair<uint64_t, std::string>>;
using Found = std::vector<std::pair<uint64_t, std::optional<wire::State>>>;

absl::StatusOr<Found> ReadStates(const store::Reader& reader, const Wanted& wanted) {
  Found found;
  size_t bytes = 0;
  for (const auto& [token, key] : wanted) {
    absl::StatusOr<std::optional<wire::State>> state = std::nullopt;
    if (!key.empty()) state = records::Get<wire::State>(reader, key);
    if (!state.ok()) return state.status();
    if (state->has_value()) bytes += (*state)->value().size();
    found.emplace_back(token, *std::move(state));
    if (bytes >= kMaxBytesPerRead) break;
  }
  return found;
}

}  // namespace

wire::Delivery& StateBook::Deliver(ConnectionId connection, uint64_t token, const std::string& key,
                                   size_t bytes, bool held) {
  // Queued deliveries must reach an instance in the order of their tokens, keyed or not.
  if (!stateful_ || !held) {
    Outbox& outbox = held ? commons_.effects.held : commons_.effects.prompt;
    return *outbox.To(connection, bytes).add_deliveries();
  }
  owner_.Stir();
  Waiting waiting{connection, key.empty() ? "" : records::StateKey(application_, key), bytes};
  return waiting_.emplace(token, std::move(waiting)).first->second.delivery;
}

bool StateBook::Recall(uint64_t token) {
  if (const auto lent = lent_.extract(token)) lent_bytes_ -= lent.mapped();
  return waiting_.erase(token) > 0;
}

// The read's keys are fixed here, but it runs after the next commit, and so sees all that came before.
void StateBook::Flush() {
  if (waiting_.empty() || reading_ || lent_bytes_ >= kMaxLentBytes) return;
  reading_ = true;
  Wanted wanted;
  for (auto next = waiting_.begin(); next != waiting_.end() && wanted.size() < kMaxStatesPerRead; ++next) {
    wanted.emplace_back(next->first, next->second.key);
  }
  commons_.effects.ReadThen(
      owner_.lifetime(),
      [wanted = std::move(wanted)](const store::Reader& reader) { return ReadStates(reader, wanted); },
      [this](Found& found) {
        for (auto& [token, state] : found) Release(token, std::move(state));
        reading_ = false;
        owner_.Stir();
      });
}

// The read came after the commit that the delivery waited for, so it may go at once.
void StateBook::Release(uint64_t token, std::optional<wire::State> state) {
  auto entry = waiting_.extract(token);
  if (!entry) return;
  Waiting& waiting = entry.mapped();
  // While a key is taken, only an operator can change its state, and only by dropping it.
  if (state && !commons_.effects.Changed(waiting.key)) *waiting.delivery.mutable_state() = *std::move(state);
  const size_t state_bytes = waiting.delivery.state().value().size();
  if (state_bytes > 0) lent_bytes_ += lent_[token] = state_bytes;
  const size_t bytes = waiting.bytes + state_bytes;
  *commons_.effects.prompt.To(waiting.connection, bytes).add_deliveries() = std::move(waiting.delivery);
}

void StateBook::Write(const std::string& key, const wire::State& state) {
  if (state.value().empty()) return commons_.effects.Erase(records::StateKey(application_, key));
  stateful_ = true;
  commons_.effects.pending_bytes += state.value().size();
  commons_.effects.Put(records::StateKey(application_, key), state);
}

}  // namespace waybill::core
