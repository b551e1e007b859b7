#include "broker/tools/repair/key_records.h"

#include <algorithm>
#include <optional>

#include "absl/algorithm/container.h"
#include "waybill/storage.pb.h"

namespace waybill::repair {

void KeyRecords::AddParked(const std::string& key, uint64_t position) {
  Positions& positions = keys_[key];
  ++positions.parked;
  positions.first_parked = std::min(positions.first_parked, position);
}

// A dead letter with parked messages behind it is taken to hold its key. An operator can release a key, but
// cannot take back messages that ran out of order.
uint64_t KeyRecords::InferHolder(const Positions& positions, QueueReport& report) {
  if (!positions.holders.empty()) return std::ranges::min(positions.holders);
  if (positions.parked == 0 || positions.dead.empty()) return 0;
  ++report.held_keys;
  return std::ranges::min(positions.dead);
}

uint64_t KeyRecords::Write(QueueReport& report) {
  uint64_t written = 0;
  for (const auto& [key, positions] : keys_) {
    const std::string record_key = records::BlockedKeyKey(queue_, key);
    const std::optional<storage::BlockedKey> old = source_.Get<storage::BlockedKey>(record_key);
    storage::BlockedKey record;
    if (source_.IsLost(record_key) || (!old && positions.parked > 0)) {
      record.set_holder(InferHolder(positions, report));
    } else if (old && (absl::c_linear_search(positions.holders, old->holder()) ||
                       absl::c_linear_search(positions.dead, old->holder()))) {
      record.set_holder(old->holder());
      if (absl::c_linear_search(positions.holders, old->holder()))
        record.set_holder_segment(old->holder_segment());
    }
    if (record.holder() == 0 && positions.parked == 0) continue;
    record.set_parked(positions.parked);
    if (positions.parked > 0)
      record.set_first_parked(std::min(positions.first_parked, old ? old->first_parked() : UINT64_MAX));
    target_.Put(record_key, record);
    if (record.holder() == 0) target_.Put(records::WithKind(records::Kind::kRunnableKey, record_key), "");
    ++written;
  }
  return written;
}

}  // namespace waybill::repair
