#include "broker/core/partitions/record_finder.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "broker/core/partitions/partition_marks.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/records/reader.h"

namespace waybill::core {
namespace {

constexpr std::array kExportedKinds = {records::Kind::kRun,      records::Kind::kDelayed,
                                       records::Kind::kSegment,  records::Kind::kParked,
                                       records::Kind::kRetrying, records::Kind::kDead};

// It may err only towards true.
bool MayHoldPartOf(uint32_t number, int partitions, std::string_view key, std::string_view value) {
  if (const records::Kind kind = records::KindOf(key);
      kind == records::Kind::kRun || kind == records::Kind::kParked)
    return PartitionOfKey(records::UserKeyOf(key), partitions) == number;
  storage::MessageList list;
  if (!records::ParseValue(value, list)) return true;
  return std::ranges::any_of(list.messages(), [&](const storage::StoredMessage& stored) {
    if (stored.repeats() != 0) return false;
    if (!stored.has_message())
      return stored.key().empty() || PartitionOfKey(stored.key(), partitions) == number;
    // Its repeats have other ids, and so other partitions.
    if (stored.message().undoable() && stored.message().key().empty()) return true;
    return PartitionOf(stored.message(), partitions) == number;
  });
}

}  // namespace

bool RecordFinder::Step() {
  constexpr size_t kMaxListedKeys = size_t{1} << 20;
  if (reading_) return false;
  if (kind_ == kExportedKinds.size() || keys_.size() >= kMaxListedKeys) return true;
  Read();
  return false;
}

void RecordFinder::Read() {
  using Page = records::Page<std::string>;
  const records::Kind kind = kExportedKinds.at(kind_);
  const std::string prefix = records::Prefix(kind, context_.name);
  const uint64_t head = context_.application().queue().counters().record().head();
  const std::string first =
      kind == records::Kind::kSegment ? records::SegmentKey(context_.name, head) : prefix;
  const records::Range range{.begin = std::max(first, cursor_), .end = records::PrefixEnd(prefix)};
  reading_ = true;
  context_.deps.effects.ReadThen(
      lifetime_,
      [range, number = number_, count = context_.count()](records::Reader& reader) {
        Page page;
        page.next = reader.Scan(range, [&](std::string_view key, std::string_view value) {
          if (MayHoldPartOf(number, count, key, value)) page.items.emplace_back(key);
          return value.size();
        });
        return page;
      },
      [this](Page& page) {
        keys_.insert(page.items.begin(), page.items.end());
        if (!page.next) ++kind_;
        cursor_ = page.next.value_or("");
        reading_ = false;
        context_.owner.Schedule();
      });
}

void RecordFinder::NoteWrites() {
  const store::Batch& writes = context_.deps.effects.writes;
  for (const records::Kind kind : kExportedKinds) {
    const std::string prefix = records::Prefix(kind, context_.name);
    for (auto write = writes.lower_bound(prefix); write != writes.end() && write->first.starts_with(prefix);
         ++write) {
      const auto& [key, value] = *write;
      value&& MayHoldPartOf(number_, context_.count(), key, *value) ? void(keys_.insert(key))
                                                                    : void(keys_.erase(key));
    }
  }
}

std::vector<std::string> RecordFinder::Take() {
  constexpr size_t kKeysPerRead = 2048;
  std::vector<std::string> taken;
  while (!keys_.empty() && taken.size() < kKeysPerRead)
    taken.push_back(std::move(keys_.extract(keys_.begin()).value()));
  return taken;
}

}  // namespace waybill::core
