#include "broker/core/queue/segment_compactor.h"

#include "broker/storage/records/message_reader.h"
#include "broker/storage/records/reader.h"

namespace waybill::core {
namespace {

// A segment is rewritten once at most this fraction of it is live, and that frees enough to matter.
constexpr size_t kLiveDivisor = 4;
constexpr size_t kMinFreedBytes = 2048;
// In a queue that is draining, the rest of a segment soon ends too. Waiting spares that rewrite.
constexpr Millis kDelay = 30'000;
constexpr Millis kDelayOnAFullDisk = 1000;
constexpr size_t kSegmentsPerRead = 16;

}  // namespace

void SegmentCompactor::Consider(const Segment& segment) {
  const std::string& location = segment.contents->location;
  if (segment.live_bytes * kLiveDivisor > segment.total_bytes ||
      segment.total_bytes - segment.live_bytes < kMinFreedBytes || waiting_.contains(location))
    return;
  effects_.Put(records::WithKind(records::Kind::kSparseSegment, location), "");
  Add(location);
}

void SegmentCompactor::Add(const std::string& location) {
  if (waiting_.insert(location).second) candidates_.emplace_back(now_.steady, location);
  Schedule();
}

void SegmentCompactor::Forget(const std::string& location) {
  if (waiting_.erase(location) > 0)
    effects_.Erase(records::WithKind(records::Kind::kSparseSegment, location));
}

void SegmentCompactor::ReadSaved() {
  effects_.ReadThen(
      lifetime(),
      [range = saved_.BeginRead()](records::Reader& reader) { return reader.GetPage<std::string>(range); },
      [this](records::Page<records::StoreValue<std::string>>& page) {
        for (records::StoreValue<std::string>& record : page.items) {
          if (record.Current(effects_.writes) != nullptr)
            Add(records::WithKind(records::Kind::kSegment, record.key()));
        }
        saved_.EndRead(page.next);
        Schedule();
      });
}

void SegmentCompactor::Step(Wakeup& wakeup) {
  if (saved_.can_read()) ReadSaved();
  if (reading_ || candidates_.empty()) return;
  if (!disk_.AllowsRewrite(0)) return wakeup.AtSteady(now_.steady + DiskBudget::kRetryInterval);
  const Millis delay = disk_.is_short() ? kDelayOnAFullDisk : kDelay;
  std::vector<std::string> due;
  for (; !candidates_.empty() && due.size() < kSegmentsPerRead; candidates_.pop_front()) {
    auto& [considered, location] = candidates_.front();
    if (!waiting_.contains(location)) continue;
    if (considered + delay > now_.steady) {
      wakeup.AtSteady(considered + delay);
      break;
    }
    Forget(location);
    due.push_back(std::move(location));
  }
  if (!due.empty()) Compact(std::move(due));
}

void SegmentCompactor::Compact(std::vector<std::string> locations) {
  using Compacted = std::vector<std::pair<std::string, records::CompactedSegment>>;
  reading_ = true;
  effects_.ReadThen(
      lifetime(),
      [locations = std::move(locations)](records::MessageReader& reader) {
        Compacted all;
        for (const std::string& location : locations) {
          if (auto compacted = reader.Compact(location)) all.emplace_back(location, *std::move(compacted));
        }
        return all;
      },
      [this](Compacted& all) {
        // A message that has ended since the read is written again, but stays marked as ended.
        for (auto& [location, compacted] : all) {
          if (effects_.writes.contains(location)) continue;
          effects_.Put(location, std::move(compacted.encoded));
          for (std::string& key : compacted.unused_index_keys) effects_.Erase(std::move(key));
        }
        reading_ = false;
        Schedule();
      });
}

}  // namespace waybill::core
