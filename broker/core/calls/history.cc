#include "broker/core/calls/history.h"

#include <utility>

namespace waybill::core {
namespace {

using records::Kind;

// Trimming goes this much further than it must, so that it runs seldom.
constexpr uint64_t kSlackShare = 16;
constexpr Millis kSlackTime = 1000;

}  // namespace

History::History(Commons& commons, uint64_t saved_bytes)
    : Task(commons.agenda),
      commons_(commons),
      oldest_(records::Prefix(Kind::kHistoryPage)),
      bytes_(saved_bytes) {}

uint64_t History::Budget() const {
  return commons_.disk == admin::NodeStatus::OPEN ? commons_.settings.history_bytes : 0;
}

bool History::IsTooOld(Millis written) const {
  return written + absl::ToInt64Milliseconds(commons_.settings.keep_history) <= commons_.now.steady;
}

void History::Add(const std::string& queue, storage::Stored& stored) {
  if (Budget() == 0) return;
  wire::Message& message = *stored.mutable_message();
  message.clear_payload();
  message.clear_headers();
  stored.clear_position();
  // Most messages name their queue as their destination, and need not say so twice.
  if (queue != message.destination()) stored.set_queue(queue);
  if (page_.full()) Seal();
  page_.Add(stored);
  SealLater();
}

void History::Seal() {
  if (page_.empty()) return;
  const std::string location = records::HistoryKey(commons_.now.steady, commons_.random());
  storage::HistoryPage page;
  uint64_t bytes = page_.bytes();
  for (std::string& key : page_.Write(location, commons_.effects.writes)) {
    bytes += 3 * key.size();
    page.add_keys(std::move(key));
  }
  page.set_bytes(bytes);
  bytes_ += bytes;
  const std::string key = records::WithKind(Kind::kHistoryPage, location);
  commons_.effects.Put(key, page);
  oldest_.Note(key);
  Stir();
}

void History::Step(Wake& wake) {
  const Millis written = oldest_.due();
  if (written == kNever) return;
  if (written == 0 || bytes_ > Budget() || IsTooOld(written + kSlackTime)) return Trim();
  wake.AtSteady(written + kSlackTime + absl::ToInt64Milliseconds(commons_.settings.keep_history));
}

void History::Trim() {
  commons_.effects.ReadThen(
      lifetime(),
      [range = oldest_.Begin()](const store::Reader& reader) { return records::ReadValues(reader, range); },
      [this](records::Page<std::pair<std::string, std::string>>& read) {
        for (const auto& [key, value] : read.items) {
          const auto written = static_cast<Millis>(records::KeyReader(key).Number());
          if (bytes_ <= Budget() - (Budget() / kSlackShare) && !IsTooOld(written)) {
            read.next = key;
            break;
          }
          storage::HistoryPage page;
          page.ParseFromString(value);
          records::EraseRun(records::WithKind(Kind::kHistory, key), {page.keys().begin(), page.keys().end()},
                            commons_.effects.writes);
          commons_.effects.Erase(key);
          bytes_ -= page.bytes();
        }
        oldest_.End(read.next);
        Stir();
      });
}

}  // namespace waybill::core
