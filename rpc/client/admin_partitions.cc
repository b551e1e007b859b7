// The admin client's requests about partitions.

#include <cstdint>
#include <string>
#include <utility>

#include "waybill/admin.h"

namespace waybill {
namespace {

absl::StatusOr<admin::PartitionMap> AskForMap(const Admin& admin, admin::Request request) {
  absl::StatusOr<admin::Response> response = admin.Ask(std::move(request));
  if (!response.ok()) return response.status();
  return std::move(*response->mutable_partition_map());
}

}  // namespace

absl::StatusOr<admin::PartitionMap> Admin::ListPartitions(std::string application) const {
  admin::Request request;
  request.set_list_partitions(std::move(application));
  return AskForMap(*this, std::move(request));
}

absl::StatusOr<admin::PartitionMap> Admin::MovePartition(std::string application, uint32_t partition,
                                                         std::string to) const {
  admin::Request request;
  request.mutable_move_partition()->set_application(std::move(application));
  request.mutable_move_partition()->set_partition(partition);
  request.mutable_move_partition()->set_node(std::move(to));
  return AskForMap(*this, std::move(request));
}

absl::StatusOr<admin::PartitionMap> Admin::BalancePartitions(std::string application) const {
  admin::Request request;
  request.set_balance_partitions(std::move(application));
  return AskForMap(*this, std::move(request));
}

}  // namespace waybill
