#include "broker/storage/records/journal.h"

#include <string_view>

#include "broker/storage/records/run_keys.h"

namespace waybill::records {

JournalPage ReadJournal(Reader& reader, const JournalRange& range, size_t max_bytes) {
  JournalPage page;
  if (range.empty()) return page;
  const Range keys{.begin = JournalKey(range.run, range.first),
                   .end = JournalKey(range.run, range.end),
                   .max_keys = SIZE_MAX,
                   .max_bytes = max_bytes};
  const auto next_number = [&] { return range.first + static_cast<uint32_t>(page.entries.size()); };
  const bool has_more =
      reader
          .Scan(keys,
                [&](std::string_view key, std::string_view bytes) {
                  if (PositionOf(key) != next_number()) page.has_gap = true;
                  if (page.has_gap) return bytes.size();
                  page.bytes += bytes.size();
                  if (wire::JournalEntry& entry = *page.entries.Add();
                      !ParseValue(bytes, entry) || entry.kind() == wire::JournalEntry::NO_KIND) {
                    reader.ReportDamage(key);
                    page.entries.RemoveLast();
                    page.has_gap = true;
                  }
                  return bytes.size();
                })
          .has_value();
  if (!has_more && next_number() != range.end) page.has_gap = true;
  return page;
}

}  // namespace waybill::records
