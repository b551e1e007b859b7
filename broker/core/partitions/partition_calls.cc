#include "broker/core/partitions/partition_calls.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/partitions/partition_marks.h"
#include "rpc/wire/limits.h"

namespace waybill::core {

std::string PartitionCalls::Address(wire::Message& call) const {
  if (!context_.has_map()) return context_.declared ? "" : context_.self();
  const storage::Partition& partition = context_.partition(*PartitionOf(call, context_.count()));
  if (partition.role() == storage::Partition::ACTIVE) {
    call.clear_partition();
    return context_.self();
  }
  std::string node = partition.owner();
  uint64_t epoch = partition.epoch();
  if (!partition.handovers().empty() && partition.handovers().rbegin()->next_epoch() > epoch) {
    node = partition.handovers().rbegin()->node();
    epoch = partition.handovers().rbegin()->next_epoch();
  }
  // A call for a later epoch has overtaken the partition.
  if (node == context_.self() || call.partition().epoch() > epoch ||
      partition.role() == storage::Partition::IMPORTING)
    return "";
  call.mutable_partition()->set_epoch(epoch);
  call.set_routed(true);
  return node;
}

void PartitionCalls::Hold(const CallKey& caller, wire::Message&& call) {
  constexpr size_t kMaxWeight = 64 * kMiB;
  DirectCalls& calls = context_.deps.calls;
  if (call.streaming() != wire::UNARY || weight_ >= kMaxWeight) {
    return calls.Fail(
        caller,
        absl::UnavailableError(absl::StrCat("the partition of the call's key has not yet arrived on node \"",
                                            context_.self(), "\"; call again")),
        wire::DID_NOT_RUN);
  }
  call.set_destination(absl::StrCat(context_.name, "@", context_.self()));
  const size_t weight = wire::Weight(call);
  const Millis budget = call.ttl_ms();
  calls.Open(caller, budget, *this, ++last_token_);
  waiting_.emplace(last_token_, Waiting{caller, std::move(call), context_.deps.now.steady + budget, weight});
  weight_ += weight;
}

wire::Progress PartitionCalls::Withdraw(uint64_t token) {
  weight_ -= waiting_.extract(token).mapped().weight;
  return wire::DID_NOT_RUN;
}

void PartitionCalls::Step() {
  const Millis now = context_.deps.now.steady;
  for (auto next = waiting_.begin(); next != waiting_.end();) {
    const auto current = next++;
    if (current->second.deadline <= now || Address(current->second.call).empty()) continue;
    Waiting ready = std::move(waiting_.extract(current).mapped());
    weight_ -= ready.weight;
    context_.deps.calls.Release(ready.caller);
    ready.call.set_ttl_ms(ready.deadline - now);
    handler_(ready.caller, std::move(ready.call));
  }
}

}  // namespace waybill::core
