#include "broker/core/queue/queue_counters.h"

#include <algorithm>
#include <utility>

#include "broker/storage/records/keys.h"
#include "broker/storage/records/run_keys.h"
#include "waybill/admin.pb.h"

namespace waybill::core {

QueueCounters::QueueCounters(const QueueId& id, const records::SavedQueue& saved)
    : queue_(id.name),
      record_(saved.record),
      stored_ages_(saved.ages),
      has_ages_record_(!saved.ages.empty()) {
  record_.set_kind(id.kind);
  record_.set_node(id.node);
}

uint64_t QueueCounters::quota_bytes() const {
  // What a message takes on disk beside its payload.
  constexpr uint64_t kBytesPerMessage = 128;
  return bytes() + (messages() * kBytesPerMessage);
}

Millis QueueCounters::OldestAt(Millis now) const {
  if (stored_ages_.empty() && transient_ages_.empty()) return 0;
  return std::min({stored_ages_.oldest(), transient_ages_.oldest(), now});
}

void QueueCounters::Count(const records::QueuedMessage& message, Category category, bool stored, int sign) {
  // A count that damage has made too low stops at zero.
  const auto changed = [sign](uint64_t count, uint64_t by = 1) {
    return sign > 0 ? count + by : count - std::min(count, by);
  };
  if (category == Category::kDead) {
    record_.set_dead(changed(record_.dead()));
    if (message.state.reason() == admin::MessageReport::UNSEEN) record_.set_unseen(changed(record_.unseen()));
    return;
  }
  const uint64_t bytes = message.payload_bytes();
  const uint64_t delayed = category == Category::kDelayed ? 1 : 0;
  if (stored) {
    record_.set_messages(changed(record_.messages()));
    record_.set_bytes(changed(record_.bytes(), bytes));
    record_.set_delayed(changed(record_.delayed(), delayed));
  } else {
    transient_messages_ = changed(transient_messages_);
    transient_bytes_ = changed(transient_bytes_, bytes);
    transient_delayed_ = changed(transient_delayed_, delayed);
  }
  if (category == Category::kDelayed && records::IsKeptByRun(message.state, message.envelope())) {
    record_.set_run_messages(changed(record_.run_messages()));
    record_.set_run_bytes(changed(record_.run_bytes(), bytes));
  }
  // A delay is no sign of trouble, so it adds nothing to the age.
  if (category == Category::kDelayed) return;
  const Millis since = std::max(message.envelope().accepted_at_ms(), message.envelope().due_at_ms());
  records::Ages& ages = stored ? stored_ages_ : transient_ages_;
  sign > 0 ? ages.Add(since) : ages.Remove(since);
  // A lost message has no time or size to subtract.
  if (message.lost && record_.messages() == 0) ForgetStoredMessages();
}

void QueueCounters::ForgetStoredMessages() {
  record_.clear_messages();
  record_.clear_bytes();
  record_.clear_delayed();
  record_.clear_run_messages();
  record_.clear_run_bytes();
  stored_ages_ = {};
}

void QueueCounters::Save(Effects& effects) {
  effects.Put(records::Prefix(records::Kind::kQueue, queue_), record_);
  const bool had_ages_record = std::exchange(has_ages_record_, !stored_ages_.empty());
  if (has_ages_record_) {
    effects.Put(records::Prefix(records::Kind::kAges, queue_), stored_ages_.Encode());
  } else if (had_ages_record) {
    effects.Erase(records::Prefix(records::Kind::kAges, queue_));
  }
}

void QueueCounters::Erase(Effects& effects) const {
  effects.Erase(records::Prefix(records::Kind::kQueue, queue_));
  if (has_ages_record_) effects.Erase(records::Prefix(records::Kind::kAges, queue_));
}

}  // namespace waybill::core
