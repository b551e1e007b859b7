#include "tests/simulation/workload.h"

#include "absl/strings/str_cat.h"

namespace waybill::simulation {

using Path = Call::Path;

void Workload::DrawPath(Call& call) {
  const bool one_way = call.interest == wire::ONE_WAY;
  const int64_t draw = world_.Between(0, 99);
  if (draw < 10 && one_way) call.path = Path::kEvent;
  if (draw >= 10 && draw < 13 && one_way) call.path = Path::kCopyingRoute;
  if (draw >= 13 && draw < 21) call.path = Path::kBalancingRoute;
  if (draw >= 21 && draw < 29 && call.rule != wire::DIRECT) call.path = Path::kRouter;
  if (call.path == Path::kCopyingRoute) call.copies = options_.nodes;
  if (call.path != Path::kAddress && call.path != Path::kRouter) call.to.clear();
}

// It is drawn apart from the key, so the calls of one key have all kinds of priorities and tenants.
void Workload::DrawFifo(Call& call) {
  if (!options_.flow_control) return;
  if (world_.Chance(40)) call.priority = static_cast<wire::Priority>(world_.Between(wire::LOW, wire::URGENT));
  if (world_.Chance(60)) call.tenant = absl::StrCat("t", world_.Between(0, 2));
}

void Workload::DrawThrottleAndDebounce(Call& call) {
  if (!options_.flow_control || call.rule == wire::DIRECT) return;
  if (call.retries > 0 && world_.Chance(25)) {
    call.throttle = world_.Chance(50) ? wire::Outcome::THIS_INSTANCE : wire::Outcome::ALL_INSTANCES;
    call.retry_after = world_.Between(1, 200);
  }
  call.debounced =
      call.rule == wire::PERSISTENT && call.path == Path::kAddress && !call.key.empty() && world_.Chance(20);
  if (call.debounced) call.delay = 1000;
}

// While dead letters hold their keys, they are retried until none is left. So nothing may then fail for good,
// or expire and come back out of its order.
Call Workload::Draw(Cluster::Site& from, Cluster::Site& to) {
  Call call{.from = from.machine.name(), .to = to.machine.name()};
  if (world_.Chance(20)) call.rule = world_.Chance(50) ? wire::TRANSIENT : wire::DIRECT;
  if (world_.Chance(60)) call.key = absl::StrCat("k", world_.Between(0, 2));
  if (call.rule == wire::DIRECT || world_.Chance(30))
    call.interest = call.rule == wire::DIRECT || world_.Chance(75) ? wire::AWAIT_RESULT : wire::KEEP_RESULT;
  DrawPath(call);
  if (call.rule != wire::DIRECT && world_.Chance(10)) call.delay = world_.Between(1, 3000);
  if (call.rule != wire::DIRECT && !options_.holds_keys && world_.Chance(8))
    call.ttl = world_.Between(1, 2000);
  call.bulk =
      call.key.empty() && call.interest == wire::ONE_WAY && call.path != Path::kEvent && world_.Chance(70);
  call.needs_new_release = options_.deploys && !call.bulk && world_.Chance(30);
  if (world_.Chance(15)) call.retries = static_cast<int>(world_.Between(1, 4));
  call.fails_finally = !options_.holds_keys && world_.Chance(4);
  DrawFifo(call);
  DrawThrottleAndDebounce(call);
  if (world_.Chance(15)) call.padding = world_.Between(0, 3000);
  if (options_.large_messages && world_.Chance(options_.small_disks ? 15 : 3)) {
    // Replies and dead letters stay, and must not fill a small disk for good.
    const bool stays =
        call.interest != wire::ONE_WAY || call.retries > 2 || call.fails_finally || call.ttl > 0;
    if (!options_.small_disks) call.padding = world_.Between(0, world_.Chance(5) ? 2'500'000 : 300'000);
    if (options_.small_disks && !stays) call.padding = world_.Between(0, 100'000);
  }
  return call;
}

Call& Workload::AddChild(const Call& parent, Call child) {
  child.from = parent.to;
  child.parent = parent.index;
  if (child.path == Path::kAddress && child.to.empty()) child.to = cluster_.AnySite().machine.name();
  return model_.Add(std::move(child));
}

Call& Workload::AddFollower(const Call& first) {
  Call& follower = model_.Add({.from = first.to, .to = first.to});
  const auto site = std::ranges::find(cluster_.sites(), first.to,
                                      [](const Cluster::Site& one) { return one.machine.name(); });
  world_.In(world_.Between(0, 400), [&sender = site->sender, &follower] { sender.Start(follower); });
  return follower;
}

void Workload::DrawHandlerSends(Call& parent) {
  Call child{.key = world_.Chance(50) ? "child" : "", .retries = static_cast<int>(world_.Between(0, 3))};
  const int64_t kind = world_.Between(0, 3);
  if (kind == 0) {
    child.has_continuation = true;
    child.fails_finally = !options_.holds_keys && world_.Chance(20);
  } else if (kind == 1) {
    child.to = parent.to;
    child.delay = world_.Between(0, 1000);
  } else {
    child.undoable = true;
    child.handling_time = world_.Between(0, 300);
    if (kind == 2) child.path = Path::kBalancingRoute;
  }
  const Call& sent = AddChild(parent, std::move(child));
  parent.sends = sent.index;
  if (kind == 0) return;
  const Call undo{
      .path = sent.path, .to = sent.to, .key = world_.Chance(50) ? sent.key : "", .undoes = sent.index};
  if (kind == 2) {
    parent.also_sends = AddChild(parent, undo).index;
    return;
  }
  Call& follower = AddFollower(parent);
  kind == 1 ? follower.cancels = sent.index : follower.sends = AddChild(follower, undo).index;
}

void Workload::SendBurst() {
  Cluster::Site& from = cluster_.AnySite();
  Cluster::Site& to = cluster_.AnySite();
  std::vector<Call*> burst(world_.Between(1, 9));
  for (Call*& call : burst) call = &model_.Add(Draw(from, to));
  if (planted_ == PlantedFault::kReorder) std::ranges::reverse(burst);
  for (Call* call : burst) {
    if (call->path == Path::kAddress && !call->bulk && world_.Chance(12)) DrawHandlerSends(*call);
    from.sender.Start(*call, /*twice=*/call->rule == wire::PERSISTENT && world_.Chance(10));
    if (call->rule == wire::DIRECT || !call->has_one_copy()) continue;
    if (world_.Chance(6)) world_.In(world_.Between(0, 500), [&from, call] { from.sender.Cancel(*call); });
    if (!options_.accounts || call->rule != wire::PERSISTENT || !world_.Chance(10)) continue;
    world_.In(world_.Between(0, 500), [this, &from, call] {
      // The record of an id's owner does not outlive its store.
      if (call->answer == Call::Answer::kAccepted && model_.IsPromised(*call)) from.thief.Reuse(call->id);
    });
  }
}

void Workload::SendBacklog() {
  Cluster::Site& from = cluster_.AnySite();
  const std::string to = cluster_.AnySite().machine.name();
  const int64_t keys = world_.Between(1, 6);
  const size_t padding = world_.Between(0, 2000);
  for (int64_t count = world_.Between(50, 200); count > 0; --count) {
    Call& call = model_.Add({.from = from.machine.name(),
                             .to = to,
                             .key = absl::StrCat("k", world_.Between(0, keys - 1)),
                             .padding = padding,
                             .retries = world_.Chance(3) ? static_cast<int>(world_.Between(1, 3)) : 0});
    DrawFifo(call);
    from.sender.Start(call);
  }
}

void Workload::SendLargeMessages() {
  Cluster::Site& from = cluster_.AnySite();
  const std::string& node = from.machine.name();
  if (!options_.small_disks)
    return from.sender.Start(model_.Add({.from = node, .path = Path::kEvent, .padding = 150'000}));
  for (int count = 0; count < 40; ++count) {
    world_.In(count * 5, [this, &from] {
      const std::string& name = from.machine.name();
      from.sender.Start(model_.Add({.from = name, .to = name, .padding = 70'000, .delay = 500}));
    });
  }
}

void Workload::StartBadNeighbours(Millis duration) {
  Cluster::Site& site = cluster_.AnySite();
  const std::string& node = site.machine.name();
  const auto send = [&](Call call) {
    call.from = call.to = node;
    site.sender.Start(model_.Add(std::move(call)));
  };
  // A long job, keys that retry with messages behind them, and a slow key with a backlog.
  send({.handling_time = duration});
  for (const char* key : {"failing-1", "failing-2"}) {
    send({.key = key, .retries = 1, .retry_after = duration});
    for (int64_t count = world_.Between(0, 15); count > 0; --count) send({.key = key, .padding = 1000});
  }
  constexpr int kSlowCalls = 40;
  for (int i = 0; i < kSlowCalls; ++i)
    send({.key = "slow", .padding = 1000, .handling_time = duration / kSlowCalls});
  // A full subscriber on every node, and a backlog for a node that is away.
  for (Cluster::Site& other : cluster_.sites()) {
    other.admin.SendNoise("", 2, 1000);
    other.admin.SendNoise(absl::StrCat(kStuck, "@", Cluster::kAbsentNode), 10, 1000);
  }
  // A worker that dies, twice, beside the one with the long job.
  for (const Millis time : {300, 700})
    world_.In(time, [&site] { site.workers.back().Restart(/*silently=*/false); });
}

void Workload::SendUnequalTenants(Cluster::Site& to) {
  Cluster::Site& from = cluster_.AnySite();
  const auto send = [&](int count, wire::Priority priority, const char* tenant,
                        std::vector<const Call*>& sent) {
    for (; count > 0; --count) {
      Call& call = model_.Add(
          {.from = from.machine.name(), .to = to.machine.name(), .priority = priority, .tenant = tenant});
      if (world_.Chance(50)) call.key = absl::StrCat("fair-", call.index);
      sent.push_back(&call);
      from.sender.Start(call);
    }
  };
  send(120, wire::NORMAL, "big", backlog_);
  send(4, wire::NORMAL, "small", behind_backlog_);
  send(4, wire::URGENT, "big", behind_backlog_);
}

void Workload::CheckFairness() {
  // The instances can take this many while another FIFO is being read.
  constexpr int kMaxAhead = 60;
  for (const Call* call : behind_backlog_) {
    ++model_.report().fair_calls;
    const auto ahead = std::ranges::count_if(
        backlog_, [&](const Call* other) { return other->last_token < call->last_token; });
    if (call->last_token == 0) model_.Violation(absl::StrCat("message ", call->index, " never got its turn"));
    if (ahead > kMaxAhead)
      model_.Violation(
          absl::StrCat("message ", call->index, " waited for ", ahead, " of a backlog that it should pass"));
  }
}

void Workload::SendHealthy(Millis limit) {
  Cluster::Site& from = cluster_.AnySite();
  Call call{.from = from.machine.name(), .start_by = world_.now() + limit};
  world_.Chance(30) ? void(call.path = Path::kEvent) : void(call.to = cluster_.AnySite().machine.name());
  if (world_.Chance(50)) call.key = absl::StrCat("healthy-", model_.calls().size());
  from.sender.Start(model_.Add(std::move(call)));
}

}  // namespace waybill::simulation
