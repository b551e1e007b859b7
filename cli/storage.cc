#include "cli/storage.h"

#include "broker/store/memory_store.h"
#include "broker/store/rocksdb_store.h"

namespace waybill::cli {

using config::Config;

absl::Status CheckStorage(const Config& config) {
  if (config.storage != Config::Storage::kSql) return absl::OkStatus();
  return absl::UnimplementedError("this waybill was built without SQL storage");
}

absl::StatusOr<std::unique_ptr<store::Store>> OpenStore(const Config& config) {
  if (config.storage == Config::Storage::kMemory) return std::make_unique<store::MemoryStore>();
  return store::OpenRocksDb(config.data);
}

bool IsWorthWaitingFor(const Config& config) { return config.storage == Config::Storage::kSql; }

std::string DescribeStorage(const Config& config) {
  return config.storage == Config::Storage::kMemory ? "memory, and loses them when it stops" : config.data;
}

}  // namespace waybill::cli
