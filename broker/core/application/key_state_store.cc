#include "broker/core/application/key_state_store.h"

#include "broker/core/settings.h"
#include "broker/storage/records/keys.h"
#include "waybill/message.pb.h"

namespace waybill::core {
namespace {

constexpr size_t kMaxStatesPerRead = 4096;
constexpr size_t kMaxStateBytesPerRead = 8 * kMiB;
constexpr size_t kMaxSentStateBytes = 64 * kMiB;

void AddTo(OutgoingFrames& frames, const OutgoingDelivery& delivery) {
  frames.AddDelivery(delivery.connection, delivery.fields, delivery.messages, delivery.may_join_run);
}

}  // namespace

// Queued deliveries must reach an instance in the order of their tokens, so those without a key wait too.
void KeyStateStore::SendAfter(uint64_t commit, OutgoingDelivery&& delivery, const std::string& key) {
  if (!stateful_ || (key.empty() && waiting_.empty() && commit <= effects_.last_done_commit))
    return AddTo(effects_.FramesAfter(commit), delivery);
  owner_.Schedule();
  const uint64_t token = delivery.fields.token();
  waiting_.emplace(token,
                   Waiting{std::move(delivery), key.empty() ? "" : records::StateKey(application_, key)});
}

bool KeyStateStore::Recall(uint64_t token) {
  if (const auto sent = sent_.extract(token)) sent_bytes_ -= sent.mapped();
  return waiting_.erase(token) > 0;
}

// The read's keys are fixed here, but it runs after the next commit, and so sees all that came before.
void KeyStateStore::ReadNext() {
  if (waiting_.empty() || reading_ || sent_bytes_ >= kMaxSentStateBytes) return;
  reading_ = true;
  std::vector<std::pair<uint64_t, std::string>> wanted;
  for (auto next = waiting_.begin(); next != waiting_.end() && wanted.size() < kMaxStatesPerRead; ++next)
    wanted.emplace_back(next->first, next->second.state_key);
  using Found = std::vector<std::pair<uint64_t, State>>;
  effects_.ReadThen(
      owner_.lifetime(),
      [wanted = std::move(wanted)](records::Reader& reader) {
        Found found;
        for (size_t bytes = 0; found.size() < wanted.size() && bytes < kMaxStateBytesPerRead;) {
          const auto& [token, key] = wanted[found.size()];
          State& state = found.emplace_back(token, std::nullopt).second;
          if (key.empty()) continue;
          if (const wire::State* value = reader.Peek(state.emplace(reader.Get<wire::State>(key))))
            bytes += value->value().size();
        }
        return found;
      },
      [this](Found& found) {
        for (auto& [token, state] : found) Send(token, state);
        reading_ = false;
        owner_.Schedule();
      });
}

// The read came after the commit that the delivery waited for, so it may go at once.
void KeyStateStore::Send(uint64_t token, State& state) {
  auto entry = waiting_.extract(token);
  if (!entry) return;
  OutgoingDelivery& delivery = entry.mapped().delivery;
  if (state && state->IsDamaged(effects_.writes)) return damaged_.push_back({delivery.connection, token});
  if (wire::State* value = state ? state->Current(effects_.writes) : nullptr) {
    sent_bytes_ += sent_[token] = value->value().size();
    *delivery.fields.mutable_state() = std::move(*value);
  }
  AddTo(effects_.immediate, delivery);
}

void KeyStateStore::Write(const std::string& key, const wire::State& state) {
  if (state.value().empty()) return effects_.Erase(records::StateKey(application_, key));
  stateful_ = true;
  effects_.Put(records::StateKey(application_, key), state);
}

}  // namespace waybill::core
