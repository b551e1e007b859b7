#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "broker/core/partitions/partition_context.h"

namespace waybill::core {

// Accepts transfers of partitions, and stores their parts. State and journals go where they will stay, since
// nothing reads them before the partition is active. Runs and messages are staged for the PartitionImporter.
class PartitionReceiver {
 public:
  explicit PartitionReceiver(PartitionContext& context) : context_(context) {}

  void OnOffer(const Control& control, const std::string& from);
  void OnSync(const Control& control, const std::string& from);
  // Fails for one that has come before its turn, and then changes nothing.
  absl::Status OnPart(Control& control, const std::string& from);
  void OnHandedOver(const Control& control, const std::string& from);
  void OnAbort(const Control& control, const std::string& from);

 private:
  Control::Ready Judge(const Control& control) const;
  // Its index in Partition.incoming, or -1.
  int Find(const Control& control, const std::string& from) const;
  bool IsOvertaken(const Control& control, const std::string& from) const;
  void StoreKept(storage::MovedItem::Kept& kept);
  void StoreFirstCalls(uint32_t number, const Control::Part& part);
  void Store(uint32_t number, storage::MovedItem& item);

  PartitionContext& context_;
};

}  // namespace waybill::core
