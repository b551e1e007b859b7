#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "broker/core/application/back_off.h"
#include "broker/core/application/eligibility.h"
#include "broker/core/application/release.h"
#include "broker/core/effects.h"
#include "broker/core/now.h"
#include "broker/core/queue/entry.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// The messages of one delivery.
using DeliveryBatch = absl::InlinedVector<Entry*, 1>;

inline size_t WeightOf(const DeliveryBatch& batch) {
  size_t weight = 0;
  for (const Entry* entry : batch) weight += entry->weight;
  return weight;
}

// A connection that receives for an application.
struct Instance {
  // What it handles, or null.
  const wire::Offer::Method* Handler(const std::string& method) const;
  bool TakesMore() const;
  // How many deliveries it can run at once.
  size_t workers() const {
    return std::max<size_t>(credit.workers() != 0 ? credit.workers() : credit.window(), 1);
  }

  ConnectionId connection = 0;
  std::string description;
  // By the wall clock.
  Millis since = 0;
  // False while its schema is checked, and once its offer is refused or withdrawn.
  bool active = false;
  // Not null while it is active.
  std::shared_ptr<const Release> release;
  // The number of its schema's version, or zero.
  uint32_t schema_version = 0;
  bool takes_anything = false;
  // Whether it may be sent Delivery.next_payloads.
  bool takes_runs = false;
  bool takes_streams = false;
  // Non-zero for a router.
  size_t router_batch = 0;
  std::map<std::string, wire::Offer::Method, std::less<>> methods;
  wire::RetryPolicy retry;
  wire::Credit credit;
  // Whether it may hold more than it can start.
  bool may_buffer = true;
  BackOff back_off;

  // Queued deliveries without an outcome, by token.
  absl::btree_map<uint64_t, DeliveryBatch> held;
  size_t held_bytes = 0;
  // The one of those that is a suspect, or zero.
  uint64_t suspect_token = 0;
  // The commit that its latest queued delivery has waited for.
  uint64_t needed_commit = 0;
  size_t direct_calls = 0;
  // Those of the direct calls that stream. They occupy no worker.
  size_t streams = 0;
  size_t direct_bytes = 0;
};

// An application's instances, and which of them gets the next piece of work.
class Instances {
 public:
  // The instance is not active afterwards.
  Instance& Offer(ConnectionId connection, const wire::Offer& offer);
  Instance* Find(ConnectionId connection);
  // Null if the instance does not hold it.
  const DeliveryBatch* FindDelivery(ConnectionId connection, uint64_t token);
  void Remove(ConnectionId connection) { instances_.erase(connection); }

  bool empty() const { return instances_.empty(); }
  const std::map<ConnectionId, Instance>& all() const { return instances_; }
  const Eligibility& eligibility() const { return eligibility_; }
  void SetEligibility(Eligibility eligibility) { eligibility_ = std::move(eligibility); }
  size_t CountActive() const;
  size_t CountHeld() const;
  // The first active one that handles `method`, the first active one, or null.
  const Instance* AnyWith(const std::string& method) const;
  const Instance* AnyActive() const;
  bool AnyTakesStreams(const std::string& method) const;
  // Whether some instance may get the message, now or when it has room.
  bool AnyMayGet(const Entry& entry) const;
  bool AnyTakesMore() const;
  // The same, but for routers.
  bool AnyHandlerTakesMore() const;
  bool AnyHolds() const;
  bool AnyWithoutBackOff() const;
  void StepBackOffs(Millis now, Wakeup& wakeup);
  // Under a rate, instances get only what they can start at once, since a buffer would start in a burst.
  void SetMayBuffer(bool may_buffer);
  // Calls `visit` with each queued delivery that has no outcome.
  void ForEachHeld(absl::FunctionRef<void(const DeliveryBatch&)> visit) const;
  void Describe(admin::ApplicationStatus& status) const;

  // The least busy one that can take the message now, or null. Equals take turns. If `preferred` can take it,
  // that is the one.
  Instance* PickForQueued(const Entry& entry, ConnectionId preferred = 0);
  Instance* PickForDirect(const wire::Message& call, const std::vector<ConnectionId>& excluded);

 private:
  bool Handles(const Instance& instance, const std::string& method) const;
  bool MayGet(const Instance& instance, const Entry& entry) const;
  template <typename Load>
  Instance* Pick(Load load);

  std::map<ConnectionId, Instance> instances_;
  Eligibility eligibility_;
  ConnectionId last_picked_ = 0;
  bool may_buffer_ = true;
};

}  // namespace waybill::core
