#include "broker/tools/repair/read_only_folder.h"

#include <rocksdb/db.h>
#include <rocksdb/version.h>

#include <filesystem>
#include <optional>
#include <string_view>
#include <utility>

#include "broker/storage/store/data_folder.h"
#include "broker/storage/store/rocksdb_options.h"

namespace waybill::repair {
namespace {

class ReadOnlyFolder final : public store::Reader {
 public:
  explicit ReadOnlyFolder(std::string folder) : folder_(std::move(folder)) {}

  // No form of DB::OpenForReadOnly() is in both RocksDB 7 and 11.
  absl::Status Open() {
    const rocksdb::Options options = store::OptionsForQueues(UINT64_MAX);
#if ROCKSDB_MAJOR >= 10
    const rocksdb::Status status = rocksdb::DB::OpenForReadOnly(options, folder_, &db_);
#else
    rocksdb::DB* opened = nullptr;
    const rocksdb::Status status = rocksdb::DB::OpenForReadOnly(options, folder_, &opened);
    db_.reset(opened);
#endif
    return store::ToStatus(status, folder_);
  }

  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) const override {
    std::string value;
    const rocksdb::Status status = db_->Get({}, key, &value);
    if (status.IsNotFound()) return std::nullopt;
    if (!status.ok()) return store::ToStatus(status, folder_);
    return value;
  }

  absl::Status Scan(std::string_view begin, std::string_view end, Visitor visit) const override {
    const rocksdb::Slice upper_bound(end);
    rocksdb::ReadOptions options;
    options.iterate_upper_bound = &upper_bound;
    const std::unique_ptr<rocksdb::Iterator> iterator(db_->NewIterator(options));
    iterator->Seek(begin);
    while (iterator->Valid() && visit(iterator->key().ToStringView(), iterator->value().ToStringView()))
      iterator->Next();
    return store::ToStatus(iterator->status(), folder_);
  }

 private:
  const std::string folder_;
  std::unique_ptr<rocksdb::DB> db_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<store::Reader>> OpenFolderReadOnly(const std::string& folder) {
  std::error_code error;
  const bool has_store = std::filesystem::exists(std::filesystem::path(folder) / "CURRENT", error);
  if (error) return store::FileError(error.value(), "read", folder);
  if (!has_store) return nullptr;
  auto reader = std::make_unique<ReadOnlyFolder>(folder);
  if (absl::Status opened = reader->Open(); !opened.ok()) return opened;
  return reader;
}

}  // namespace waybill::repair
