#include "tests/store/power_cut.h"

#include <rocksdb/env.h>
#include <rocksdb/file_system.h>

#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <utility>

namespace waybill::store {
namespace {

using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;

struct Progress {
  uint64_t written = 0;
  uint64_t synced = 0;
  // Whether the folder's entry for the file is durable.
  bool listed = false;
};

// Every change to the disk goes through here, so that a cut falls between two of them.
class PowerSupply {
 public:
  IOStatus WhileOn(const auto& change) {
    const std::scoped_lock lock(mutex_);
    return on_ ? change() : IOStatus::IOError("the power is cut");
  }

  void SwitchOff(const auto& damage) {
    const std::scoped_lock lock(mutex_);
    on_ = false;
    damage();
  }

  void SwitchOn() {
    const std::scoped_lock lock(mutex_);
    on_ = true;
  }

 private:
  std::mutex mutex_;
  bool on_ = true;
};

// Syncs are only recorded: the real disk keeps its power.
class File final : public rocksdb::FSWritableFileOwnerWrapper {
 public:
  File(std::unique_ptr<rocksdb::FSWritableFile> file, PowerSupply& power, std::shared_ptr<Progress> progress)
      : FSWritableFileOwnerWrapper(std::move(file)), power_(power), progress_(std::move(progress)) {}

  IOStatus Append(const rocksdb::Slice& data, const IOOptions& options, IODebugContext* debug) override {
    return power_.WhileOn([&] {
      progress_->written += data.size();
      return FSWritableFileOwnerWrapper::Append(data, options, debug);
    });
  }
  IOStatus Append(const rocksdb::Slice& data, const IOOptions& options,
                  const rocksdb::DataVerificationInfo& /*info*/, IODebugContext* debug) override {
    return Append(data, options, debug);
  }
  IOStatus Sync(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
    return power_.WhileOn([&] {
      progress_->synced = progress_->written;
      return IOStatus::OK();
    });
  }
  IOStatus Fsync(const IOOptions& options, IODebugContext* debug) override { return Sync(options, debug); }

  // Closing a preallocated file sets its length, which would undo a cut.
  void SetPreallocationBlockSize(size_t /*size*/) override {}

 private:
  PowerSupply& power_;
  const std::shared_ptr<Progress> progress_;
};

class Folder final : public rocksdb::FSDirectory {
 public:
  explicit Folder(std::function<IOStatus()> sync) : sync_(std::move(sync)) {}

  IOStatus Fsync(const IOOptions& /*options*/, IODebugContext* /*debug*/) override { return sync_(); }
  IOStatus Close(const IOOptions& /*options*/, IODebugContext* /*debug*/) override { return IOStatus::OK(); }

 private:
  const std::function<IOStatus()> sync_;
};

}  // namespace

// One folder on a journalling file system. Deleting and renaming are durable at once, and a rename takes
// earlier new entries with it.
class PowerCut::Disk final : public rocksdb::FileSystemWrapper {
 public:
  Disk() : FileSystemWrapper(rocksdb::FileSystem::Default()) {}

  const char* Name() const override { return "PowerCut"; }

  IOStatus NewWritableFile(const std::string& path, const rocksdb::FileOptions& options,
                           std::unique_ptr<rocksdb::FSWritableFile>* file, IODebugContext* debug) override {
    return power_.WhileOn([&] {
      IOStatus status = target()->NewWritableFile(path, options, file, debug);
      if (!status.ok()) return status;
      files_[path] = std::make_shared<Progress>();
      *file = std::make_unique<File>(std::move(*file), power_, files_[path]);
      return status;
    });
  }

  IOStatus NewDirectory(const std::string& /*path*/, const IOOptions& /*options*/,
                        std::unique_ptr<rocksdb::FSDirectory>* folder, IODebugContext* /*debug*/) override {
    *folder = std::make_unique<Folder>([this] { return power_.WhileOn([this] { return SyncEntries(); }); });
    return IOStatus::OK();
  }

  IOStatus DeleteFile(const std::string& path, const IOOptions& options, IODebugContext* debug) override {
    return power_.WhileOn([&] {
      files_.erase(path);
      return target()->DeleteFile(path, options, debug);
    });
  }

  IOStatus RenameFile(const std::string& from, const std::string& to, const IOOptions& options,
                      IODebugContext* debug) override {
    return power_.WhileOn([&] {
      IOStatus status = target()->RenameFile(from, to, options, debug);
      if (!status.ok()) return status;
      if (const auto moved = files_.extract(from)) files_[to] = moved.mapped();
      return SyncEntries();
    });
  }

  void Cut() {
    power_.SwitchOff([this] {
      for (const auto& [path, progress] : std::exchange(files_, {})) {
        if (progress->listed) {
          std::filesystem::resize_file(path, progress->synced);
        } else {
          std::filesystem::remove(path);
        }
      }
    });
  }

  void Restore() { power_.SwitchOn(); }

 private:
  IOStatus SyncEntries() {
    for (const auto& [path, progress] : files_) progress->listed = true;
    return IOStatus::OK();
  }

  PowerSupply power_;
  // The files written since the last cut, by path. Guarded by `power_`.
  std::map<std::string, std::shared_ptr<Progress>> files_;
};

PowerCut::PowerCut() : disk_(std::make_shared<Disk>()), env_(rocksdb::NewCompositeEnv(disk_)) {}
PowerCut::~PowerCut() = default;

void PowerCut::Cut() { disk_->Cut(); }
void PowerCut::Restore() { disk_->Restore(); }

}  // namespace waybill::store
