// Salvage opens a scratch folder that has links to the damaged folder's tables, and copies of its other
// files. RocksDB never changes a table, so all repairs stay in the scratch folder.
#include <rocksdb/db.h>

#include <cerrno>
#include <cstdlib>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/storage/store/rocksdb_coding.h"
#include "broker/storage/store/rocksdb_database.h"
#include "broker/storage/store/rocksdb_options.h"
#include "broker/storage/store/rocksdb_recovery.h"
#include "broker/storage/store/rocksdb_store.h"
#include "broker/storage/store/rocksdb_table_removal.h"

namespace waybill::store {
namespace {

namespace fs = std::filesystem;

class SalvageReader final : public Reader {
 public:
  SalvageReader(DataFolder source, fs::path scratch)
      : source_(std::move(source)), scratch_(std::move(scratch)) {}
  SalvageReader(const SalvageReader&) = delete;
  SalvageReader& operator=(const SalvageReader&) = delete;
  ~SalvageReader() override {
    database_.reset();
    std::error_code ignored;
    fs::remove_all(scratch_, ignored);
  }

  absl::StatusOr<std::vector<Finding>> Open(const SalvageOptions& options) {
    if (absl::Status filled = FillScratchFolder(); !filled.ok()) return filled;
    if (absl::Status opened = OpenScratchFolder(); !opened.ok()) return opened;
    // Reading every record finds all damage now, so that Damage() does not change later.
    database_->SetHidesLostKeys(false);
    const auto go_on = [](std::string_view /*key*/, std::string_view /*value*/) { return true; };
    if (absl::Status read = Scan("", kReservedPrefix, go_on); !read.ok()) return read;
    database_->SetHidesLostKeys(!options.include_older_values);
    for (Finding& finding : database_->TakeFindings()) findings_.push_back(std::move(finding));
    return findings_;
  }

  // After a manifest is rebuilt, only a scan is sure to find a key's latest version among the tables.
  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) const override {
    if (absl::Status lost = database_->Get(Database::kLatest, key).status(); !lost.ok()) return lost;
    std::optional<std::string> found;
    absl::Status scanned = Scan(key, KeyAfter(key), [&](std::string_view /*key*/, std::string_view value) {
      found = value;
      return false;
    });
    if (!scanned.ok()) return scanned;
    return found;
  }
  absl::Status Scan(std::string_view begin, std::string_view end, Visitor visit) const override {
    return database_->Scan(Database::kLatest, begin, end, visit);
  }
  std::vector<DamagedRange> Damage() const override { return database_->Damage(); }

 private:
  static rocksdb::Options ScratchOptions() {
    rocksdb::Options options = OptionsForQueues(UINT64_MAX);
    options.disable_auto_compactions = true;
    // A rebuilt manifest has all tables in level 0, in an order that RocksDB would not make itself.
    options.force_consistency_checks = false;
    return options;
  }

  void Alarm(std::string text) { findings_.push_back({.is_alarm = true, .text = std::move(text)}); }

  absl::Status CopyToScratch(const fs::path& file, fs::copy_options how = fs::copy_options::none) const {
    std::error_code error;
    fs::copy(fs::absolute(file), scratch_ / file.filename(), how, error);
    return error ? FileError(error.value(), "copy", file) : absl::OkStatus();
  }

  absl::Status FillScratchFolder() {
    const absl::StatusOr<NumberedFiles> tables = ListNumberedFiles(source_.path(), ".sst");
    if (!tables.ok()) return tables.status();
    const absl::StatusOr<Manifest> manifest = ReadManifest(source_.path());
    if (absl::IsDataLoss(manifest.status())) return RebuildManifest(*tables);
    if (!manifest.ok()) return manifest.status();
    const absl::StatusOr<LogReport> report = InspectLogs(source_.path(), *manifest);
    if (!report.ok()) return report.status();
    // The commits that seem to be missing may be in a table that the manifest has forgotten.
    if (report->MayLackCommits() && manifest->HasUnlistedTable(*tables)) return RebuildManifest(*tables);

    absl::Status status = CopyLogs(*report);
    status.Update(CopyToScratch(source_.path() / "CURRENT"));
    status.Update(CopyToScratch(manifest->path));
    for (const auto& [number, file] : *tables)
      status.Update(CopyToScratch(file, fs::copy_options::create_symlinks));
    return status;
  }

