#include "broker/storage/store/rocksdb_log.h"

#include <cerrno>
#include <fstream>
#include <string>

#include "broker/storage/store/data_folder.h"
#include "broker/storage/store/rocksdb_coding.h"

namespace waybill::store {
namespace {

// A log is a series of blocks, and a record has one fragment in each block that it touches. A fragment is a
// checksum (4 bytes), a length (2), a type (1) and data. The checksum covers the type and the data.
constexpr size_t kBlockBytes = 32768;
constexpr size_t kHeaderBytes = 7;
constexpr size_t kLengthOffset = 4;
constexpr size_t kTypeOffset = 6;
constexpr size_t kSectorBytes = 512;

enum FragmentType : char { kWhole = 1, kFirst = 2, kMiddle = 3, kLast = 4 };

// In these four, `rest` runs from a fragment's header to the end of its block.
size_t FragmentSize(std::string_view rest) {
  return kHeaderBytes + ByteReader(rest.substr(kLengthOffset)).Fixed(2);
}

bool IsIntact(std::string_view rest) {
  const size_t size = FragmentSize(rest);
  return size <= rest.size() &&
         ByteReader(rest).Fixed(4) == MaskedCrc32c(rest.substr(kTypeOffset, size - kTypeOffset));
}

bool StartsRecord(std::string_view rest) {
  return rest[kTypeOffset] == kWhole || rest[kTypeOffset] == kFirst;
}

bool HasRecordStart(std::string_view rest) {
  for (; rest.size() >= kHeaderBytes; rest.remove_prefix(1)) {
    if (StartsRecord(rest) && IsIntact(rest)) return true;
  }
  return false;
}

// An interrupted write leaves the file short, or leaves sectors that read as zeros.
bool LooksUnfinished(std::string_view block, size_t fragment) {
  const size_t end = fragment + FragmentSize(block.substr(fragment));
  if (end > block.size()) return end <= kBlockBytes;
  for (size_t from = fragment; from < end;) {
    const std::string_view sector = block.substr(from, kSectorBytes - from % kSectorBytes);
    if (sector.find_first_not_of('\0') == std::string_view::npos) return true;
    from += sector.size();
  }
  return false;
}

// Joins fragments into records, block by block.
class LogParser {
 public:
  explicit LogParser(absl::FunctionRef<void(std::string_view)> visit) : visit_(visit) {}

  void AddBlock(std::string_view block) {
    if (condition_.is_torn_tail && HasRecordStart(block)) condition_.is_torn_tail = false;
    for (size_t at = 0; at + kHeaderBytes <= block.size(); at += FragmentSize(block.substr(at))) {
      IsIntact(block.substr(at)) ? OnFragment(block, at) : OnDamage(block, at);
    }
    condition_.file_bytes += block.size();
  }

  const LogCondition& condition() const { return condition_; }

 private:
  void OnFragment(std::string_view block, size_t at) {
    const std::string_view fragment = block.substr(at, FragmentSize(block.substr(at)));
    if (StartsRecord(fragment)) record_.emplace();
    if (!record_) return;
    record_->append(fragment.substr(kHeaderBytes));
    if (fragment[kTypeOffset] != kWhole && fragment[kTypeOffset] != kLast) return;
    visit_(*record_);
    record_.reset();
    if (!condition_.damage_offset) condition_.intact_bytes = condition_.file_bytes + at + fragment.size();
  }

  void OnDamage(std::string_view block, size_t at) {
    record_.reset();
    if (condition_.damage_offset) return;
    condition_.damage_offset = condition_.file_bytes + at;
    // A record starts only once the one before it is synced. Damage before a later record is therefore
    // corruption, and not an interrupted write.
    condition_.is_torn_tail = LooksUnfinished(block, at) && !HasRecordStart(block.substr(at));
  }

  const absl::FunctionRef<void(std::string_view)> visit_;
  LogCondition condition_;
  // The fragments so far of a record that has not ended.
  std::optional<std::string> record_;
};

std::string EncodeFragment(FragmentType type, std::string_view data) {
  const std::string covered = static_cast<char>(type) + std::string(data);
  std::string fragment;
  AppendFixed(fragment, MaskedCrc32c(covered), 4);
  AppendFixed(fragment, data.size(), 2);
  return fragment + covered;
}

// The bytes that hold `record` in a log that has `offset` bytes so far.
std::string EncodeRecord(std::string_view record, uint64_t offset) {
  std::string bytes;
  for (bool first = true; first || !record.empty(); first = false) {
    const auto block_room = [&] { return kBlockBytes - (offset + bytes.size()) % kBlockBytes; };
    if (block_room() < kHeaderBytes) bytes.append(block_room(), '\0');
    const std::string_view data = record.substr(0, block_room() - kHeaderBytes);
    record.remove_prefix(data.size());
    const FragmentType if_ending = first ? kWhole : kLast;
    const FragmentType if_continuing = first ? kFirst : kMiddle;
    bytes += EncodeFragment(record.empty() ? if_ending : if_continuing, data);
  }
  return bytes;
}

}  // namespace

absl::StatusOr<LogCondition> ReadLog(const std::filesystem::path& path,
                                     absl::FunctionRef<void(std::string_view record)> visit) {
  std::ifstream log(path, std::ios::binary);
  LogParser parser(visit);
  std::string buffer(kBlockBytes, '\0');
  while (log.read(buffer.data(), kBlockBytes).gcount() > 0) {
    parser.AddBlock(std::string_view(buffer.data(), log.gcount()));
  }
  if (!log.is_open() || log.bad()) return FileError(errno, "read", path);
  return parser.condition();
}

absl::Status AppendToLog(const std::filesystem::path& path, std::string_view record) {
  std::ofstream log(path, std::ios::binary | std::ios::app | std::ios::ate);
  if (log) log << EncodeRecord(record, log.tellp()) << std::flush;
  return log ? absl::OkStatus() : FileError(errno, "write", path);
}

}  // namespace waybill::store
