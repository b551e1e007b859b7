#include "broker/storage/store/rocksdb_partitioner.h"

#include <algorithm>
#include <string_view>
#include <utility>

namespace waybill::store {
namespace {

// Keys that are scattered over a large store would otherwise get a table each.
constexpr int kMaxCutsAtEdges = 64;

bool IsSameKind(const rocksdb::Slice& first, const rocksdb::Slice& second) {
  return first.ToStringView().substr(0, 1) == second.ToStringView().substr(0, 1);
}

class TablePartitioner final : public rocksdb::SstPartitioner {
 public:
  explicit TablePartitioner(std::vector<std::string> sorted_edges) : edges_(std::move(sorted_edges)) {}

  const char* Name() const override { return "WaybillTablePartitioner"; }

  rocksdb::PartitionerResult ShouldPartition(const rocksdb::PartitionerRequest& request) override {
    if (!IsSameKind(*request.prev_user_key, *request.current_user_key)) return rocksdb::kRequired;
    const auto edge = std::ranges::upper_bound(edges_, request.prev_user_key->ToStringView(), std::less());
    const bool crosses_edge = edge != edges_.end() && *edge <= request.current_user_key->ToStringView();
    return crosses_edge && cuts_at_edges_++ < kMaxCutsAtEdges ? rocksdb::kRequired : rocksdb::kNotRequired;
  }

  bool CanDoTrivialMove(const rocksdb::Slice& first_key, const rocksdb::Slice& last_key) override {
    return IsSameKind(first_key, last_key);
  }

 private:
  const std::vector<std::string> edges_;
  int cuts_at_edges_ = 0;
};

}  // namespace

void TablePartitionerFactory::SetEdges(std::vector<Edge> edges) {
  std::ranges::sort(edges, {}, &Edge::key);
  const std::scoped_lock lock(mutex_);
  edges_ = std::move(edges);
}

std::unique_ptr<rocksdb::SstPartitioner> TablePartitionerFactory::CreatePartitioner(
    const rocksdb::SstPartitioner::Context& context) const {
  std::vector<std::string> deeper;
  const std::scoped_lock lock(mutex_);
  for (const Edge& edge : edges_) {
    if (edge.level > context.output_level) deeper.push_back(edge.key);
  }
  return std::make_unique<TablePartitioner>(std::move(deeper));
}

}  // namespace waybill::store
