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
  const bool has_state = stateful_ && !key.empty();
  if (!has_state && delivery.journal.empty() && waiting_.empty() &&
      (!stateful_ || commit <= effects_.last_done_commit))
    return AddTo(effects_.FramesAfter(commit), delivery);
  owner_.Schedule();
  const uint64_t token = delivery.fields.token();
  waiting_.emplace(token,
                   Waiting{std::move(delivery), has_state ? records::StateKey(application_, key) : ""});
}

bool KeyStateStore::Recall(uint64_t token) {
  if (const auto sent = sent_.extract(token)) sent_bytes_ -= sent.mapped();
  return waiting_.erase(token) > 0;
}

// The read's keys are fixed here, but it runs after the next commit, and so sees all that came before.
void KeyStateStore::ReadNext() {
  if (waiting_.empty() || reading_ || sent_bytes_ >= kMaxSentStateBytes) return;
  reading_ = true;
  std::vector<Lookup> wanted;
  for (auto next = waiting_.begin(); next != waiting_.end() && wanted.size() < kMaxStatesPerRead; ++next)
    wanted.push_back({next->first, next->second.state_key, next->second.delivery.journal});
  effects_.ReadThen(
      owner_.lifetime(),
      [lookups = std::move(wanted)](records::Reader& reader) mutable {
        size_t count = 0;
        for (size_t bytes = 0; count < lookups.size() && bytes < kMaxStateBytesPerRead; ++count)
          bytes += Read(reader, lookups[count]);
        lookups.erase(lookups.begin() + static_cast<ptrdiff_t>(count), lookups.end());
        return std::move(lookups);
      },
      [this](std::vector<Lookup>& found) {
        for (Lookup& lookup : found) Send(lookup);
        reading_ = false;
        owner_.Schedule();
      });
}

size_t KeyStateStore::Read(records::Reader& reader, Lookup& lookup) {
  if (lookup.state_key.empty()) return (lookup.journal = records::ReadJournal(reader, lookup.range)).bytes;
  const wire::State* state = reader.Peek(lookup.state.emplace(reader.Get<wire::State>(lookup.state_key)));
  return state == nullptr ? 0 : state->value().size();
}

// The read came after the commit that the delivery waited for, so it may go at once.
void KeyStateStore::Send(Lookup& lookup) {
  const uint64_t token = lookup.token;
  auto entry = waiting_.extract(token);
  if (!entry) return;
  OutgoingDelivery& delivery = entry.mapped().delivery;
  if (lookup.journal.has_gap || (lookup.state && lookup.state->IsDamaged(effects_.writes)))
    return damaged_.push_back({delivery.connection, token, lookup.journal.has_gap});
  if (wire::State* value = lookup.state ? lookup.state->Current(effects_.writes) : nullptr) {
    sent_bytes_ += sent_[token] = value->value().size();
    *delivery.fields.mutable_state() = std::move(*value);
  }
  if (!lookup.journal.entries.empty()) {
    sent_bytes_ += sent_[token] = lookup.journal.bytes;
    delivery.fields.mutable_turn()->mutable_entries()->Swap(&lookup.journal.entries);
  }
  AddTo(effects_.immediate, delivery);
}

void KeyStateStore::Write(const std::string& key, const wire::State& state) {
  if (state.value().empty()) return effects_.Erase(records::StateKey(application_, key));
  stateful_ = true;
  effects_.Put(records::StateKey(application_, key), state);
}

}  // namespace waybill::core
