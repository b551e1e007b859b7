#include "broker/core/queue/queue_loader.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "broker/core/common/disk_budget.h"
#include "broker/core/common/memory_budget.h"
#include "broker/core/now.h"
#include "broker/core/queue/entry.h"
#include "broker/core/queue/entry_table.h"
#include "broker/core/queue/key_order.h"
#include "broker/core/queue/queue.h"
#include "broker/core/queue/queue_storage.h"
#include "broker/core/settings.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/records/run_keys.h"
#include "waybill/storage.pb.h"

namespace waybill::core {

namespace {

constexpr size_t kMaxPageBytes = kMiB;
// Twice what one instance can hold.
constexpr size_t kMaxSuspectBytes = 64 * kMiB;
constexpr size_t kMaxKeysPerParkedRead = 256;
constexpr size_t kMaxParkedPerKey = 32;
constexpr size_t kPagesOfUnplacedPerRead = 16;
// About what the records of one page of dead letters take.
constexpr size_t kDeadLetterPageBytes = size_t{64} << 10;

// Reads the next parked messages of each key in turn, and stops at a key when it has `max_bytes`.
std::vector<records::Page<records::FoundMessage>> ReadParkedPages(records::MessageReader& reader,
                                                                  const std::vector<records::Range>& ranges,
                                                                  size_t max_bytes) {
  std::vector<records::Page<records::FoundMessage>> pages;
  for (size_t bytes = 0; pages.size() < ranges.size() && bytes < max_bytes;) {
    for (const records::FoundMessage& found :
         pages.emplace_back(reader.ReadMessages(ranges[pages.size()])).items)
      bytes += found.message.content.weight();
  }
  return pages;
}

}  // namespace

QueueLoader::QueueLoader(Queue& queue)
    : queue_(queue), unchecked_holders_(records::Prefix(records::Kind::kBlockedKey, queue.name())) {
  unchecked_holders_.SkipTo(std::nullopt);
}

void QueueLoader::OnDamage() {
  if (queue_.keys_.empty()) return;
  unchecked_holders_.MarkUnread(records::Prefix(records::Kind::kBlockedKey, queue_.name()));
  queue_.owner_.Schedule();
}

uint64_t QueueLoader::OwnBytes() const {
  const FifoTable& fifos = queue_.fifos_;
  return queue_.entries_.cache().bytes() - (fifos.in_use() ? fifos.scheduler().cached_bytes() : 0);
}

bool QueueLoader::has_room() const {
  const MemoryBudget::Share& cache = queue_.entries_.cache();
  return demand_ != Demand::kNone && queue_.entries_.suspect_bytes() < kMaxSuspectBytes &&
         (queue_.fifos_.in_use() ? OwnBytes() <= cache.limit() / 2 : cache.has_room());
}

bool QueueLoader::HasRoomIn(const Fifo& fifo) const {
  if (!queue_.fifos_.in_use()) return has_room();
  return demand_ != Demand::kNone && queue_.entries_.suspect_bytes() < kMaxSuspectBytes &&
         queue_.fifos_.scheduler().HasRoom(fifo);
}

bool QueueLoader::is_filling() const {
  QueueStorage& storage = queue_.storage_;
  const Now now = queue_.deps_.now;
  // One FIFO's batch must not make the others wait.
  if (queue_.fifos_.in_use() || queue_.placement_.is_reading_keys()) return false;
  return has_room() && (!queue_.fifos_.default_fifo().backlog.exhausted() || storage.delayed().is_reading() ||
                        storage.retrying().is_reading() || storage.delayed().due() <= now.wall ||
                        storage.retrying().due() <= now.steady || queue_.keys_.is_looking_up());
}

void QueueLoader::Step(Demand demand, Wakeup& wakeup) {
  demand_ = queue_.is_paused() ? Demand::kNone : demand;
  FireTimers(wakeup);
  queue_.placement_.Step();
  if (queue_.fifos_.in_use()) queue_.fifo_loader_.Trim();
  if (queue_.entries_.cache().must_shrink()) Shrink();
  while (const std::optional<std::string> key = queue_.keys_.TakeKeyPastBacklog()) queue_.PassTurn(*key);
  ReadDueRecords(wakeup);
  queue_.debouncer_.Step();
  ParkToLookAhead(wakeup);
  if (demand_ != Demand::kNone) ReadAhead(wakeup);
  LookUpKeys();
  if (unchecked_holders_.can_read()) CheckHolders();
  CheckForLostMessages();
}

void QueueLoader::FireTimers(Wakeup& wakeup) {
  const EntryTable& entries = queue_.entries_;
  const Now now = queue_.deps_.now;
  while (Entry* entry = entries.Expired(now)) queue_.Expire(*entry);
  while (Entry* entry = entries.DeferralOver(now)) queue_.EndDeferral(*entry);
  while (Entry* entry = entries.DelayOver(now)) queue_.EndDelay(*entry);
  entries.AddTimers(wakeup);
}

// Delays end and messages expire whether or not anybody receives.
void QueueLoader::ReadDueRecords(Wakeup& wakeup) {
  QueueStorage& storage = queue_.storage_;
  DiskBudget& disk = queue_.deps_.disk;
  const Now now = queue_.deps_.now;
  if (storage.expiring().due() <= now.wall && disk.AllowsGrowth(kDeadLetterPageBytes)) ReadExpiring();
  if (storage.delayed().due() <= now.wall && disk.AllowsRewrite(0) && !queue_.placement_.is_reading_keys())
    ReadDelayed();
  for (const Millis due : {storage.expiring().due(), storage.delayed().due()})
    due > now.wall ? wakeup.AtWall(due) : wakeup.AtSteady(now.steady + DiskBudget::kRetryInterval);
}

// Reads due messages while there is memory for them. If the memory is full of messages that wait for their
// keys, it still reads the earlier messages that they wait for.
void QueueLoader::ReadAhead(Wakeup& wakeup) {
  const EntryTable& entries = queue_.entries_;
  QueueStorage& storage = queue_.storage_;
  FifoTable& fifos = queue_.fifos_;
  if (fifos.in_use() && entries.suspect_bytes() < kMaxSuspectBytes) queue_.fifo_loader_.Read();
  const bool is_stuck =
      demand_ == Demand::kStarving &&
      (fifos.in_use() ? fifos.scheduler().Next() == nullptr : entries.NextReady(0) == nullptr) &&
      entries.cached_bytes(Entry::Phase::kDeferred) + entries.cached_bytes(Entry::Phase::kReady) <
          entries.cache().limit();
  if (!has_room() && !is_stuck) return;
  if (storage.retrying().due() <= queue_.deps_.now.steady) ReadRetrying();
  wakeup.AtSteady(storage.retrying().due());
  ReadParked();
  if (queue_.keys_.wants_runnable_keys()) ReadRunnableKeys();
  if (!fifos.in_use() && fifos.default_fifo().backlog.can_read() &&
      (has_room() || queue_.keys_.waits_for_backlog()))
    ReadBacklog();
}

// Evicts messages, newest first, until the queue is within its share.
void QueueLoader::Shrink() {
  const EntryTable& entries = queue_.entries_;
  std::vector<Entry*> newest;
  uint64_t left = OwnBytes();
  if (left <= entries.cache().limit()) return;
  for (auto next = entries.all().rbegin(); next != entries.all().rend(); ++next) {
    Entry& entry = *next->second;
    if (!entry.is_stored() || (queue_.fifos_.in_use() && entry.placement.place == records::Place::kBacklog))
      continue;
    if (entry.CanBeEvicted()) {
      if (left - entry.weight < entries.cache().limit()) break;
      left -= entry.weight;
      newest.push_back(&entry);
    } else if (!queue_.one_per_key_) {
      break;
    }
  }
  for (Entry* entry : newest) queue_.Unload(*entry);
}

// Parks messages that wait for their keys, to free memory for reading on. Otherwise a key with a long backlog
// would keep other keys from an idle receiver.
void QueueLoader::ParkToLookAhead(Wakeup& wakeup) {
  const EntryTable& entries = queue_.entries_;
  const auto behind_keys = [&] { return entries.cached_bytes(Entry::Phase::kBehindKey); };
  const uint64_t share = entries.cache().limit();
  waits_for_disk_ = false;
  if (queue_.fifos_.in_use()) {
    waits_for_disk_ =
        demand_ == Demand::kStarving && !queue_.keys_.is_looking_up() && !queue_.fifo_loader_.Park();
    if (waits_for_disk_) wakeup.AtSteady(queue_.deps_.now.steady + DiskBudget::kRetryInterval);
    return;
  }
  if (demand_ != Demand::kStarving || has_room() || behind_keys() <= share / 2 ||
      queue_.fifos_.default_fifo().backlog.exhausted() || queue_.keys_.is_looking_up()) {
    return;
  }
  std::vector<Entry*> newest;
  for (auto next = entries.all().rbegin(); next != entries.all().rend(); ++next) {
    Entry& entry = *next->second;
    if (entry.phase == Entry::Phase::kBehindKey && queue_.CanPark(entry)) newest.push_back(&entry);
  }
  for (Entry* entry : newest) {
    if (behind_keys() <= share / 3) break;
    if (entry->phase == Entry::Phase::kBehindKey && !queue_.TryPark(*entry)) waits_for_disk_ = true;
  }
  waits_for_disk_ &= !has_room();
  if (waits_for_disk_) wakeup.AtSteady(queue_.deps_.now.steady + DiskBudget::kRetryInterval);
}

// Reads skip damaged records. So only the count shows how many messages those held.
void QueueLoader::CheckForLostMessages() {
  QueueStorage& storage = queue_.storage_;
  const uint64_t counted = queue_.counters_.record().messages();
  if (counted == 0 || queue_.id().leaves_node() || queue_.entries_.has_stored() ||
      !storage.retrying().exhausted() || !storage.delayed().exhausted() || !queue_.keys_.empty() ||
      !queue_.debouncer_.is_idle() || !queue_.fifos_.AllBacklogsExhausted()) {
    return;
  }
  queue_.deps_.alarms.Raise(
      absl::StrCat("the store has lost ", counted, " messages of \"", queue_.name(), "\""));
  queue_.counters_.ForgetStoredMessages();
  queue_.fifos_.ForgetStoredMessages();
  queue_.MarkChanged();
}

template <typename ReadFunction, typename Then>
void QueueLoader::StartRead(ReadFunction read, Then then) {
  queue_.deps_.effects.ReadThen(queue_.owner_.lifetime(), std::move(read),
                                [this, then = std::move(then)](auto& value) {
                                  then(value);
                                  queue_.MarkTouched();
                                });
}

void QueueLoader::ReadPage(records::Range range, std::function<void(Page&)> then) {
  StartRead([range = std::move(range)](records::MessageReader& reader) { return reader.ReadMessages(range); },
            [this, then = std::move(then)](Page& page) {
              ++pages_read_;
              then(page);
            });
}

size_t QueueLoader::PageBytes() const {
  const MemoryBudget::Share& cache = queue_.entries_.cache();
  return cache.has_room() ? std::min<size_t>(cache.limit() - cache.bytes(), kMaxPageBytes) : 1;
}

void QueueLoader::ReadBacklog() {
  ReadPage(queue_.storage_.BeginBacklogRead(queue_.fifos_.default_fifo(), PageBytes()),
           [this](Page& page) { OnBacklog(page); });
}

void QueueLoader::OnBacklog(Page& page) {
  QueueStorage& storage = queue_.storage_;
  Fifo& fifo = queue_.fifos_.default_fifo();
  for (records::FoundMessage& found : page.items) {
    // Earlier messages have left memory during the read, and must come back first.
    if (const uint64_t segment = records::PositionOf(found.location); fifo.backlog.IsMarkedUpTo(segment))
      return storage.EndBacklogRead(fifo, segment);
    fifo.AdvanceFrontier(found.message.position() + 1);
    if (Entry* entry = queue_.LoadIfAbsent(found)) queue_.Join(*entry);
  }
  storage.EndBacklogRead(fifo, page.next ? records::PositionOf(*page.next) : BacklogCursor::kEnd);
}

void QueueLoader::ReadRetrying() {
  records::Range range = queue_.storage_.retrying().BeginReadDue(queue_.deps_.now.steady);
  range.max_bytes = PageBytes();
  ReadPage(std::move(range), [this](Page& page) {
    for (records::FoundMessage& found : page.items) {
      if (Entry* entry = queue_.LoadIfAbsent(found)) queue_.Join(*entry);
    }
    queue_.storage_.retrying().EndRead(page.next);
  });
}

// One read serves many keys, since their messages often share segments.
void QueueLoader::ReadParked() {
  if (reading_parked_) return;
  std::vector<KeyOrder::ParkedRead> reads = queue_.keys_.BeginParkedReads(kMaxKeysPerParkedRead);
  if (reads.empty()) return;
  reading_parked_ = true;
  const EntryTable& entries = queue_.entries_;
  const bool reads_ahead = entries.cached_bytes(Entry::Phase::kBehindKey) < entries.cache().limit() / 2;
  std::vector<records::Range> ranges;
  ranges.reserve(reads.size());
  for (const auto& [key, from] : reads) {
    ranges.push_back({.begin = records::ParkedKey(queue_.name(), key, from),
                      .end = records::PrefixEnd(records::ParkedPrefix(queue_.name(), key)),
                      .max_keys = reads_ahead ? kMaxParkedPerKey : 1,
                      .max_bytes = std::max<size_t>(PageBytes() / reads.size(), 1)});
  }
  StartRead([ranges = std::move(ranges), bytes = PageBytes()](
                records::MessageReader& reader) { return ReadParkedPages(reader, ranges, bytes); },
            [this, reads = std::move(reads)](std::vector<Page>& pages) {
              ++pages_read_;
              reading_parked_ = false;
              for (size_t i = 0; i < reads.size(); ++i) {
                std::optional<uint64_t> next = reads[i].from;
                if (i < pages.size()) {
                  for (records::FoundMessage& found : pages[i].items) {
                    if (Entry* entry = queue_.LoadIfAbsent(found)) queue_.Join(*entry);
                  }
                  next = pages[i].next ? std::optional(records::PositionOf(*pages[i].next)) : std::nullopt;
                }
                queue_.keys_.EndParkedRead(reads[i].key, next);
                queue_.PassTurn(reads[i].key);
              }
            });
}

void QueueLoader::ReadRunnableKeys() {
  using Keys = records::Page<records::StoreValue<std::string>>;
  StartRead([range = queue_.keys_.runnable().BeginRead()](
                records::Reader& reader) { return reader.GetPage<std::string>(range); },
            [this](Keys& page) {
              for (const records::StoreValue<std::string>& record : page.items) {
                const std::string key = records::UserKeyOf(record.key());
                queue_.keys_.Want(key);
                queue_.PassTurn(key);
              }
              queue_.keys_.runnable().EndRead(page.next);
            });
}

void QueueLoader::LookUpKeys() {
  using Records = std::vector<records::StoreValue<storage::BlockedKey>>;
  const auto keys = std::make_shared<const std::vector<std::string>>(queue_.keys_.BeginLookups());
  if (keys->empty()) return;
  StartRead(
      [keys, queue = queue_.name()](records::Reader& reader) {
        Records found;
        for (const std::string& key : *keys)
          found.push_back(reader.Get<storage::BlockedKey>(records::BlockedKeyKey(queue, key)));
        return found;
      },
      [this, keys](Records& found) {
        queue_.keys_.EndLookups();
        for (size_t i = 0; i < found.size(); ++i) {
          queue_.keys_.Restore((*keys)[i], found[i]);
          queue_.OnKeyKnown((*keys)[i]);
        }
      });
}

void QueueLoader::CheckHolders() {
  using Lost = records::Page<std::pair<records::StoreValue<storage::BlockedKey>, uint64_t>>;
  StartRead(
      [range = unchecked_holders_.BeginRead(), queue = queue_.name()](records::MessageReader& reader) {
        auto page = reader.GetPage<storage::BlockedKey>(range);
        Lost lost{.items = {}, .next = page.next};
        for (auto& record : page.items) {
          const storage::BlockedKey* blocked = reader.Peek(record);
          const uint64_t holder = blocked == nullptr ? 0 : blocked->holder();
          if (holder != 0 && reader.IsHolderLost(queue, *blocked))
            lost.items.emplace_back(std::move(record), holder);
        }
        return lost;
      },
      [this](Lost& lost) {
        for (auto& [record, holder] : lost.items) {
          if (queue_.entries_.Find(holder) != nullptr) continue;
          const std::string key = records::UserKeyOf(record.key());
          queue_.keys_.Restore(key, record);
          queue_.keys_.Leave(key, holder);
          queue_.PassTurn(key);
        }
        unchecked_holders_.EndRead(lost.next);
      });
}

void QueueLoader::ReadDelayed() {
  records::Range range = queue_.storage_.delayed().BeginReadDue(queue_.deps_.now.wall);
  // New messages stay unplaced for as long as others are, so these reads must outrun the senders.
  if (queue_.counters_.record().unplaced() > 0) {
    range.max_keys *= kPagesOfUnplacedPerRead;
    range.max_bytes *= kPagesOfUnplacedPerRead;
  }
  // Looking for the next due time must not walk over all the suspended messages that have been erased.
  range.end = records::DelayedKey(queue_.name(), records::kSuspendedTime, 0);
  ReadPage(std::move(range), [this](Page& page) {
    if (!page.next && queue_.counters_.record().run_messages() > 0)
      page.next = records::DelayedKey(queue_.name(), records::kSuspendedTime, 0);
    for (records::FoundMessage& found : page.items) {
      // The read began before the keys were asked for, and has found what must wait for them.
      if (queue_.placement_.is_reading_keys()) return queue_.storage_.delayed().EndRead(found.location);
      if (found.message.envelope().debounce_max_ms() != 0 && !records::IsUnplaced(found.location)) {
        queue_.debouncer_.Check(found.message.key(), found.location);
      } else if (Entry* entry = queue_.LoadIfAbsent(found)) {
        queue_.EndDelay(*entry);
      }
    }
    queue_.storage_.delayed().EndRead(page.next);
  });
}

void QueueLoader::ReadExpiring() {
  StartRead([range = queue_.storage_.expiring().BeginReadDue(queue_.deps_.now.wall)](
                records::MessageReader& reader) { return reader.ReadExpiring(range); },
            [this](records::Page<records::ExpiryTimer>& page) {
              for (records::ExpiryTimer& timer : page.items) {
                if (Expire(timer)) queue_.deps_.effects.Erase(timer.key);
              }
              queue_.storage_.expiring().EndRead(page.next);
            });
}

// A message in memory has its own timer. Its stored timer stays too, in case of a restart.
bool QueueLoader::Expire(records::ExpiryTimer& timer) {
  bool done = true;
  for (records::FoundMessage& found : timer.messages) {
    if (found.place == records::Place::kShipment || !records::HoldsWaitingMessages(found.kind()) ||
        found.message.envelope().expires_at_ms() == 0) {
      continue;
    }
    const uint64_t position = found.message.position();
    if (!queue_.IsCurrent(found)) {
      queue_.storage_.expiring().MarkUnread(timer.key);
      done = false;
    } else if (Entry* entry = queue_.LoadIfAbsent(found)) {
      queue_.Expire(*entry);
    }
    done &= queue_.entries_.Find(position) == nullptr;
  }
  return done;
}

}  // namespace waybill::core
