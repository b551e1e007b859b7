#include "broker/core/partitions/state_sweeper.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/partitions/partition_marks.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/records/reader.h"

namespace waybill::core {
namespace {

uint32_t PartitionOfLeftover(std::string_view key, int partitions) {
  records::KeyReader parts(key);
  parts.Name();
  return records::KindOf(key) == records::Kind::kStaged ? static_cast<uint32_t>(parts.Number())
                                                        : PartitionOfKey(parts.Rest(), partitions);
}

}  // namespace

void StateSweeper::Step(Wakeup& wakeup) {
  constexpr Millis kCheckInterval = 5000;
  if (context_.record.has_foreign_state()) {
    if (const Millis now = context_.deps.now.steady; now >= next_check_) {
      next_check_ = now + kCheckInterval;
      CheckForeignState();
    }
    wakeup.AtSteady(next_check_);
  }
  if (reading_) return;
  for (uint32_t number = 0; cursor_.empty() && std::cmp_less(number, context_.count()); ++number) {
    if (context_.partition(number).has_leftovers()) sweeping_.insert(number);
  }
  if (!sweeping_.empty()) Sweep();
}

// No such partition is accepted again before the pass has ended.
void StateSweeper::Sweep() {
  using Page = records::Page<std::string>;
  constexpr size_t kKeysPerRead = 4096;
  // The staged items come first in the store. Only an owner's restore leaves any.
  const std::string states = records::StateKey(context_.name, "");
  const std::string prefix =
      cursor_ < states ? records::Prefix(records::Kind::kStaged, context_.name) : states;
  const records::Range range{
      .begin = std::max(prefix, cursor_), .end = records::PrefixEnd(prefix), .max_keys = kKeysPerRead};
  reading_ = true;
  context_.deps.effects.ReadThen(
      context_.owner.lifetime(),
      [range, wanted = sweeping_, count = context_.count()](records::Reader& reader) {
        Page page;
        page.next = reader.Scan(range, [&](std::string_view key, std::string_view value) {
          if (wanted.contains(PartitionOfLeftover(key, count))) page.items.emplace_back(key);
          return value.size() / 8;
        });
        return page;
      },
      [this, after = prefix == states ? std::string() : states](Page& page) {
        // A node that was restored from a backup can learn meanwhile that it owns the partition.
        for (std::string& key : page.items) {
          if (context_.partition(PartitionOfLeftover(key, context_.count())).has_leftovers())
            context_.deps.effects.Erase(std::move(key));
        }
        reading_ = false;
        cursor_ = page.next.value_or(after);
        context_.owner.Schedule();
        if (!cursor_.empty()) return;
        for (const uint32_t number : std::exchange(sweeping_, {}))
          context_.partition(number).clear_has_leftovers();
        context_.MarkUnsaved();
      });
}

void StateSweeper::CheckForeignState() {
  context_.deps.effects.ReadThen(
      context_.owner.lifetime(),
      [application = context_.name](records::Reader& reader) {
        return std::ranges::any_of(
            std::array{records::Kind::kState, records::Kind::kRun}, [&](records::Kind kind) {
              records::Range range = records::Range::Under(records::Prefix(kind, application));
              range.max_keys = 1;
              return !reader.GetPage<std::string>(range).items.empty();
            });
      },
      [this](bool exists) {
        const std::string alarm = absl::StrCat("this node has state or runs of application \"", context_.name,
                                               "\" from before it was partitioned, which no call reaches; it "
                                               "takes no partition until they are dropped");
        if (exists) return context_.deps.alarms.Raise(alarm);
        context_.deps.alarms.Clear(alarm);
        context_.record.clear_has_foreign_state();
        context_.MarkUnsaved();
      });
}

}  // namespace waybill::core
