#include "broker/tools/repair/fifo_records.h"

#include <algorithm>
#include <optional>

#include "broker/storage/records/fifo_position.h"

namespace waybill::repair {

void FifoRecords::Add(uint64_t position, const Label& label, bool is_dead) {
  const uint32_t number = records::FifoOf(position);
  if (number == 0) return;
  const auto [entry, is_new] = fifos_.try_emplace(number);
  storage::Fifo& fifo = entry->second;
  if (is_new) {
    if (const auto old = source_.Get<storage::Fifo>(records::FifoKey(queue_, number))) {
      fifo = *old;
      fifo.clear_messages();
      fifo.clear_dead();
    } else {
      fifo.set_priority(label.priority);
      fifo.set_tenant(label.tenant);
      fifo.set_weight(label.weight);
      fifo.set_head(records::FifoBase(number));
    }
  }
  is_dead ? fifo.set_dead(fifo.dead() + 1) : fifo.set_messages(fifo.messages() + 1);
}

void FifoRecords::AddBacklog(uint64_t segment) {
  if (const auto found = fifos_.find(records::FifoOf(segment)); found != fifos_.end())
    found->second.set_head(std::min(found->second.head(), segment));
}

void FifoRecords::Write() {
  for (const auto& [number, fifo] : fifos_) target_.Put(records::FifoKey(queue_, number), fifo);
}

}  // namespace waybill::repair
