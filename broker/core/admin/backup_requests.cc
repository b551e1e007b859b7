#include "broker/core/admin/backup_requests.h"

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "broker/core/notice.h"
#include "broker/core/queue/segment_compactor.h"
#include "broker/core/settings.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/records/reader.h"
#include "broker/storage/store/store.h"

namespace waybill::core {
namespace {

// A snapshot keeps erased values on the disk. So only a few backups may be open, and an idle one is closed.
constexpr size_t kMaxBackups = 4;
constexpr Millis kIdleTimeout = 60'000;
constexpr size_t kPageBytes = kMiB;
// Makes a page of tiny records no more work than one of large ones.
constexpr size_t kBytesPerRecord = 128;
constexpr std::string_view kAfterAllKeys = "\xff";

}  // namespace

// A value that does not fit is cut, and goes on in the next record under the same key. So no page is too
// large for any link, whatever limits the values were stored under.
class BackupRequests::PageReader {
 public:
  // Every page but the last has a cursor, whose value does not matter here.
  absl::StatusOr<admin::Response> Next(const store::Store& store) {
    if (!snapshot_) {
      absl::StatusOr<std::unique_ptr<store::Reader>> taken = store.Snapshot();
      if (!taken.ok()) return taken.status();
      snapshot_ = *std::move(taken);
    }
    admin::Response page;
    room_ = kPageBytes;
    if (!rest_.empty()) rest_ = Add(page, rest_);
    if (room_ > 0) {
      if (absl::Status filled = Fill(page); !filled.ok()) return filled;
    }
    if (room_ == 0) page.set_cursor("more");
    // A scan skips what is damaged, and a backup without it must not pass for a whole one.
    if (const std::vector<store::DamagedRange> damage = store.Damage(); !damage.empty())
      return absl::DataLossError("the store is damaged, and needs `waybill repair`: " + damage.front().cause);
    return page;
  }

 private:
  absl::Status Fill(admin::Response& page) {
    return snapshot_->Scan(key_ + '\0', kAfterAllKeys, [&](std::string_view key, std::string_view value) {
      key_ = key;
      cut_value_ = Add(page, value);
      rest_ = cut_value_;
      return room_ > 0;
    });
  }

  // Returns what did not fit.
  std::string_view Add(admin::Response& page, std::string_view value) {
    const std::string_view piece = value.substr(0, room_);
    admin::BackupRecord& record = *page.add_records();
    record.set_key(key_);
    record.set_value(piece.data(), piece.size());
    room_ -= std::min(room_, kBytesPerRecord + key_.size() + piece.size());
    return value.substr(piece.size());
  }

  std::unique_ptr<store::Reader> snapshot_;
  // The last key that was read.
  std::string key_;
  std::string cut_value_;
  // The end of `cut_value_` that is still to go.
  std::string_view rest_;
  size_t room_ = 0;
};

absl::Status BackupRequests::Ask(const admin::Backup& request, const AdminResponder& responder) {
  if (request.cursor().empty()) {
    if (backups_.size() >= kMaxBackups) {
      return absl::ResourceExhaustedError(absl::StrCat("the node is at its limit of ", kMaxBackups,
                                                       " backups at once; one that was abandoned ends after ",
                                                       kIdleTimeout / 1000, " s"));
    }
    const uint64_t id = deps_.random();
    backups_[id].reader = std::make_shared<PageReader>();
    ReadPage(id, responder);
    return absl::OkStatus();
  }
  const auto found = backups_.find(records::NumberAt(request.cursor()));
  if (found == backups_.end() || found->second.cursor != request.cursor()) {
    return absl::FailedPreconditionError(
        absl::StrCat("the backup cannot go on: the node has restarted, the page was asked for twice, or none "
                     "was asked for in ",
                     kIdleTimeout / 1000, " s"));
  }
  ReadPage(found->first, responder);
  return absl::OkStatus();
}

void BackupRequests::ReadPage(uint64_t id, const AdminResponder& responder) {
  using Page = absl::StatusOr<admin::Response>;
  Backup& backup = backups_.at(id);
  backup.cursor.clear();
  backup.abandoned_at = kNever;
  deps_.effects.ReadStoreThen(
      lifetime(),
      [pages = backup.reader](records::Reader& /*reader*/, const store::Store& store) {
        return pages->Next(store);
      },
      [this, id, responder](Page& page) { OnPage(id, page, responder); });
}

void BackupRequests::OnPage(uint64_t id, absl::StatusOr<admin::Response>& page,
                            const AdminResponder& responder) {
  if (!page.ok()) {
    backups_.erase(id);
    const std::string text = absl::StrCat("a backup has failed: ", page.status().message());
    absl::IsDataLoss(page.status()) ? deps_.alarms.Raise(text) : deps_.effects.Log(Severity::kError, text);
    return responder.Fail(page.status());
  }
  if (page->cursor().empty()) {
    backups_.erase(id);
  } else {
    Backup& backup = backups_.at(id);
    records::AppendNumber(backup.cursor, id);
    records::AppendNumber(backup.cursor, deps_.random());
    backup.abandoned_at = deps_.now.steady + kIdleTimeout;
    page->set_cursor(backup.cursor);
    Schedule();
  }
  responder.Answer(*std::move(page));
}

void BackupRequests::Step(Wakeup& wakeup) {
  const auto is_abandoned = [&](const auto& entry) { return entry.second.abandoned_at <= deps_.now.steady; };
  if (std::erase_if(backups_, is_abandoned) > 0)
    deps_.effects.Log(Severity::kWarning, "a backup was abandoned, and its snapshot is released");
  for (const auto& [id, backup] : backups_) wakeup.AtSteady(backup.abandoned_at);
}

}  // namespace waybill::core
