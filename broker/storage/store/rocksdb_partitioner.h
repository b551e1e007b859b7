#pragma once

#include <rocksdb/sst_partitioner.h>

#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace waybill::store {

// Tells compactions where to end one table and start the next: between kinds of keys, and at the edges of
// deeper tables that hold a backlog. A queue's tombstones then lie in one table for each table of its values,
// and freeing those values rewrites nothing. Otherwise one table would span the queue from the tombstones at
// its head to the new values at its tail, and compacting it would rewrite all that lies between. Thread-safe.
class TablePartitionerFactory final : public rocksdb::SstPartitionerFactory {
 public:
  struct Edge {
    // The first key of a table, or the first after it.
    std::string key;
    int level = 0;
  };

  void SetEdges(std::vector<Edge> edges);

  const char* Name() const override { return "WaybillTablePartitioner"; }
  std::unique_ptr<rocksdb::SstPartitioner> CreatePartitioner(
      const rocksdb::SstPartitioner::Context& context) const override;

 private:
  mutable std::mutex mutex_;
  std::vector<Edge> edges_;
};

}  // namespace waybill::store
