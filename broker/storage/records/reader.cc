#include "broker/storage/records/reader.h"

#include "absl/strings/str_cat.h"
#include "broker/storage/records/keys.h"
#include "rpc/wire/names.h"

namespace waybill::records {

absl::Status Damaged(std::string_view key) {
  return absl::DataLossError(
      absl::StrCat("the store is damaged: the record ", wire::Quoted(key), " cannot be read"));
}

Range Range::Under(const std::string& prefix) {
  return {.begin = prefix, .end = PrefixEnd(prefix), .max_keys = SIZE_MAX, .max_bytes = SIZE_MAX};
}

void Reader::ReportDamage(std::string_view key) {
  // The alarms show only the latest few.
  constexpr size_t kMaxReports = 8;
  if (status_.ok() && damage_.size() < kMaxReports) damage_.emplace_back(Damaged(key).message());
}

std::optional<std::string> Reader::GetBytes(std::string_view key, bool& damaged) {
  if (!status_.ok()) return std::nullopt;
  absl::StatusOr<std::optional<std::string>> found = store_.Get(key);
  if (found.ok()) return *std::move(found);
  damaged = absl::IsDataLoss(found.status());
  damaged ? ReportDamage(key) : status_.Update(found.status());
  return std::nullopt;
}

std::optional<std::string> Reader::Scan(const Range& range, Visitor visit) {
  if (!status_.ok()) return std::nullopt;
  std::optional<std::string> next;
  size_t keys = 0;
  size_t bytes = 0;
  const absl::Status scanned =
      store_.Scan(range.begin, range.end, [&](std::string_view key, std::string_view value) {
        if (keys++ >= range.max_keys || bytes >= range.max_bytes ||
            (!range.until.empty() && key >= range.until)) {
          next = key;
          return false;
        }
        bytes += visit(key, value);
        return status_.ok();
      });
  status_.Update(scanned);
  return next;
}

absl::StatusOr<Page<std::pair<std::string, std::string>>> ReadValues(const store::Reader& store,
                                                                     const Range& range) {
  Reader reader(store);
  Page<std::pair<std::string, std::string>> page;
  page.next = reader.Scan(range, [&](std::string_view key, std::string_view value) {
    page.items.emplace_back(key, value);
    return key.size() + value.size();
  });
  if (!reader.status().ok()) return reader.status();
  return page;
}

}  // namespace waybill::records
