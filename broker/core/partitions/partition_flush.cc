#include "broker/core/partitions/partition_flush.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/queue/queue_id.h"

namespace waybill::core {

std::vector<std::string> PartitionFlush::Unflushed() const {
  std::vector<std::string> nodes;
  if (!context_.record.must_flush() || !context_.declared) return nodes;
  for (const std::string& node : context_.declared->nodes()) {
    const bool may_have_calls =
        context_.deps.network.adverts().FindApplication(node, context_.name) != nullptr ||
        std::ranges::count(context_.record.partitions(), node, &storage::Partition::owner) > 0;
    if (node != context_.self() && may_have_calls &&
        std::ranges::count(context_.record.flushed(), node) == 0 && !context_.IsLeaf(node))
      nodes.push_back(node);
  }
  return nodes;
}

std::string PartitionFlush::WaitingFor() const {
  const std::vector<std::string> nodes = Unflushed();
  if (nodes.empty()) return "";
  if (const std::string queue = QueueWithEarlier(nodes[0]); !queue.empty() && CanAnswer(nodes[0]))
    return absl::StrCat("node \"", context_.self(),
                        "\" holds its calls until the earlier messages in its queue ", queue, " have left");
  return absl::StrCat("node \"", context_.self(), "\" holds its calls until node \"", nodes[0],
                      "\" is connected, has `partitions` in its file, and has passed on the earlier ones");
}

// A Flush would overtake events, and calls that wait with another priority or tenant.
std::string PartitionFlush::QueueWithEarlier(const std::string& node) const {
  const auto subscribes = [&](const std::string& listed) {
    const wire::Profile::Application* hosted =
        context_.deps.network.adverts().FindApplication(listed, context_.name);
    return hosted != nullptr && !hosted->subscriptions().empty();
  };
  std::vector<std::string> names{QueueId::ForKeyed(context_.name, node).name};
  if (std::ranges::any_of(context_.declared->nodes(), subscribes)) {
    const std::string& next = context_.deps.network.routing_table().NextHop(node, /*pinned=*/true);
    for (const wire::Rule rule : {wire::PERSISTENT, wire::TRANSIENT})
      names.push_back(QueueId::ForEvents(next, rule).name);
  }
  for (const std::string& name : names) {
    const Queue* queue = context_.deps.queues.registry.Find(name);
    const Millis oldest = queue == nullptr ? 0 : queue->counters().OldestAt(context_.deps.now.wall);
    if (oldest != 0 && oldest <= began_at_) return name;
  }
  return "";
}

bool PartitionFlush::CanAnswer(const std::string& node) const {
  const wire::PartitionAdvert* advert = context_.AdvertOf(node);
  return advert != nullptr && advert->map_id() == context_.record.map_id() &&
         context_.deps.network.routing_table().IsReachable(node);
}

void PartitionFlush::Ask(Wakeup& wakeup) {
  constexpr Millis kCheckInterval = 100;
  const Millis now = context_.deps.now.steady;
  if (began_at_ == 0 || began_at_ > context_.deps.now.wall) began_at_ = context_.deps.now.wall;
  const std::vector<std::string> nodes = Unflushed();
  for (const std::string& node : nodes) {
    if (!CanAnswer(node) || !QueueWithEarlier(node).empty() || !timers_[node].Fire(now)) continue;
    Control control = context_.NewControl(0);
    control.mutable_flush();
    context_.Send(node, control);
  }
  if (!nodes.empty()) return wakeup.AtSteady(now + kCheckInterval);
  context_.record.clear_must_flush();
  context_.record.clear_flushed();
  context_.OnChanged();
}

void PartitionFlush::OnFlushed(const std::string& from) {
  if (std::ranges::count(Unflushed(), from) == 0) return;
  context_.record.add_flushed(from);
  context_.OnChanged();
}

// The markers on their way count for those who had asked before they left. They are repeated in case one is
// lost.
void PartitionFlush::OnFlush(const std::string& from) {
  if (!askers_.contains(from)) (round_ == 0 ? askers_ : next_askers_).insert(from);
  unmarked_ = unanswered_;
  context_.owner.Schedule();
}

void PartitionFlush::OnMarkerArrived(const Control& control) {
  if (control.transfer() != round_) return;
  unanswered_.erase(control.partition());
  unmarked_.erase(control.partition());
  context_.owner.Schedule();
}

void PartitionFlush::Answer() {
  if (round_ == 0) {
    if (router_.HasUnsorted()) return;
    round_ = context_.deps.random() | 1;
    for (uint32_t number = 0; std::cmp_less(number, context_.count()); ++number) {
      if (context_.partition(number).has_relayed()) unanswered_.insert(number);
    }
    unmarked_ = unanswered_;
  }
  for (const uint32_t number : std::exchange(unmarked_, {}))
    router_.HoldsBack(number) ? void(unmarked_.insert(number)) : router_.SendMarker(number, round_);
  if (!unanswered_.empty()) return;
  Control answer = context_.NewControl(0);
  answer.mutable_flushed();
  for (const std::string& node : std::exchange(askers_, {})) context_.Send(node, answer);
  round_ = 0;
  askers_.swap(next_askers_);
  if (!askers_.empty()) context_.owner.Schedule();
}

void PartitionFlush::Step(Wakeup& wakeup) {
  if (context_.record.must_flush()) Ask(wakeup);
  if (!askers_.empty()) Answer();
}

}  // namespace waybill::core
