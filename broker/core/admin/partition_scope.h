// What an admin request is about, and where a partitioned application has such things.
#pragma once

#include <compare>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "broker/core/queue/queue_registry.h"
#include "broker/core/topology/network.h"
#include "waybill/admin.pb.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

struct PartitionContext;

// It points into the request.
struct RequestScope {
  enum class Kind : uint8_t {
    // Nothing that a partitioned application has on several nodes.
    kNode,
    // The state or the open runs of `keys`.
    kKeys,
    // One message, by its id.
    kMessage,
    // Messages, a page at a time.
    kMessages,
    // States, runs or ended sagas, a page at a time.
    kRecords,
    // A change that each node must make.
    kEveryNode,
  };

  Kind kind = Kind::kNode;
  // Null if the request has no such field.
  std::string* application = nullptr;
  std::string* cursor = nullptr;
  std::vector<std::string> keys{};
};

RequestScope ScopeOf(wire::Question& question);

// One queue, or one application's records, on one node. An empty name stands for all that the node has.
struct ApplicationPart {
  std::string name;
  std::string node;

  friend auto operator<=>(const ApplicationPart&, const ApplicationPart&) = default;
};
using ApplicationParts = std::set<ApplicationPart>;

// The same question, about that part.
wire::Question QuestionFor(const wire::Question& question, const ApplicationPart& part);

// The owners, the listed nodes that have joined, and former nodes while they can be reached: those keep the
// reports of ended runs.
std::set<std::string> NodesAtWork(const PartitionContext& context);

// Whether a neighbour takes the node for a leaf.
bool IsLeafNode(const Network& network, const std::string& node);

// Whether the queue is the application's own, or one in which its calls wait for their partition.
bool IsQueueOf(std::string_view queue, std::string_view application);
// Those of the second kind that have messages or dead letters.
std::vector<const Queue*> HoldingQueuesOf(const QueueRegistry& queues, const std::string& application);

}  // namespace waybill::core
