#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "broker/core/partitions/partition_deps.h"
#include "waybill/partition.pb.h"

namespace waybill::core {

using Control = storage::PartitionControl;

// False unless the message is a broker's, and the names in it are valid.
bool ParseControl(const wire::Message& envelope, const std::string& payload, Control& control);

// A `handed_over` with a transfer passes the calls, and may come before the parts. One without follows them.
inline bool AnnouncesLastPart(const Control& control) {
  return control.has_handed_over() && control.transfer() != 0;
}

// What the parts that serve one partitioned application share.
struct PartitionContext {
  const std::string& self() const { return deps.settings.node; }
  bool has_map() const { return record.map_id() != 0; }
  int count() const { return record.partitions_size(); }
  storage::Partition& partition(uint32_t number) {
    return *record.mutable_partitions(static_cast<int>(number));
  }
  const storage::Partition& partition(uint32_t number) const {
    return record.partitions(static_cast<int>(number));
  }

  // Whether the file has it as partitioned, and lists the node.
  bool Lists(const std::string& node) const;
  // Whether this node, or one of that node's neighbours, has it as a leaf.
  bool IsLeaf(const std::string& node) const;
  // Creates the application if this node lacks it.
  Application& application() const { return deps.applications.OpenForDeadLetter(name); }
  // Null unless that node has said something of the application.
  const wire::PartitionAdvert* AdvertOf(const std::string& node) const;

  // The record has changed, and the parts are to look at it again.
  void OnChanged();
  // It is only to be saved.
  void MarkUnsaved();

  Control NewControl(uint32_t number, uint64_t transfer = 0) const;
  // For this node itself, it goes to `local_controls`.
  void Send(const std::string& node, const Control& control);

  // Ends the streaming calls of the partition or, without one, of all. Returns whether all their other
  // handlers have ended too.
  bool DrainHandlers(std::optional<uint32_t> number) const;
  // Makes a message that has come for an active partition one of the application's queue.
  void Localize(wire::Message& message) const;
  // The caller's result will come from another node.
  void OnLeaving(const wire::Message& message, const std::string& node) const;
  // The start of a line in the log.
  std::string Describe(uint32_t number) const;

  const PartitionDeps& deps;
  const std::string name;
  Task& owner;
  storage::PartitionedApplication record{};
  bool is_unsaved = false;
  // Its settings in the file, if they have `partitions`.
  std::optional<admin::ApplicationSettings> declared{};
  std::deque<Control> local_controls{};
  // By partition, the epoch whose old owner has said that it has sent the last part.
  std::map<uint32_t, uint64_t> fully_sent{};
};

}  // namespace waybill::core
