#include "broker/core/calls/retention.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "broker/core/settings.h"

namespace waybill::core {
namespace {

// Values that have lapsed gather for this long, so that a steady flow costs few commits.
constexpr Millis kSweepSlack = 1000;
constexpr size_t kMaxBytesPerSweep = 4 * kMiB;

uint64_t VersionOf(const storage::Retained& value) {
  return value.version() != 0 ? value.version() : value.until_steady_ms();
}

struct IndexKey {
  explicit IndexKey(std::string_view bytes) {
    records::KeyReader parts(bytes);
    written = static_cast<Millis>(parts.Number());
    version = parts.Number();
    value_key = parts.Rest();
  }

  Millis written;
  uint64_t version;
  std::string_view value_key;
};

}  // namespace

Retention::Retention(const Deps& deps, records::Kind index, const absl::Duration& keep_for,
                     const records::StartupState& saved, SizeLimit* limit)
    : Task(deps.scheduler),
      deps_(deps),
      index_(index),
      keep_for_(keep_for),
      limit_(limit),
      last_version_(deps.random() >> 1),
      oldest_(records::Prefix(index)) {
  if (const auto found = saved.retained_bytes.find(index); found != saved.retained_bytes.end())
    bytes_ = found->second;
}

std::string Retention::EntryKey(records::Kind index, const std::string& key, const storage::Retained& value) {
  return records::RetentionKey(index, value.written_steady_ms(), VersionOf(value), key);
}

void Retention::Keep(const std::string& key, storage::Retained& value, uint64_t attached_bytes) {
  if (value.written_steady_ms() == 0) value.set_written_steady_ms(deps_.now.steady);
  value.set_until_steady_ms(value.written_steady_ms() + absl::ToInt64Milliseconds(keep_for_));
  value.set_version(++last_version_);
  std::string encoded = value.SerializeAsString();
  AddEntry(EntryKey(index_, key, value), records::RetainedBytes(key, encoded.size()) + attached_bytes);
  deps_.effects.Put(key, std::move(encoded));
}

void Retention::Adopt(const std::string& key, storage::Retained& value, Millis age) {
  value.set_written_steady_ms(std::max<Millis>(1, deps_.now.steady - std::max<Millis>(age, 0)));
  Keep(key, value);
}

void Retention::TakeOver(Retention& other, const std::string& entry_key, uint64_t bytes) {
  other.EraseEntry(entry_key, bytes);
  AddEntry(records::WithKind(index_, entry_key), bytes);
}

void Retention::AddEntry(std::string entry_key, uint64_t bytes) {
  oldest_.MarkUnread(entry_key);
  deps_.effects.Put(std::move(entry_key), records::EncodeNumber(bytes));
  bytes_ += bytes;
  Schedule();
  SchedulePrepareCommit();
}

void Retention::EraseEntry(std::string entry_key, uint64_t bytes) {
  deps_.effects.Erase(std::move(entry_key));
  bytes_ -= std::min(bytes_, bytes);
  SchedulePrepareCommit();
}

void Retention::PrepareCommit() {
  deps_.effects.Put(records::RetainedBytesKey(index_), records::EncodeNumber(bytes_));
}

void Retention::Step(Wakeup& wakeup) {
  const Millis written = oldest_.due();
  if (written == kNever) return;
  const Millis sweep_at =
      std::min(written + absl::ToInt64Milliseconds(keep_for_), EvictionTime(written)) + kSweepSlack;
  if (written == 0 || sweep_at <= deps_.now.steady || MustShrink()) return Sweep();
  wakeup.AtSteady(sweep_at);
}

void Retention::Sweep() {
  const Millis lapsed_until = std::max<Millis>(0, deps_.now.steady - absl::ToInt64Milliseconds(keep_for_));
  records::Range range = MustEvict(oldest_.due()) ? oldest_.BeginRead() : oldest_.BeginReadDue(lapsed_until);
  range.max_bytes = kMaxBytesPerSweep;
  deps_.effects.ReadThen(
      lifetime(),
      [range = std::move(range), read_attached = read_attached_](records::Reader& reader) {
        records::Page<IndexEntry> page;
        page.next = reader.Scan(range, [&](std::string_view key, std::string_view size) {
          page.items.push_back({reader.Get<std::string>(std::string(key)),
                                reader.Get<storage::Retained>(std::string(IndexKey(key).value_key))});
          IndexEntry& entry = page.items.back();
          if (read_attached) entry.attached = read_attached(reader, entry.value.key());
          return records::NumberAt(size) + entry.attached.bytes;
        });
        return page;
      },
      [this](records::Page<IndexEntry>& page) {
        const auto kept = std::ranges::find_if(page.items, [&](IndexEntry& entry) { return !Remove(entry); });
        oldest_.EndRead(kept == page.items.end() ? page.next : kept->size.key());
        // Damage may have taken entries that were counted.
        if (oldest_.exhausted() && std::exchange(bytes_, 0) != 0) SchedulePrepareCommit();
        if (limit_ != nullptr) limit_->OnShrunk();
        Schedule();
      });
}

bool Retention::Remove(IndexEntry& entry) {
  const std::string* size = entry.size.Current(deps_.effects.writes);
  if (size == nullptr) return true;
  const IndexKey key(entry.size.key());
  const bool lapsed = HasLapsed(key.written);
  if (!lapsed && !MustEvict(key.written)) return false;
  storage::Retained* value = entry.value.Current(deps_.effects.writes);
  // A younger value may have replaced the one that the entry was for.
  const bool is_current = value != nullptr && VersionOf(*value) == key.version;
  is_half_erased_ = is_current && entry.attached.erase && !entry.attached.erase();
  if (is_half_erased_) return false;
  EraseEntry(entry.size.key(), records::NumberAt(*size));
  if (!is_current) return true;
  deps_.effects.Erase(entry.value.key());
  if (limit_ != nullptr) limit_->OnErased(entry.value.key(), *value);
  value->set_written_steady_ms(key.written);
  if (!lapsed) limit_->OnEvicted(*this, entry.value.key(), *value);
  return true;
}

}  // namespace waybill::core
