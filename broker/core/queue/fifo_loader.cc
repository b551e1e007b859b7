#include "broker/core/queue/fifo_loader.h"

#include <algorithm>
#include <utility>

#include "broker/core/queue/queue.h"

namespace waybill::core {
namespace {

constexpr size_t kMaxFifosPerRead = 512;
constexpr size_t kMaxFifoBytesPerRead = kMiB;

// Reads the ranges in turn, and stops at one when it has enough.
std::vector<records::Page<records::FoundMessage>> ReadFifoPages(records::MessageReader& reader,
                                                                const std::vector<records::Range>& ranges) {
  std::vector<records::Page<records::FoundMessage>> pages;
  for (size_t bytes = 0; pages.size() < ranges.size() && bytes < kMaxFifoBytesPerRead;) {
    for (const records::FoundMessage& found :
         pages.emplace_back(reader.ReadMessages(ranges[pages.size()])).items)
      bytes += found.message.content.weight();
  }
  return pages;
}

}  // namespace

void FifoLoader::Trim() {
  FifoScheduler& scheduler = queue_.fifos_.scheduler();
  const bool must_shrink = queue_.entries_.cache().must_shrink();
  for (auto& [name, group] : scheduler.groups()) {
    const uint64_t budget = scheduler.BudgetOf(group);
    const bool is_full = group.cached_bytes >= budget;
    const bool sleepers_hold_much = group.cached_bytes >= budget / 2 && group.asleep_bytes >= budget / 4;
    if ((is_full && must_shrink) ||
        ((is_full || sleepers_hold_much) && !group.unread.empty() && std::exchange(group.may_trim, false)))
      Trim(group);
  }
}

void FifoLoader::Trim(FifoGroup& group) {
  const FifoScheduler& scheduler = queue_.fifos_.scheduler();
  std::vector<Entry*> newest;
  // An owner that keeps the whole order needs all that is older than a message which stays.
  const Fifo* kept = nullptr;
  for (auto next = queue_.entries_.all().rbegin(); next != queue_.entries_.all().rend(); ++next) {
    Entry& entry = *next->second;
    const Fifo& fifo = queue_.fifos_.Of(entry.position());
    if (fifo.group != &group || &fifo == kept || entry.placement.place != records::Place::kBacklog) continue;
    if (entry.CanBeEvicted()) {
      newest.push_back(&entry);
    } else if (!queue_.one_per_key_) {
      kept = &fifo;
    }
  }

  const auto evict_while = [&](auto has_too_much) {
    const Fifo* done = nullptr;
    for (Entry*& entry : newest) {
      if (entry == nullptr) continue;
      const Fifo& fifo = queue_.fifos_.Of(entry->position());
      if (&fifo != done && has_too_much(fifo, entry->weight)) {
        queue_.Unload(*std::exchange(entry, nullptr));
      } else {
        done = &fifo;
      }
    }
  };
  evict_while([&](const Fifo& fifo, uint64_t weight) {
    return fifo.is_asleep() || fifo.cached_bytes - weight >= scheduler.QuotaOf(fifo);
  });
  evict_while([&](const Fifo& /*fifo*/, uint64_t weight) {
    return group.cached_bytes - weight >= scheduler.BudgetOf(group);
  });
}

bool FifoLoader::Park() {
  std::vector<Fifo*> blocked;
  for (const auto& [name, group] : queue_.fifos_.scheduler().groups()) {
    if (group.held) continue;
    for (const auto& [turn, fifo] : group.blocked) blocked.push_back(fifo);
  }
  for (Fifo* fifo : blocked) {
    // Its quota may have grown.
    queue_.fifos_.scheduler().Update(*fifo);
    if (fifo->in_blocked && !Park(*fifo)) return false;
  }
  return true;
}

bool FifoLoader::Park(const Fifo& fifo) {
  const EntryTable::Entries& all = queue_.entries_.all();
  std::vector<Entry*> oldest;
  for (auto next = all.lower_bound(records::FifoBase(fifo.number));
       next != all.end() && records::FifoOf(next->first) == fifo.number; ++next) {
    if (queue_.CanPark(*next->second)) oldest.push_back(next->second.get());
  }
  for (; !oldest.empty() && fifo.in_blocked; oldest.pop_back()) {
    if (!queue_.TryPark(*oldest.back())) return false;
  }
  return true;
}

void FifoLoader::Read() {
  FifoScheduler& scheduler = queue_.fifos_.scheduler();
  for (auto& [name, group] : scheduler.groups()) {
    if (group.reading || group.unread.empty()) continue;
    // It waits for a fair amount of room, so that one read serves many FIFOs.
    const uint64_t budget = scheduler.BudgetOf(group);
    if (group.cached_bytes < (group.ready.empty() ? budget : budget - (budget / 4))) Read(group);
  }
}

void FifoLoader::Read(FifoGroup& group) {
  FifoScheduler& scheduler = queue_.fifos_.scheduler();
  std::vector<Fifo*> fifos;
  std::vector<records::Range> ranges;
  // What finds no room would be read again.
  for (uint64_t bytes = group.cached_bytes;
       !group.unread.empty() && fifos.size() < kMaxFifosPerRead && bytes < scheduler.BudgetOf(group);) {
    Fifo& fifo = *fifos.emplace_back(group.unread.begin()->second);
    const uint64_t quota = scheduler.QuotaOf(fifo);
    bytes += quota - std::min(quota - 1, fifo.cached_bytes);
    // The page may start with messages that are in memory already.
    ranges.push_back(queue_.storage_.BeginBacklogRead(fifo, std::min<uint64_t>(quota, kMaxFifoBytesPerRead)));
  }
  group.reading = true;
  queue_.deps_.effects.ReadThen(
      queue_.owner_.lifetime(),
      [ranges = std::move(ranges)](records::MessageReader& reader) { return ReadFifoPages(reader, ranges); },
      [this, &group, fifos = std::move(fifos)](std::vector<Page>& pages) {
        for (size_t i = 0; i < fifos.size(); ++i) {
          Fifo& fifo = *fifos[i];
          i < pages.size() ? OnPage(fifo, pages[i])
                           : queue_.storage_.EndBacklogRead(fifo, fifo.backlog.lowest());
        }
        group.reading = false;
        group.read_found_nothing = group.ready.empty();
        group.may_trim = true;
        queue_.MarkTouched();
      });
}

void FifoLoader::OnPage(Fifo& fifo, Page& page) {
  for (records::FoundMessage& found : page.items) {
    const uint64_t segment = records::PositionOf(found.location);
    // Earlier messages that have left memory during the read must come back first.
    if (fifo.backlog.IsMarkedUpTo(segment) || !queue_.fifos_.scheduler().HasRoom(fifo))
      return queue_.storage_.EndBacklogRead(fifo, segment);
    fifo.AdvanceFrontier(found.message.position() + 1);
    if (Entry* entry = queue_.LoadIfAbsent(found)) queue_.Join(*entry);
  }
  queue_.storage_.EndBacklogRead(fifo, page.next ? records::PositionOf(*page.next) : BacklogCursor::kEnd);
}

}  // namespace waybill::core
