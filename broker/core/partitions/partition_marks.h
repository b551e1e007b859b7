// Which partition a message belongs to, and what it carries on its way there.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "broker/core/now.h"
#include "waybill/message.pb.h"

namespace waybill::core {

// The method of a storage::PartitionControl.
inline constexpr const char* kPartitionControlMethod = "waybill.Partitions/Control";

// Stored state depends on this function, so it must never change.
uint32_t PartitionOfKey(std::string_view key, int partitions);
// For a message without a key, by the id of its request.
uint32_t PartitionOfRequest(uint64_t stream, uint64_t number, int partitions);
// Nothing if the message may run on any node. A step follows its run, and an undo its request.
std::optional<uint32_t> PartitionOf(const wire::Message& message, int partitions);

// Gives the message its mark, unless it has one. It then waits in the default FIFO of any queue.
void AddMark(wire::Message& message);
// Moves a due time that lies ahead into the mark, so that the message waits on the owner's node alone.
void MoveDueTimeIntoMark(wire::Message& message, Millis now);
void RemoveMark(wire::Message& message);

// For a control message: whether it only follows the calls of the node in its id.
bool LeafMaySend(const wire::Message& message);

// Addresses an undo to its real destination, if another node has sent it to `node` for that.
void UnwrapRelayedUndo(wire::Message& message, const std::string& node);

}  // namespace waybill::core
