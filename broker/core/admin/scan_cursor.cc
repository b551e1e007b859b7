#include "broker/core/admin/scan_cursor.h"

#include <algorithm>
#include <iterator>
#include <string_view>
#include <utility>

#include "broker/storage/records/keys.h"

namespace waybill::core {
namespace {

// The cursor's stage and mark.
constexpr size_t kHeaderBytes = 16;
constexpr size_t kIndexesPerPage = 8192;

}  // namespace

absl::StatusOr<ScanCursor> ScanCursor::Resume(std::vector<std::string> prefixes, const std::string& cursor) {
  ScanCursor scan;
  scan.prefixes_ = std::move(prefixes);
  if (cursor.empty()) return scan;
  if (cursor.size() >= kHeaderBytes) {
    scan.stage_ = records::NumberAt(cursor);
    scan.mark_ = records::NumberAt(std::string_view(cursor).substr(kHeaderBytes / 2));
    scan.key_ = cursor.substr(kHeaderBytes);
    if (scan.in_memory()) return scan;
    if (scan.stage_ < scan.prefixes_.size() &&
        (scan.key_.empty() || scan.key_.starts_with(scan.prefixes_[scan.stage_]))) {
      return scan;
    }
  }
  return absl::InvalidArgumentError("the cursor does not belong to this request");
}

std::string ScanCursor::Encode() const {
  if (stage_ > prefixes_.size()) return "";
  std::string cursor;
  records::AppendNumber(cursor, stage_);
  records::AppendNumber(cursor, mark_);
  return cursor + key_;
}

ScanCursor::Page ScanCursor::ReadStage(records::MessageReader& reader) const {
  const std::string& prefix = prefixes_[stage_];
  records::Range range{.begin = std::max(prefix, key_), .end = records::PrefixEnd(prefix)};
  if (!search_) return {reader.ReadMessages(range)};
  range.max_keys = kIndexesPerPage;
  records::Page<records::SearchHit> read = records::KindOf(prefix) == records::Kind::kLocator
                                               ? reader.Search(range, search_->id)
                                               : reader.Search(range, search_->term);
  Page page;
  page.next = std::move(read.next);
  for (records::SearchHit& hit : read.items) {
    page.hits.insert(page.hits.end(), hit.messages.size(), hit.key);
    std::ranges::move(hit.messages, std::back_inserter(page.items));
  }
  return page;
}

ScanCursor::Page ScanCursor::Read(records::MessageReader& reader) {
  while (true) {
    Page page = ReadStage(reader);
    for (records::FoundMessage& found : page.items) reader.AddKeyRecord(found);
    if (!page.items.empty() || page.next || stage_ + 1 == prefixes_.size()) return page;
    Pass(std::nullopt);
  }
}

void ScanCursor::Pass(const std::optional<std::string>& next) {
  if (!next) ++stage_;
  StopAt(next.value_or(""), 0);
}

void ScanCursor::StopAt(const std::string& location, uint64_t mark) {
  key_ = location;
  mark_ = mark;
}

}  // namespace waybill::core
