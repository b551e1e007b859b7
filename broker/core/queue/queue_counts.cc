// How many messages a queue holds, and how old they are.

#include <algorithm>

#include "broker/core/queue/queue.h"

namespace waybill::core {

void Queue::Count(const storage::Stored& stored, bool on_disk, int sign, bool is_due) {
  if (is_due) CountAge(stored, on_disk, sign);
  const uint64_t bytes = stored.message().payload().size() * sign;
  if (on_disk) {
    record_.set_messages(record_.messages() + sign);
    record_.set_bytes(record_.bytes() + bytes);
    Changed();
  } else {
    transient_.messages += sign;
    transient_.bytes += bytes;
    owner_.Stir();
  }
}

void Queue::Uncount(const Entry& entry) {
  Count(entry.stored, entry.home != nullptr, -1, /*is_due=*/entry.state != Entry::State::kDelayed);
}

// A delay is no sign of trouble, so it adds nothing to the age.
void Queue::CountAge(const storage::Stored& stored, bool on_disk, int sign) {
  const Millis since = std::max(stored.message().accepted_at_ms(), stored.message().due_at_ms());
  records::Ages& ages = on_disk ? stored_ages_ : transient_ages_;
  sign > 0 ? ages.Add(since) : ages.Remove(since);
}

Millis Queue::oldest_at() const {
  if (stored_ages_.empty() && transient_ages_.empty()) return 0;
  return std::min({stored_ages_.oldest(), transient_ages_.oldest(), commons_.now.wall});
}

void Queue::SealAges() {
  const bool had_record = std::exchange(has_ages_record_, !stored_ages_.empty());
  if (has_ages_record_) {
    commons_.effects.writes[records::Prefix(records::Kind::kAges, name_)] = stored_ages_.Encode();
  } else if (had_record) {
    commons_.effects.Erase(records::Prefix(records::Kind::kAges, name_));
  }
}

}  // namespace waybill::core
