#include "broker/storage/store/rocksdb_log.h"

#include <fcntl.h>
#include <rocksdb/file_checksum.h>

#include <bit>
#include <cerrno>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "broker/storage/store/descriptor.h"

namespace waybill::store {
namespace {

// A log is a series of blocks, and a commit is one record in each block that it touches. A record is a
// checksum (4 bytes), a length (2), a type (1) and data. The checksum covers the type and the data.
constexpr size_t kBlockBytes = 32768;
constexpr size_t kHeaderBytes = 7;
constexpr size_t kLengthOffset = 4;
constexpr size_t kTypeOffset = 6;
constexpr char kWholeCommit = 1;
constexpr char kFirstPart = 2;
constexpr size_t kSectorBytes = 512;

uint32_t LittleEndian(std::string_view bytes) {
  uint32_t number = 0;
  for (size_t i = 0; i < bytes.size(); ++i) number |= uint32_t{static_cast<uint8_t>(bytes[i])} << (8 * i);
  return number;
}

uint32_t MaskedCrc32c(std::string_view bytes) {
  const auto generator = rocksdb::GetFileChecksumGenCrc32cFactory()->CreateFileChecksumGenerator({});
  generator->Update(bytes.data(), bytes.size());
  generator->Finalize();
  const std::string big_endian = generator->GetChecksum();
  return std::rotr(LittleEndian(std::string(big_endian.rbegin(), big_endian.rend())), 15) + 0xa282ead8U;
}

// In these three, `rest` runs from a record's header to the end of its block.
size_t RecordSize(std::string_view rest) {
  return kHeaderBytes + LittleEndian(rest.substr(kLengthOffset, 2));
}

bool IsSound(std::string_view rest) {
  const size_t size = RecordSize(rest);
  return size <= rest.size() &&
         LittleEndian(rest.substr(0, 4)) == MaskedCrc32c(rest.substr(kTypeOffset, size - kTypeOffset));
}

bool HasCommitStart(std::string_view rest) {
  for (; rest.size() >= kHeaderBytes; rest.remove_prefix(1)) {
    if ((rest[kTypeOffset] == kWholeCommit || rest[kTypeOffset] == kFirstPart) && IsSound(rest)) return true;
  }
  return false;
}

// An interrupted write leaves the file short, or leaves sectors that read as zeros.
bool LooksUnfinished(std::string_view block, size_t record) {
  const size_t end = record + RecordSize(block.substr(record));
  if (end > block.size()) return end <= kBlockBytes;
  for (size_t from = record; from < end;) {
    const std::string_view sector = block.substr(from, kSectorBytes - from % kSectorBytes);
    if (sector.find_first_not_of('\0') == std::string_view::npos) return true;
    from += sector.size();
  }
  return false;
}

std::optional<size_t> FirstBadRecord(std::string_view block) {
  for (size_t at = 0; at + kHeaderBytes <= block.size(); at += RecordSize(block.substr(at))) {
    if (!IsSound(block.substr(at))) return at;
  }
  return std::nullopt;
}

struct Damage {
  uint64_t offset = 0;
  bool is_torn_tail = false;
};

std::optional<Damage> FindDamage(std::istream& log) {
  std::optional<Damage> damage;
  std::string buffer(kBlockBytes, '\0');
  for (uint64_t offset = 0; log.read(buffer.data(), kBlockBytes).gcount() > 0; offset += kBlockBytes) {
    std::string_view block(buffer.data(), log.gcount());
    if (!damage) {
      const std::optional<size_t> bad = FirstBadRecord(block);
      if (!bad) continue;
      damage = {.offset = offset + *bad, .is_torn_tail = LooksUnfinished(block, *bad)};
      block.remove_prefix(*bad);
    }
    // A commit starts only once the one before it is synced, so that one was not torn.
    if (!damage->is_torn_tail || HasCommitStart(block)) return Damage{.offset = damage->offset};
  }
  return damage;
}

}  // namespace

absl::Status SettleLog(const std::filesystem::path& path, bool has_last_commit) {
  const std::string name = absl::StrCat("the write-ahead log \"", path.string(), "\"");
  // After a failed fsync the page cache can hold, as clean, what the disk never got. So the disk is read.
  const Descriptor file(path, O_WRONLY);
  if (!file || ::fsync(file.fd()) != 0)
    return absl::ErrnoToStatus(errno, absl::StrCat("cannot write ", name));
  ::posix_fadvise(file.fd(), 0, 0, POSIX_FADV_DONTNEED);
  std::ifstream log(path, std::ios::binary);
  const std::optional<Damage> damage = FindDamage(log);
  if (!log.is_open() || log.bad()) return absl::ErrnoToStatus(errno, absl::StrCat("cannot read ", name));
  if (damage && !(damage->is_torn_tail && has_last_commit)) {
    return absl::DataLossError(absl::StrCat(name, " is corrupt at byte ", damage->offset,
                                            ", among committed changes; restore the folder from a copy"));
  }
  if (damage &&
      (::ftruncate(file.fd(), static_cast<off_t>(damage->offset)) != 0 || ::fsync(file.fd()) != 0)) {
    return absl::ErrnoToStatus(errno, absl::StrCat("cannot write ", name));
  }
  return absl::OkStatus();
}

}  // namespace waybill::store
