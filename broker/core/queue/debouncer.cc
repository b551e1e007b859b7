#include "broker/core/queue/debouncer.h"

#include <algorithm>
#include <array>
#include <utility>

#include "broker/core/queue/queue.h"

namespace waybill::core {
namespace {

constexpr size_t kMaxDebouncedKeysPerRead = 1024;
constexpr size_t kMaxDebouncedBytesPerRead = 8 * kMiB;
constexpr size_t kMaxRememberedKeys = 4096;

struct DebounceLookup {
  std::string key;
  // Of the index.
  records::Range range;
  std::set<std::string> locations;
  std::map<uint64_t, records::FoundMessage> found{};
  bool done = false;
};

// Returns the weight of what it has found.
size_t ReadDebounced(records::MessageReader& reader, DebounceLookup& lookup) {
  reader.Scan(lookup.range, [&](std::string_view key, std::string_view location) {
    const bool is_valid =
        records::IsLocation(location) && records::KindOf(location) == records::Kind::kDelayed;
    is_valid ? void(lookup.locations.emplace(location)) : reader.ReportDamage(key);
    return 0;
  });
  size_t weight = 0;
  for (const std::string& location : lookup.locations) {
    for (records::FoundMessage& found : reader.ReadMessages(records::Range::Under(location)).items) {
      weight += found.message.content.weight();
      const uint64_t position = found.message.position();
      lookup.found.emplace(position, std::move(found));
    }
  }
  lookup.done = true;
  return weight;
}

Millis DeadlineOf(const wire::Message& envelope) {
  return envelope.accepted_at_ms() + envelope.debounce_max_ms();
}

}  // namespace

void Debouncer::Step() {
  if (reading_ || unchecked_.empty()) return;
  std::vector<DebounceLookup> lookups;
  while (!unchecked_.empty() && lookups.size() < kMaxDebouncedKeysPerRead) {
    auto next = unchecked_.extract(unchecked_.begin());
    records::Range range = records::Range::Under(records::DebouncedPrefix(queue_.name(), next.key()));
    if (const auto first = first_positions_.find(next.key()); first != first_positions_.end())
      records::AppendNumber(range.begin, first->second);
    lookups.push_back({std::move(next.key()), std::move(range), std::move(next.mapped())});
  }
  reading_ = true;
  queue_.deps_.effects.ReadThen(
      queue_.owner_.lifetime(),
      [lookups = std::move(lookups)](records::MessageReader& reader) mutable {
        size_t bytes = 0;
        for (DebounceLookup& lookup : lookups) {
          if (bytes < kMaxDebouncedBytesPerRead) bytes += ReadDebounced(reader, lookup);
        }
        return std::move(lookups);
      },
      [this](std::vector<DebounceLookup>& read) {
        reading_ = false;
        const auto is_current = [this](auto& entry) { return queue_.IsCurrent(entry.second); };
        for (DebounceLookup& lookup : read) {
          lookup.done&& std::ranges::all_of(lookup.found, is_current)
              ? Compare(lookup.key, lookup.found)
              : unchecked_[lookup.key].merge(lookup.locations);
        }
        queue_.MarkTouched();
      });
}

void Debouncer::Compare(const std::string& key, Messages& messages) {
  struct Latest {
    records::FoundMessage* found = nullptr;
    Millis deadline = 0;
  };
  // By sender, method, topic and tenant.
  std::map<std::array<std::string, 4>, Latest> latest;
  uint64_t first_kept = UINT64_MAX;
  const auto keep = [&](const Latest& last) {
    first_kept = std::min(first_kept, last.found->message.position());
    Keep(*last.found, last.deadline);
  };

  for (auto& [position, found] : messages) {
    const wire::Message& envelope = found.message.envelope();
    const std::string& tenant = envelope.has_partition() ? envelope.partition().tenant() : envelope.tenant();
    Latest& last = latest[{envelope.source(), envelope.method(), envelope.topic(), tenant}];
    Millis deadline = DeadlineOf(envelope);
    if (last.found != nullptr && !found.message.lost &&
        std::min(last.found->message.envelope().due_at_ms(), last.deadline) > envelope.accepted_at_ms()) {
      deadline = std::min(deadline, last.deadline);
      Replace(*last.found, envelope.id());
    } else if (last.found != nullptr) {
      keep(last);
    }
    last = {&found, deadline};
  }
  for (const auto& [name, last] : latest) keep(last);

  if (messages.size() < 2 && !first_positions_.contains(key)) return;
  if (first_positions_.size() >= kMaxRememberedKeys) first_positions_.clear();
  first_positions_[key] = first_kept;
}

void Debouncer::Replace(records::FoundMessage& found, const wire::Id& successor) {
  Entry* entry = queue_.LoadIfAbsent(found);
  if (entry == nullptr) return;
  *entry->state.mutable_replaced_by() = successor;
  queue_.End(*entry, admin::MessageReport::CANCELLED);
}

void Debouncer::Keep(records::FoundMessage& found, Millis deadline) {
  const Millis due = std::min(found.message.envelope().due_at_ms(), deadline);
  const bool starts = due <= queue_.deps_.now.wall && queue_.deps_.disk.AllowsRewrite(0);
  if (!starts && deadline == DeadlineOf(found.message.envelope()))
    return queue_.storage_.delayed().MarkUnread(found.location);
  Entry* entry = queue_.LoadIfAbsent(found);
  if (entry == nullptr) return;
  if (entry->lost) return queue_.DropLost(*entry);
  entry->content = entry->content.With([&](wire::Message& envelope) {
    envelope.set_due_at_ms(due);
    envelope.set_debounce_max_ms(deadline - envelope.accepted_at_ms());
  });
  if (starts) return queue_.EndDelay(*entry);
  const std::unique_ptr<Entry> detached = queue_.Detach(*entry);
  queue_.MoveTo(records::DelayedKey(queue_.name(), due, detached->position()), *detached);
}

}  // namespace waybill::core
