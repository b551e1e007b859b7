#include "broker/tools/backup/create.h"

#include <utility>

#include "absl/time/clock.h"

namespace waybill::backup {
namespace {

// A long value comes in pieces under one key, so a record is whole only when another key follows.
absl::Status AddPiece(admin::BackupRecord& piece, admin::BackupRecord& current, ArchiveWriter& writer) {
  if (piece.key() == current.key()) {
    current.mutable_value()->append(piece.value());
    return absl::OkStatus();
  }
  current.Swap(&piece);
  return piece.key().empty() ? absl::OkStatus() : writer.Add(piece.key(), piece.value());
}

}  // namespace

absl::StatusOr<Summary> Create(FetchPage fetch, const std::filesystem::path& folder) {
  ArchiveWriter writer(folder);
  if (absl::Status begun = writer.Begin(absl::ToUnixMillis(absl::Now())); !begun.ok()) return begun;
  admin::Backup request;
  admin::BackupRecord current;
  do {
    absl::StatusOr<admin::Response> page = fetch(request);
    if (!page.ok()) return page.status();
    for (admin::BackupRecord& piece : *page->mutable_records()) {
      if (absl::Status added = AddPiece(piece, current, writer); !added.ok()) return added;
    }
    request.set_cursor(page->cursor());
  } while (!request.cursor().empty());
  if (current.key().empty()) return absl::InternalError("the node sent no records");
  if (absl::Status added = writer.Add(current.key(), current.value()); !added.ok()) return added;
  return writer.Finish();
}

}  // namespace waybill::backup
