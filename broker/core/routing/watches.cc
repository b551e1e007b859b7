#include "broker/core/routing/watches.h"

#include <algorithm>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "rpc/wire/digest.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/topics.h"

namespace waybill::core {
namespace {

constexpr size_t kMaxWatches = 1024;
constexpr size_t kMaxWatchedPayloadBytes = kMiB;
// For one watch's buffer, and for all of them.
constexpr size_t kMaxWatchWeight = 4 * kMiB;
constexpr size_t kMaxWeightOfWatches = 256 * kMiB;
// How long a watch lasts after the answer to its last poll.
constexpr Millis kWatchLease = 30'000;

}  // namespace

void Watches::Watch::DropFirst() {
  weight -= events.front()->weight;
  events.pop_front();
  ++first;
}

// The pattern is part of the key, so that a poll gets only what its own pattern was allowed.
void Watches::Poll(const wire::WatchPoll& poll, const AdminResponder& responder) {
  if (const absl::Status valid = wire::CheckTopicPattern(poll.pattern()); !valid.ok())
    return responder.Fail(valid);
  const std::string key = absl::StrCat(poll.watch(), " ", poll.pattern());
  auto found = watches_.find(key);
  if (found != watches_.end() && found->second.poll) Answer(found->second);
  if (poll.stop()) {
    if (found != watches_.end()) Remove(found);
    return responder.Answer({});
  }
  if (found == watches_.end()) {
    if (watches_.size() >= kMaxWatches) {
      return responder.Fail(absl::ResourceExhaustedError(
          absl::StrCat("node \"", deps_.settings.node, "\" is at its limit of ", kMaxWatches, " watches")));
    }
    found = watches_.emplace(key, Watch{.epoch = deps_.random() | 1}).first;
    wire::Subscription subscription;
    subscription.set_pattern(poll.pattern());
    tree_.Set(key, {std::move(subscription)});
  }
  Watch& watch = found->second;
  watch.poll =
      OpenPoll{responder, poll.has_nodes_digest() ? std::optional(poll.nodes_digest()) : std::nullopt};
  watch.due = deps_.now.steady;
  if (poll.epoch() == watch.epoch) {
    Confirm(watch, poll.after());
    if (watch.first - 1 <= poll.after()) watch.due += std::min(poll.wait_ms(), wire::kMaxPollWaitMs);
  }
  Schedule();
}

void Watches::Confirm(Watch& watch, uint64_t after) {
  if (after < watch.first)
    deps_.drops.set_watched_events(deps_.drops.watched_events() + watch.first - 1 - after);
  while (!watch.events.empty() && watch.first <= after) watch.DropFirst();
}

void Watches::Add(const wire::Message& envelope, const absl::Cord& payload) {
  const std::vector<std::string> matches = tree_.Match(envelope.topic(), envelope.method());
  if (matches.empty()) return;
  const auto event = std::make_shared<Event>();
  wire::Message& message = *event->content.mutable_message() = envelope;
  if (payload.size() <= kMaxWatchedPayloadBytes) {
    absl::CopyCordToString(payload, message.mutable_payload());
  } else {
    event->content.set_omitted_bytes(payload.size());
  }
  event->weight = wire::Weight(message);
  const size_t limit = std::min(kMaxWatchWeight, kMaxWeightOfWatches / watches_.size());
  for (const std::string& key : matches) {
    Watch& watch = watches_.at(key);
    watch.events.push_back(event);
    watch.weight += event->weight;
    while (watch.weight > limit) watch.DropFirst();
    if (!watch.poll) continue;
    watch.due = deps_.now.steady;
    Schedule();
  }
}

void Watches::OnTopologyChanged() {
  nodes_.clear();
  if (!watches_.empty()) Schedule();
}

bool Watches::LacksNodes(const OpenPoll& poll) {
  if (!poll.nodes_digest) return false;
  if (nodes_.empty()) {
    nodes_.push_back(deps_.settings.node);
    const RoutingTable& table = deps_.network.routing_table();
    for (const auto& [node, links] : table.graph()) {
      if (node != deps_.settings.node && table.IsReachable(node)) nodes_.push_back(node);
    }
    nodes_digest_ = wire::Digest({absl::StrJoin(nodes_, " ")});
  }
  return *poll.nodes_digest != nodes_digest_;
}

// The answer leaves after the next commit, so a watcher sees no event that a crash could undo.
void Watches::Answer(Watch& watch) {
  wire::Answer answer;
  wire::WatchPage& page = *answer.mutable_watch_page();
  page.set_epoch(watch.epoch);
  page.set_first(watch.first);
  size_t weight = 0;
  for (auto event = watch.events.begin(); event != watch.events.end() && weight < wire::kPollPageBytes;
       ++event) {
    *page.add_events() = (*event)->content;
    weight += (*event)->weight;
  }
  if (LacksNodes(*watch.poll)) {
    page.mutable_nodes()->Assign(nodes_.begin(), nodes_.end());
    page.set_nodes_digest(nodes_digest_);
  }
  watch.poll->responder.Pass(std::move(answer));
  watch.poll.reset();
  watch.due = deps_.now.steady + kWatchLease;
}

Watches::WatchMap::iterator Watches::Remove(WatchMap::iterator watch) {
  tree_.Set(watch->first, {});
  return watches_.erase(watch);
}

void Watches::Step(Wakeup& wakeup) {
  for (auto next = watches_.begin(); next != watches_.end();) {
    Watch& watch = next->second;
    const bool is_due = watch.due <= deps_.now.steady;
    if (!watch.poll && is_due) {
      next = Remove(next);
      continue;
    }
    if (watch.poll && (is_due || !watch.events.empty() || LacksNodes(*watch.poll))) Answer(watch);
    wakeup.AtSteady(watch.due);
    ++next;
  }
}

}  // namespace waybill::core
