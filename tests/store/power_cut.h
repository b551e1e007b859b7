#pragma once

#include <memory>

namespace rocksdb {
class Env;
}  // namespace rocksdb

namespace waybill::store {

// A disk whose power a test can cut. Killing a process proves nothing about fsync, since the kernel still
// writes what it was given. Thread-safe; must outlive the stores that use it.
//
//   PowerCut power;
//   auto store = OpenRocksDb(folder, {.env = power.env()});
//   power.Cut();       // The store's commits fail from here on. Destroy it.
//   power.Restore();   // Then open it again.
class PowerCut {
 public:
  PowerCut();
  ~PowerCut();

  rocksdb::Env* env() const { return env_.get(); }

  // Drops every byte that was not synced, and every new file whose folder was not.
  void Cut();

  // Lets writes through again. No store from before the cut may still be open. Harmless with the power on.
  void Restore();

 private:
  class Disk;

  std::shared_ptr<Disk> disk_;
  std::unique_ptr<rocksdb::Env> env_;
};

}  // namespace waybill::store
