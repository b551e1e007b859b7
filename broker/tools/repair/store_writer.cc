#include "broker/tools/repair/store_writer.h"

namespace waybill::repair {

void StoreWriter::Put(std::string_view key, std::string_view value) {
  constexpr size_t kBatchBytes = size_t{1} << 20;
  batch_[std::string(key)] = value;
  bytes_ += key.size() + value.size();
  if (bytes_ >= kBatchBytes) Commit().IgnoreError();
}

absl::Status StoreWriter::Commit() {
  if (status_.ok()) status_ = store_.Commit(batch_);
  if (status_.ok()) store_.Reclaim(/*urgent=*/false);
  batch_.clear();
  bytes_ = 0;
  return status_;
}

}  // namespace waybill::repair
