#include "broker/core/admin/walk.h"

#include <algorithm>
#include <utility>

#include "broker/storage/records/keys.h"

namespace waybill::core {
namespace {

// The cursor's stage and mark.
constexpr size_t kHeaderBytes = 16;

}  // namespace

absl::StatusOr<Walk> Walk::Resume(std::vector<std::string> prefixes, const std::string& cursor) {
  Walk walk;
  walk.prefixes_ = std::move(prefixes);
  if (cursor.empty()) return walk;
  if (cursor.size() >= kHeaderBytes) {
    walk.stage_ = records::NumberAt(cursor);
    walk.mark_ = records::NumberAt(std::string_view(cursor).substr(kHeaderBytes / 2));
    walk.key_ = cursor.substr(kHeaderBytes);
    if (walk.in_memory()) return walk;
    if (walk.stage_ < walk.prefixes_.size() &&
        (walk.key_.empty() || walk.key_.starts_with(walk.prefixes_[walk.stage_]))) {
      return walk;
    }
  }
  return absl::InvalidArgumentError("the cursor does not belong to this request");
}

std::string Walk::Cursor() const {
  if (stage_ > prefixes_.size()) return "";
  std::string cursor;
  records::AppendNumber(cursor, stage_);
  records::AppendNumber(cursor, mark_);
  return cursor + key_;
}

absl::StatusOr<records::Page<records::Record>> Walk::Read(const store::Reader& reader) {
  while (true) {
    const std::string& prefix = prefixes_[stage_];
    auto page =
        records::ReadRecords(reader, {.begin = std::max(prefix, key_), .end = records::PrefixEnd(prefix)});
    if (!page.ok() || !page->items.empty() || stage_ + 1 == prefixes_.size()) return page;
    Pass(std::nullopt);
  }
}

void Walk::Pass(const std::optional<std::string>& next) {
  if (!next) ++stage_;
  StopAt(next.value_or(""), 0);
}

void Walk::StopAt(const std::string& location, uint64_t mark) {
  key_ = location;
  mark_ = mark;
}

}  // namespace waybill::core
