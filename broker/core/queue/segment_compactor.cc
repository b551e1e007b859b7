#include "broker/core/queue/segment_compactor.h"

#include "broker/storage/records/message_reader.h"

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
  if (segment.live_bytes * kLiveDivisor > segment.total_bytes ||
      segment.total_bytes - segment.live_bytes < kMinFreedBytes ||
      !waiting_.insert(segment.contents->location).second) {
    return;
  }
  candidates_.emplace_back(now_.steady, segment.contents->location);
  Schedule();
}

void SegmentCompactor::Step(Wakeup& wakeup) {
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
    waiting_.erase(location);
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
        // A message that has ended since the read is written again, and the segment's state still excludes
        // it.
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