  absl::Status RebuildManifest(const NumberedFiles& tables) {
    Alarm(
        "the manifest is missing or damaged, and is rebuilt from the files: a table or a log that is missing "
        "too "
        "goes unnoticed");
    Manifest unknown;
    // The tables may hold any change, so no gap in the logs proves a loss.
    unknown.last_sequence = INT64_MAX;
    const absl::StatusOr<LogReport> report = InspectLogs(source_.path(), unknown);
    if (!report.ok()) return report.status();
    if (tables.empty() && report->logs.empty())
      return absl::NotFoundError(absl::StrCat("there is no store in ", Quoted(source_.path())));
    absl::Status status = CopyLogs(*report);
    for (const auto& [number, file] : tables) {
      const absl::StatusOr<bool> intact = IsTableIntact(file);
      if (!intact.ok()) return intact.status();
      if (*intact) status.Update(CopyToScratch(file, fs::copy_options::create_symlinks));
      if (!*intact)
        Alarm(absl::StrCat("the table ", Quoted(file), " is damaged or unfinished, and is left out"));
    }
    return status.ok() ? ToStatus(rocksdb::RepairDB(scratch_, ScratchOptions()), scratch_) : status;
  }

  // Copies every intact commit, also those that follow damage.
  absl::Status CopyLogs(const LogReport& report) {
    for (const std::string& error : report.errors) Alarm(error);
    findings_.insert(findings_.end(), report.findings.begin(), report.findings.end());
    absl::Status status;
    for (const LogReport::Log& log : report.logs) {
      const auto copy = [&](std::string_view commit) {
        status.Update(AppendToLog(scratch_ / log.path.filename(), commit));
      };
      status.Update(ReadLog(log.path, copy).status());
    }
    return status;
  }

  absl::Status OpenScratchFolder() {
    const absl::StatusOr<DamageList> known = DamageList::Read(source_.path());
    if (!known.ok()) Alarm("the list of lost keys cannot be read, so older values may stand in for them");
    absl::StatusOr<DamageList> damage = DamageList::Read(scratch_);
    if (!damage.ok()) return damage.status();
    if (absl::Status copied = damage->Add(known.value_or(DamageList()).ranges()); !copied.ok()) return copied;
    absl::StatusOr<DataFolder> folder = DataFolder::Lock(scratch_);
    if (!folder.ok()) return folder.status();
    database_ = std::make_unique<Database>(*std::move(folder), ScratchOptions(), *std::move(damage),
                                           Database::Mode::kSalvage);
    return database_->Open();
  }

  const DataFolder source_;
  const fs::path scratch_;
  std::unique_ptr<Database> database_;
  std::vector<Finding> findings_;
};

}  // namespace

absl::StatusOr<Salvage> OpenRocksDbForSalvage(const std::string& folder, const SalvageOptions& options) {
  absl::StatusOr<DataFolder> source = DataFolder::Lock(folder);
  if (!source.ok()) return source.status();
  std::error_code error;
  std::string scratch = fs::temp_directory_path(error) / "waybill-salvage-XXXXXX";
  if (error || ::mkdtemp(scratch.data()) == nullptr)
    return FileError(error ? error.value() : errno, "create", scratch);
  auto reader = std::make_unique<SalvageReader>(*std::move(source), scratch);
  absl::StatusOr<std::vector<Finding>> findings = reader->Open(options);
  if (!findings.ok()) return findings.status();
  return Salvage{.reader = std::move(reader), .findings = *std::move(findings)};
}

}  // namespace waybill::store
