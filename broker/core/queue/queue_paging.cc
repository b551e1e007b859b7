// A queue's timers, and how it reads its messages back from disk.

#include "broker/core/queue/queue.h"

namespace waybill::core {
namespace {

// One queue's share of the cache.
constexpr uint64_t kMaxCachedBytes = 12 * kMiB;
// With this many keys under way, no further ones are started. It bounds memory when all of them fail.
constexpr size_t kMaxKeys = 100'000;
constexpr int kMaxParkedReads = 64;
constexpr size_t kParkedPageMessages = 32;
constexpr size_t kSmallPageBytes = size_t{64} << 10;

using Page = records::Page<records::Record>;

}  // namespace

bool Queue::HasRoom() const {
  return demand_ != Demand::kNone && keys_.size() < kMaxKeys && cached_bytes_ < kMaxCachedBytes &&
         commons_.cached_bytes < commons_.settings.cache_bytes;
}

// A receiver with nothing to do gets a little even when the cache is full, so that every queue drains.
bool Queue::WantsMore() const { return HasRoom() || (demand_ == Demand::kStarving && ready_.empty()); }

bool Queue::is_filling() {
  const auto busy = [](const Cursor& cursor) { return !cursor.can_read() && !cursor.exhausted(); };
  return HasRoom() &&
         (!shelf_.backlog().exhausted() || busy(shelf_.delayed()) || busy(shelf_.retrying()) ||
          shelf_.delayed().due() <= commons_.now.wall || shelf_.retrying().due() <= commons_.now.steady);
}

void Queue::Step(Demand demand, Wake& wake) {
  demand_ = record_.paused() ? Demand::kNone : demand;
  FireMemoryTimers(wake);
  if (shelf_.expiring().due() <= commons_.now.wall) ReadExpiring();
  if (shelf_.delayed().due() <= commons_.now.wall) ReadDelayed();
  wake.AtWall(shelf_.expiring().due());
  wake.AtWall(shelf_.delayed().due());
  if (!WantsMore()) return;

  if (shelf_.retrying().due() <= commons_.now.steady) ReadRetrying();
  wake.AtSteady(shelf_.retrying().due());
  // Until the runs have been read again, a key's oldest message may be in one of them.
  while (shelf_.recovered() && keys_.has_starved() && parked_reads_ < kMaxParkedReads)
    ReadParked(keys_.TakeStarved());
  if (shelf_.backlog().can_read() && (keys_.size() < kMaxKeys || !shelf_.recovered())) ReadBacklog();
}

void Queue::FireMemoryTimers(Wake& wake) {
  while (!expiries_.empty() && expiries_.begin()->first <= commons_.now.wall) {
    Entry& entry = At(expiries_.begin()->second);
    expiries_.erase(expiries_.begin());
    if (entry.state != Entry::State::kTaken) Expire(entry);
  }
  while (!rests_.empty() && rests_.begin()->first <= commons_.now.steady)
    MakeReady(At(rests_.begin()->second));
  while (!transient_delays_.empty() && transient_delays_.begin()->first <= commons_.now.wall) {
    storage::Stored stored = Forget(At(transient_delays_.begin()->second));
    stored.set_position(NextPosition());
    CountAge(stored, /*on_disk=*/false, +1);
    Join(Remember(std::move(stored), nullptr));
  }
  if (!expiries_.empty()) wake.AtWall(expiries_.begin()->first);
  if (!rests_.empty()) wake.AtSteady(rests_.begin()->first);
  if (!transient_delays_.empty()) wake.AtWall(transient_delays_.begin()->first);
}

template <typename Then>
void Queue::ReadPage(records::Range range, Then then) {
  commons_.effects.ReadThen(
      owner_.lifetime(),
      [range = std::move(range)](const store::Reader& reader) { return ReadRecords(reader, range); },
      [this, then = std::move(then)](Page& page) {
        ++pages_read_;
        then(page);
        owner_.Stir();
      });
}

void Queue::ReadBacklog() {
  records::Range range = shelf_.backlog().Begin();
  if (!HasRoom()) range.max_bytes = kSmallPageBytes;
  ReadPage(std::move(range), [this](Page& page) {
    for (records::Record& record : page.items) {
      if (shelf_.IsLoadedRun(record.location)) continue;
      if (commons_.effects.Changed(record.location)) return shelf_.backlog().End(record.location);
      const std::shared_ptr<Home> home = shelf_.Adopt(record);
      for (storage::Stored& stored : record.messages) {
        if (!entries_.contains(stored.position())) {
          Join(Remember(std::move(stored), home));
          continue;
        }
        commons_.Alarm("the store has lost a write: it holds a message of \"" + name_ + "\" twice");
        shelf_.Leave(home, stored.position());
      }
    }
    shelf_.backlog().End(page.next);
  });
}

void Queue::ReadRetrying() {
  records::Range range = shelf_.retrying().BeginDue(commons_.now.steady);
  if (!HasRoom()) range.max_bytes = kSmallPageBytes;
  ReadPage(std::move(range), [this](Page& page) {
    for (records::Record& record : page.items) {
      if (commons_.effects.Changed(record.location) || entries_.contains(record.messages[0].position()))
        continue;
      std::shared_ptr<Home> home = shelf_.Adopt(record);
      Join(Remember(std::move(record.messages[0]), std::move(home)));
    }
    shelf_.retrying().End(page.next);
  });
}

void Queue::ReadParked(const std::string& key) {
  KeyLines::Line* line = keys_.Find(key);
  if (line == nullptr || line->holder != 0 || !line->unread || !line->unread->can_read()) return;
  records::Range range = line->unread->Begin();
  range.max_keys = HasRoom() ? kParkedPageMessages : 1;
  range.max_bytes = kSmallPageBytes;
  ++parked_reads_;
  ReadPage(std::move(range), [this, key](Page& page) {
    --parked_reads_;
    KeyLines::Line& read_line = *keys_.Find(key);
    for (records::Record& record : page.items) {
      if (commons_.effects.Changed(record.location) || entries_.contains(record.messages[0].position()))
        continue;
      std::shared_ptr<Home> home = shelf_.Adopt(record);
      Entry& entry = Remember(std::move(record.messages[0]), std::move(home));
      read_line.waiting.insert(entry.position());
      MakeWait(entry);
    }
    read_line.unread->End(page.next);
    PassTurn(key);
  });
}

// A delayed message joins the backlog, and so its key, when it is due.
void Queue::ReadDelayed() {
  ReadPage(shelf_.delayed().BeginDue(commons_.now.wall), [this](Page& page) {
    for (records::Record& record : page.items) {
      if (commons_.effects.Changed(record.location)) continue;
      records::EraseRun(record.location, record.index_keys, commons_.effects.writes);
      record_.set_delayed(record_.delayed() - 1);
      record.messages[0].set_position(NextPosition());
      CountAge(record.messages[0], /*on_disk=*/true, +1);
      Append(std::move(record.messages[0]));
      Changed();
    }
    shelf_.delayed().End(page.next);
  });
}

// Messages in memory have timers of their own.
void Queue::ReadExpiring() {
  const Millis now = commons_.now.wall;
  commons_.effects.ReadThen(
      owner_.lifetime(),
      [range = shelf_.expiring().BeginDue(now)](const store::Reader& reader) {
        return records::ReadExpiring(reader, range);
      },
      [this, now](Page& page) {
        const auto expired = [&](const storage::Stored& stored) {
          const Millis expiry = stored.message().expires_at_ms();
          return expiry != 0 && expiry <= now && !entries_.contains(stored.position());
        };
        for (records::Record& record : page.items) {
          if (commons_.effects.Changed(record.location) || shelf_.IsLoadedRun(record.location)) continue;
          for (storage::Stored& stored : Extract(record, expired))
            Inter(stored, admin::MessageReport::EXPIRED);
        }
        shelf_.expiring().End(page.next);
        owner_.Stir();
      });
}

}  // namespace waybill::core
