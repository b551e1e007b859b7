#include "broker/tools/backup/archive.h"

#include <sys/stat.h>

#include <cerrno>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "broker/storage/records/keys.h"
#include "waybill/storage.pb.h"

namespace waybill::backup {
namespace {

namespace fs = std::filesystem;

constexpr const char* kRecordsFile = "records";
constexpr const char* kChecksumFile = "SHA256SUMS";
constexpr std::string_view kTitle = "waybill backup ";
constexpr std::string_view kVersionLine = "1\n";
constexpr size_t kNumberBytes = 8;
constexpr size_t kChecksumDigits = 64;
// The largest value that a store accepts. It bounds the memory that a damaged size field can allocate.
constexpr uint64_t kMaxValueBytes = uint64_t{1} << 30;

std::string Name(const fs::path& folder) { return absl::StrCat("the backup in \"", folder.string(), "\""); }

void AddToSummary(std::string_view key, std::string_view value, Summary& summary) {
  ++summary.records;
  summary.bytes += key.size() + value.size();
  if (key != records::Prefix(records::Kind::kNode)) return;
  if (storage::Node node; node.ParseFromString(std::string(value))) summary.node = node.name();
}

absl::StatusOr<std::string> ReadChecksum(const fs::path& folder) {
  absl::StatusOr<HashedFile> file = HashedFile::Open(folder / kChecksumFile);
  if (absl::IsNotFound(file.status())) {
    std::error_code unreadable;
    if (!fs::exists(folder / kRecordsFile, unreadable))
      return absl::NotFoundError(absl::StrCat("there is no backup in \"", folder.string(), "\""));
    return absl::FailedPreconditionError(
        absl::StrCat(Name(folder), " was not finished: it has no ", kChecksumFile));
  }
  if (!file.ok()) return file.status();
  return file->Read(kChecksumDigits);
}

absl::Status ReadHeader(const fs::path& folder, HashedFile& file, Summary& summary) {
  const absl::StatusOr<std::string> header = file.Read(kTitle.size() + kVersionLine.size() + kNumberBytes);
  if (!header.ok()) return header.status();
  if (!header->starts_with(kTitle)) return absl::DataLossError("it does not start as a backup does");
  const std::string_view rest = std::string_view(*header).substr(kTitle.size());
  if (!rest.starts_with(kVersionLine)) {
    return absl::FailedPreconditionError(absl::StrCat(
        Name(folder), " is not in format 1, which this release reads; restore it with a newer Waybill"));
  }
  summary.taken_at_ms = static_cast<int64_t>(records::NumberAt(rest.substr(kVersionLine.size())));
  return absl::OkStatus();
}

absl::StatusOr<std::pair<std::string, std::string>> ReadRecord(HashedFile& file) {
  const absl::StatusOr<std::string> sizes = file.Read(2 * kNumberBytes);
  if (!sizes.ok()) return sizes.status();
  const uint64_t key_size = records::NumberAt(*sizes);
  const uint64_t value_size = records::NumberAt(sizes->substr(kNumberBytes));
  if (key_size == 0 || key_size > kMaxValueBytes || value_size > kMaxValueBytes)
    return absl::DataLossError("a record has an impossible size");
  absl::StatusOr<std::string> key = file.Read(key_size);
  if (!key.ok()) return key.status();
  absl::StatusOr<std::string> value = file.Read(value_size);
  if (!value.ok()) return value.status();
  return std::pair(*std::move(key), *std::move(value));
}

absl::Status WithBackupName(const fs::path& folder, const absl::Status& error) {
  if (!absl::IsDataLoss(error)) return error;
  return absl::DataLossError(absl::StrCat(Name(folder), " is damaged: ", error.message()));
}

}  // namespace

ArchiveWriter::~ArchiveWriter() {
  if (finished_) return;
  std::error_code ignored;
  if (records_) {
    fs::remove(folder_ / kChecksumFile, ignored);
    fs::remove(folder_ / kRecordsFile, ignored);
  }
  if (made_folder_) fs::remove(folder_, ignored);
}

absl::Status ArchiveWriter::PrepareFolder() {
  made_folder_ = ::mkdir(folder_.c_str(), S_IRWXU) == 0;
  if (made_folder_) return SyncFolder(folder_ / "..");
  if (errno != EEXIST) return FileError(errno, "create", folder_);
  std::error_code error;
  for (fs::directory_iterator entry(folder_, error), end; !error && entry != end; entry.increment(error)) {
    if (entry->path().filename() == "lost+found") continue;
    return absl::FailedPreconditionError(
        absl::StrCat("the folder \"", folder_.string(), "\" is not empty; each backup takes a new one"));
  }
  return error ? FileError(error.value(), "write in", folder_) : absl::OkStatus();
}

absl::Status ArchiveWriter::Begin(int64_t taken_at_ms) {
  if (absl::Status prepared = PrepareFolder(); !prepared.ok()) return prepared;
  absl::StatusOr<HashedFile> file = HashedFile::Create(folder_ / kRecordsFile);
  if (!file.ok()) return file.status();
  records_ = *std::move(file);
  summary_.taken_at_ms = taken_at_ms;
  std::string header = std::string(kTitle).append(kVersionLine);
  records::AppendNumber(header, taken_at_ms);
  return records_->Write(header);
}

absl::Status ArchiveWriter::Add(std::string_view key, std::string_view value) {
  AddToSummary(key, value, summary_);
  std::string start;
  records::AppendNumber(start, key.size());
  records::AppendNumber(start, value.size());
  absl::Status status = records_->Write(start.append(key));
  status.Update(records_->Write(value));
  return status;
}

absl::StatusOr<Summary> ArchiveWriter::Finish() {
  if (absl::Status synced = records_->Sync(); !synced.ok()) return synced;
  absl::StatusOr<HashedFile> checksum = HashedFile::Create(folder_ / kChecksumFile);
  if (!checksum.ok()) return checksum.status();
  absl::Status status = checksum->Write(absl::StrCat(records_->Sha256(), "  ", kRecordsFile, "\n"));
  status.Update(checksum->Sync());
  if (!status.ok()) return status;
  finished_ = true;
  return summary_;
}

absl::StatusOr<Summary> ReadArchive(const fs::path& folder, RecordVisitor visit) {
  const absl::StatusOr<std::string> checksum = ReadChecksum(folder);
  if (!checksum.ok()) return WithBackupName(folder, checksum.status());
  absl::StatusOr<HashedFile> file = HashedFile::Open(folder / kRecordsFile);
  if (!file.ok()) return file.status();
  Summary summary;
  if (absl::Status header = ReadHeader(folder, *file, summary); !header.ok())
    return WithBackupName(folder, header);
  while (file->bytes_left() > 0) {
    auto record = ReadRecord(*file);
    if (!record.ok()) return WithBackupName(folder, record.status());
    AddToSummary(record->first, record->second, summary);
    if (absl::Status visited = visit(std::move(record->first), std::move(record->second)); !visited.ok())
      return visited;
  }
  if (file->Sha256() != absl::AsciiStrToLower(*checksum))
    return WithBackupName(folder, absl::DataLossError("it does not match its checksum"));
  return summary;
}

}  // namespace waybill::backup
