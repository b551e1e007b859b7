#pragma once

#include <rocksdb/db.h>
#include <rocksdb/version.h>

#include <memory>
#include <string>

namespace waybill::store {

// No form of DB::Open() is in both RocksDB 7 and 11.
inline rocksdb::Status OpenDatabase(const rocksdb::Options& options, const std::string& path,
                                    std::unique_ptr<rocksdb::DB>& db) {
#if ROCKSDB_MAJOR >= 10
  return rocksdb::DB::Open(options, path, &db);
#else
  rocksdb::DB* opened = nullptr;
  rocksdb::Status status = rocksdb::DB::Open(options, path, &opened);
  db.reset(opened);
  return status;
#endif
}

}  // namespace waybill::store
