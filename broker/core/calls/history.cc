#include "broker/core/calls/history.h"

#include <algorithm>
#include <utility>

#include "absl/time/time.h"
#include "broker/storage/records/reader.h"
#include "waybill/storage.pb.h"

namespace waybill::core {
namespace {

// Trimming goes this much further than it must, so that it runs seldom.
constexpr uint64_t kSlackShare = 16;
constexpr Millis kSlackTime = 1000;

}  // namespace

History::History(const Deps& deps, uint64_t saved_bytes)
    : Task(deps.scheduler), deps_(deps), bytes_(saved_bytes) {}

bool History::IsTooOld(Millis written) const {
  return written + absl::ToInt64Milliseconds(deps_.settings.keep_history) <= deps_.now.steady;
}

void History::Add(const std::string& queue, records::QueuedMessage& ended) {
  if (Budget() == 0) return;
  ended.state.clear_position();
  // Most messages name their queue as their destination, and need not say so twice.
  if (queue != ended.envelope().destination()) ended.state.set_queue(queue);
  if (page_.full()) PrepareCommit();
  page_.AddSummary(ended);
  SchedulePrepareCommit();
}

void History::PrepareCommit() {
  if (page_.empty()) return;
  const std::string location = records::HistoryKey(deps_.now.steady, deps_.random());
  storage::HistoryPage page;
  uint64_t bytes = page_.bytes();
  for (std::string& key : page_.Write(location, deps_.effects.writes)) {
    bytes += (3 * key.size()) + deps_.effects.writes.at(key)->size();
    page.add_keys(std::move(key));
  }
  page.set_bytes(bytes);
  bytes_ += bytes;
  const std::string key = records::WithKind(records::Kind::kHistoryPage, location);
  deps_.effects.Put(key, page);
  oldest_.MarkUnread(key);
  Schedule();
}

void History::Step(Wakeup& wakeup) {
  const Millis written = oldest_.due();
  if (written == kNever) return;
  if (written == 0 || bytes_ > Budget() || IsTooOld(written + kSlackTime)) return Trim();
  wakeup.AtSteady(written + kSlackTime + absl::ToInt64Milliseconds(deps_.settings.keep_history));
}

void History::Trim() {
  deps_.effects.ReadThen(
      lifetime(),
      [range = oldest_.BeginRead()](records::Reader& reader) {
        return reader.GetPage<storage::HistoryPage>(range);
      },
      [this](records::Page<records::StoreValue<storage::HistoryPage>>& read) {
        for (records::StoreValue<storage::HistoryPage>& fetched : read.items) {
          const auto written = static_cast<Millis>(records::KeyReader(fetched.key()).Number());
          if (bytes_ <= Budget() - (Budget() / kSlackShare) && !IsTooOld(written)) {
            read.next = fetched.key();
            break;
          }
          const storage::HistoryPage* found = fetched.Current(deps_.effects.writes);
          const storage::HistoryPage& page =
              found != nullptr ? *found : storage::HistoryPage::default_instance();
          records::EraseList(records::WithKind(records::Kind::kHistory, fetched.key()),
                             {page.keys().begin(), page.keys().end()}, deps_.effects.writes);
          deps_.effects.Erase(fetched.key());
          bytes_ -= std::min(bytes_, page.bytes());
        }
        oldest_.EndRead(read.next);
        Schedule();
      });
}

}  // namespace waybill::core
