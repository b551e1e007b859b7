#include "broker/tools/backup/restore.h"

#include <string>
#include <utility>

#include "broker/storage/records/keys.h"
#include "broker/storage/records/reader.h"
#include "broker/storage/records/startup_state.h"

namespace waybill::backup {
namespace {

constexpr size_t kBatchBytes = size_t{4} << 20;
constexpr size_t kBatchKeys = 4096;

std::string FormatKey() { return records::Prefix(records::Kind::kFormat); }

// Gathers changes into commits of a bounded size.
class BatchWriter {
 public:
  explicit BatchWriter(store::Store& store) : store_(store) {}

  absl::Status Set(std::string key, std::optional<std::string> value) {
    bytes_ += key.size() + (value ? value->size() : 0);
    batch_[std::move(key)] = std::move(value);
    return bytes_ >= kBatchBytes || batch_.size() >= kBatchKeys ? Commit() : absl::OkStatus();
  }

  // Renews the lease too, so that a waiting standby does not take over the store.
  absl::Status Commit() {
    bytes_ = 0;
    if (absl::Status done = store_.Commit(std::exchange(batch_, {})); !done.ok()) return done;
    return store_.RenewLease();
  }

 private:
  store::Store& store_;
  store::Batch batch_;
  size_t bytes_ = 0;
};

// The format key still says "restoring" afterwards, in case this restore is interrupted too.
absl::Status EraseUnfinishedRestore(store::Store& store) {
  BatchWriter writer(store);
  for (std::optional<std::string> next = ""; next;) {
    auto page = records::ReadValues(store, {.begin = *next, .end = "\xff"});
    if (!page.ok()) return page.status();
    for (auto& [key, value] : page->items) {
      if (key == FormatKey()) continue;
      if (absl::Status erased = writer.Set(std::move(key), std::nullopt); !erased.ok()) return erased;
    }
    next = std::move(page->next);
  }
  return writer.Commit();
}

absl::Status BeginRestore(store::Store& store) {
  const absl::StatusOr<std::optional<std::string>> format = store.Get(FormatKey());
  if (!format.ok()) return format.status();
  if (*format == records::kRestoringMark) return EraseUnfinishedRestore(store);
  const absl::StatusOr<bool> empty = records::IsEmpty(store);
  if (!empty.ok()) return empty.status();
  if (!*empty) return absl::FailedPreconditionError("the store is not empty; restore into a new one");
  return store.Commit({{FormatKey(), std::string(records::kRestoringMark)}});
}

// Visits all records but the store's format version, which it checks and puts in `format`.
absl::StatusOr<Summary> ReadStore(const std::filesystem::path& folder, std::string& format,
                                  RecordVisitor visit) {
  absl::StatusOr<Summary> summary = ReadArchive(folder, [&](std::string key, std::string value) {
    if (key != FormatKey()) return visit(std::move(key), std::move(value));
    format = std::move(value);
    return absl::OkStatus();
  });
  if (!summary.ok()) return summary;
  if (absl::Status known = records::CheckFormatVersion(format); !known.ok()) return known;
  if (summary->node.empty()) return absl::DataLossError("the backup names no node");
  return summary;
}

}  // namespace

absl::StatusOr<Summary> Verify(const std::filesystem::path& folder) {
  std::string format;
  return ReadStore(folder, format, [](const std::string&, const std::string&) { return absl::OkStatus(); });
}

absl::StatusOr<Summary> Restore(const std::filesystem::path& folder, store::Store& store) {
  if (absl::Status begun = BeginRestore(store); !begun.ok()) return begun;
  BatchWriter writer(store);
  std::string format;
  absl::StatusOr<Summary> summary = ReadStore(folder, format, [&](std::string key, std::string value) {
    return writer.Set(std::move(key), std::move(value));
  });
  if (!summary.ok()) return summary;
  if (absl::Status filled = writer.Commit(); !filled.ok()) return filled;
  if (absl::Status finished = store.Commit({{FormatKey(), format}, {kRestoredKey, ""}}); !finished.ok())
    return finished;
  return summary;
}

}  // namespace waybill::backup
