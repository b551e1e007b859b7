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
    from.sender.Start(model_.Add({.from = from.machine.name(),
                                  .to = to,
                                  .key = absl::StrCat("k", world_.Between(0, keys - 1)),
                                  .padding = padding,
                                  .retries = world_.Chance(3) ? static_cast<int>(world_.Between(1, 3)) : 0}));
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

void Workload::SendHealthy(Millis limit) {
  Cluster::Site& from = cluster_.AnySite();
  Call call{.from = from.machine.name(), .start_by = world_.now() + limit};
  world_.Chance(30) ? void(call.path = Path::kEvent) : void(call.to = cluster_.AnySite().machine.name());
  if (world_.Chance(50)) call.key = absl::StrCat("healthy-", model_.calls().size());
  from.sender.Start(model_.Add(std::move(call)));
}

}  // namespace waybill::simulation
