#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "broker/core/calls/direct_calls.h"
#include "broker/core/partitions/partition_context.h"

namespace waybill::core {

// Finds the node for a direct call with a key, and keeps the call while its partition is on its way here.
// Direct calls have no order, so they go to the newest owner that this node knows.
class PartitionCalls final : public DirectTarget {
 public:
  using Handler = std::function<void(const CallKey&, wire::Message&&)>;

  // `handler` routes a call again.
  PartitionCalls(PartitionContext& context, const Handler& handler) : context_(context), handler_(handler) {}

  // Marks the call for that node, or unmarks it for this one. Empty if it must wait here.
  std::string Address(wire::Message& call) const;
  void Hold(const CallKey& caller, wire::Message&& call);
  // Passes on the calls that need wait no longer.
  void Step();

  wire::Progress Withdraw(uint64_t token) override;
  void PassOn(uint64_t /*token*/, wire::StreamPart&& /*part*/) override {}

 private:
  struct Waiting {
    CallKey caller;
    wire::Message call;
    Millis deadline;
    size_t weight;
  };

  PartitionContext& context_;
  const Handler& handler_;
  std::map<uint64_t, Waiting> waiting_;
  uint64_t last_token_ = 0;
  size_t weight_ = 0;
};

}  // namespace waybill::core
