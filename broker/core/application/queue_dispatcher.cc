#include "broker/core/application/queue_dispatcher.h"

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "broker/core/application/key_state_store.h"
#include "broker/core/application/throttle_handler.h"
#include "broker/core/application/workflow_dispatcher.h"
#include "broker/core/common/disk_budget.h"
#include "broker/core/queue/queue_loader.h"
#include "broker/core/settings.h"
#include "rpc/wire/status.h"

namespace waybill::core {
namespace {

// How far past the messages of other methods it looks for one that it can use.
constexpr size_t kMaxPassedOver = 1024;
// Past so many, a message that waits for a limit is moved, and not passed over.
constexpr size_t kMaxLimitedPassedOver = 64;
constexpr uint64_t kMaxFruitlessPages = 2;
constexpr size_t kMaxRouterBatchWeight = 8 * kMiB;
// After this many deaths, a further one counts as an attempt of the suspect, even if the instance held other
// messages too. By then any other message that kills instances is a suspect too, and no instance gets both.
constexpr uint32_t kCrashesToBlame = 2 * Entry::kCrashesOfASuspect;

bool MayRunHere(const Queue& queue, const Entry& entry) {
  return queue.gate() == nullptr || queue.gate()->MayRun(entry.envelope());
}

bool MustBeUnbatched(const Entry& entry) { return entry.state.crashes() > 0 || entry.state.unbatched(); }

}  // namespace

void QueueDispatcher::StepBackOffs(Wakeup& wakeup) {
  if (context_.throttled == 0) return;
  context_.back_off.Step(context_.deps.now.steady, wakeup);
  context_.instances.StepBackOffs(context_.deps.now.steady, wakeup);
}

void QueueDispatcher::Dispatch(Wakeup& wakeup) {
  const Millis now = context_.deps.now.steady;
  held_back_ = false;
  StepBackOffs(wakeup);
  if (now < outcomes_.halted_until()) return wakeup.AtSteady(outcomes_.halted_until());
  if (context_.instances.AnyActive() == nullptr) return;

  FifoScheduler& scheduler = queue_.fifos().scheduler();
  if (scheduler.in_use()) {
    scheduler.ReleaseGroups();
    scheduler.WakeDue(now);
  }
  for (Entry* suspect = queue_.FrontSuspect();
       suspect != nullptr && TryStart(*suspect, wakeup) == StartResult::kTaken;)
    suspect = queue_.FrontSuspect();
  DispatchBehindLimit(wakeup);
  DispatchInTurn(wakeup);
  StepBackOffs(wakeup);
  if (scheduler.in_use()) wakeup.AtSteady(scheduler.WakeDue(now));
}

bool QueueDispatcher::AdmitStart(Entry& start) {
  if (!UndoGate::MustCheck(start)) return context_.workflows->Admit(start);
  undo_gate_.Check(start);
  return false;
}

// A signal is not what the limit is for, and a start that only joins a run needs no instance.
void QueueDispatcher::DispatchBehindLimit(Wakeup& wakeup) {
  std::set<uint64_t>& positions = queue_.behind_limit();
  while (!positions.empty() && !queue_.is_paused()) {
    const uint64_t position = positions.extract(positions.begin()).value();
    Entry* entry = queue_.entries().Find(position);
    if (entry == nullptr || entry->phase != Entry::Phase::kReady ||
        entry->IsExpired(context_.deps.now.wall) || !context_.workflows->Handles(entry->envelope()) ||
        !MayRunHere(queue_, *entry))
      continue;
    const std::string& method = entry->envelope().method();
    if (context_.workflows->WorkflowOf(method) == method) {
      AdmitStart(*entry);
    } else if (method != queue_.fifos().Of(position).group->method) {
      const StartResult result = TryStart(*entry, wakeup);
      if (result == StartResult::kNoInstanceFree || result == StartResult::kAllLimited)
        return void(positions.insert(position));
    }
  }
}

// A busy instance that alone has a method must not hold up the messages that others can take. So this looks
// past a message that cannot start: first in its FIFO, and then in the next one.
void QueueDispatcher::DispatchInTurn(Wakeup& wakeup) {
  FifoTable& fifos = queue_.fifos();
  uint64_t after = 0;
  for (size_t passed_over = 0; passed_over < kMaxPassedOver;) {
    Entry* entry = queue_.Front(after);
    if (entry == nullptr) {
      if (after == 0 || !fifos.in_use()) return;
      fifos.scheduler().Sleep(fifos.Of(std::exchange(after, 0)), context_.deps.now.steady);
      continue;
    }
    const uint64_t position = entry->position();
    const StartResult result = TryStart(*entry, wakeup);
    if (result == StartResult::kTaken || result == StartResult::kFifoLimited) {
      if (fifos.in_use()) after = passed_over = 0;
      continue;
    }
    if (result == StartResult::kMessageLimited && MoveAside(*entry, passed_over, wakeup)) continue;
    if (result == StartResult::kWaitsForBatch || result == StartResult::kAllLimited ||
        !context_.instances.AnyHandlerTakesMore())
      return;
    ++passed_over;
    after = position;
  }
}

bool QueueDispatcher::MoveAside(Entry& entry, size_t passed_over, Wakeup& wakeup) {
  if (passed_over < kMaxLimitedPassedOver && !queue_.HasUnreadMessagesBehind(entry)) return false;
  // A start that only joins a run must not take the key from that run.
  if (const std::string& method = entry.envelope().method();
      !method.empty() && context_.workflows->WorkflowOf(method) == method &&
      context_.instances.AnyActive()->router_batch == 0 && !AdmitStart(entry))
    return true;
  const Queue::Move move = queue_.MoveToOwnFifo(entry);
  if (move == Queue::Move::kNoRoom) wakeup.AtSteady(context_.deps.now.steady + DiskBudget::kRetryInterval);
  return move == Queue::Move::kMoved;
}

QueueDispatcher::StartResult QueueDispatcher::OnLimit(const Entry& entry, const Limiter::Wait& wait,
                                                      Wakeup& wakeup) {
  wakeup.AtSteady(wait.until);
  held_back_ = !wait.of_method && !wait.of_tenant;
  if (held_back_) return StartResult::kAllLimited;
  // A message is in another's FIFO if it has followed its key, or has come before its method had limits.
  Fifo& fifo = queue_.fifos().Of(entry.position());
  if ((wait.of_method && fifo.group->method != entry.envelope().method()) ||
      (wait.of_tenant && fifo.tenant != entry.envelope().tenant()) || fifo.is_asleep() || fifo.group->held) {
    return StartResult::kMessageLimited;
  }
  if (wait.of_tenant) {
    queue_.fifos().scheduler().Sleep(fifo, wait.until);
  } else {
    fifo.group->held = true;
  }
  return StartResult::kFifoLimited;
}

QueueDispatcher::StartResult QueueDispatcher::TryStart(Entry& entry, Wakeup& wakeup) {
  if (!MayRunHere(queue_, entry)) {
    queue_.gate()->Divert(entry);
    return StartResult::kTaken;
  }
  held_back_ = context_.back_off.blocks();
  if (held_back_) return StartResult::kAllLimited;
  if (!context_.limiter.empty()) {
    if (const auto wait = context_.limiter.Check(entry.envelope(), context_.deps.now.steady))
      return OnLimit(entry, *wait, wakeup);
  }
  const std::string& method = entry.envelope().method();
  const Instance& any = *context_.instances.AnyActive();
  const bool is_for_run =
      any.router_batch == 0 ? context_.workflows->Handles(entry.envelope()) : IsForRun(entry.envelope());
  if (!is_for_run) entry.run_work = nullptr;
  if (any.router_batch == 0 && UndoGate::MustCheck(entry)) {
    undo_gate_.Check(entry);
  } else if (!entry.key().empty() && direct_.IsRunning(entry.key())) {
    queue_.WaitForDirectCall(entry);
  } else if (is_for_run) {
    return TryStartTurn(entry);
  } else if (Instance* instance = context_.instances.PickForQueued(entry)) {
    DeliveryBatch batch = instance->router_batch > 0 ? GatherForRouter(entry, instance->router_batch)
                                                     : Gather(entry, *instance->Handler(method));
    if (batch.empty()) return StartResult::kWaitsForBatch;
    Deliver(*instance, std::move(batch));
  } else if (!context_.instances.AnyMayGet(entry)) {
    outcomes_.OnNoInstanceFor(entry);
  } else {
    return StartResult::kNoInstanceFree;
  }
  return StartResult::kTaken;
}

QueueDispatcher::StartResult QueueDispatcher::TryStartTurn(Entry& entry) {
  if (!context_.workflows->Admit(entry)) return StartResult::kTaken;
  if (Instance* instance =
          context_.instances.PickForQueued(entry, WorkflowDispatcher::PreferredInstance(entry))) {
    Deliver(*instance, {&entry});
  } else if (context_.instances.AnyMayGet(entry)) {
    return StartResult::kNoInstanceFree;
  } else if (!context_.workflows->OnNoInstanceFor(entry)) {
    outcomes_.OnNoInstanceFor(entry);
  }
  return StartResult::kTaken;
}

DeliveryBatch QueueDispatcher::Gather(Entry& first, const wire::Offer::Method& handler) {
  DeliveryBatch batch{&first};
  if (handler.bulk_messages() <= 1 || MustBeUnbatched(first)) return batch;
  size_t bytes = first.content.payload().size();
  size_t weight = first.weight;
  size_t passed_over = 0;
  for (Entry* next = queue_.Front(first.position()); next != nullptr; next = queue_.Front(next->position())) {
    if (next->envelope().method() != handler.name() || MustBeUnbatched(*next) || UndoGate::MustCheck(*next) ||
        direct_.IsRunning(next->key()) || next->envelope().tenant() != first.envelope().tenant() ||
        !MayRunHere(queue_, *next)) {
      if (++passed_over == kMaxPassedOver) return batch;
      continue;
    }
    bytes += next->content.payload().size();
    weight += next->weight;
    if (bytes > handler.bulk_bytes() || weight > context_.deps.settings.max_message_bytes + kMiB)
      return batch;
    batch.push_back(next);
    if (batch.size() == handler.bulk_messages()) return batch;
  }
  return IsWorthWaiting(batch.size()) ? DeliveryBatch() : batch;
}

// Reading on may never fill a batch: its keys can be few, and senders can keep the backlog from ending.
bool QueueDispatcher::IsWorthWaiting(size_t batch_size) {
  const QueueLoader& loader = queue_.loader();
  if (batch_size > waiting_batch_size_) {
    waiting_batch_size_ = batch_size;
    batch_grew_at_page_ = loader.pages_read();
  }
  return loader.is_filling() && loader.pages_read() < batch_grew_at_page_ + kMaxFruitlessPages;
}

// One batch is out at a time, which is what keeps the order.
DeliveryBatch QueueDispatcher::GatherForRouter(Entry& first, size_t max_messages) {
  if (context_.instances.AnyHolds()) return {};
  DeliveryBatch batch{&first};
  for (size_t weight = first.weight; batch.size() < max_messages && !MustBeUnbatched(first);) {
    Entry* next = queue_.Front(batch.back()->position());
    if (next == nullptr || MustBeUnbatched(*next) || IsForRun(next->envelope()) ||
        !MayRunHere(queue_, *next) || weight + next->weight > kMaxRouterBatchWeight)
      break;
    weight += next->weight;
    batch.push_back(next);
  }
  return batch;
}

void QueueDispatcher::Deliver(Instance& instance, DeliveryBatch batch) {
  waiting_batch_size_ = 0;
  const uint64_t token = ++context_.last_token;
  const Entry& first = *batch[0];
  queue_.CountStart(first);
  context_.CountStart(first.envelope());
  context_.back_off.OnDelivered(token, context_.deps.now.steady);
  instance.back_off.OnDelivered(token, context_.deps.now.steady);
  OutgoingDelivery delivery = context_.NewDelivery(instance, token, first.envelope().method());
  delivery.fields.set_attempt(first.state.attempts() + 1);
  const Effects& effects = context_.deps.effects;
  // It must not overtake an earlier delivery, the outcome of its key's last message, or what an undo has
  // withdrawn.
  uint64_t& commit = instance.needed_commit;
  for (Entry* entry : batch) {
    const bool follows_key = !entry->key().empty() && !entry->run_work;
    commit =
        std::max(commit, follows_key || entry->undo_checked ? effects.next_commit : entry->needed_commit);
    queue_.Take(*entry);
    delivery.messages.push_back(entry->content);
    context_.recorder.OnDeliver(entry->delivery, delivery.messages.back());
  }
  if (first.run_work) commit = std::max(commit, context_.workflows->AddTurn(*batch[0], delivery));
  if (commit > effects.last_done_commit) commit = effects.next_commit;
  context_.states.SendAfter(commit, std::move(delivery),
                            batch.size() == 1 && !first.run_work ? first.key() : "");
  if (first.is_suspect()) instance.suspect_token = token;
  instance.held_bytes += WeightOf(batch);
  instance.held.emplace_hint(instance.held.end(), token, std::move(batch));
}

template <typename Finish>
void QueueDispatcher::Release(Instance& instance, uint64_t token, Finish finish) {
  const auto held = instance.held.extract(token);
  if (!held) return;
  const DeliveryBatch& batch = held.mapped();
  context_.states.Recall(token);
  instance.held_bytes -= WeightOf(batch);
  if (instance.suspect_token == token) instance.suspect_token = 0;
  std::vector<std::string> keys;
  for (const Entry* entry : batch) {
    if (!direct_.empty() && !entry->key().empty()) keys.push_back(entry->key());
  }
  context_.CountEnd(batch[0]->envelope());
  if (batch[0]->run_work) WorkflowDispatcher::OnReleased(*batch[0]);
  finish(batch);
  context_.back_off.OnReleased(token);
  instance.back_off.OnReleased(token);
  for (const std::string& key : keys) direct_.Resume(key);
}

bool QueueDispatcher::OnOutcome(Instance& instance, wire::Outcome& outcome) {
  bool succeeded = false;
  Release(instance, outcome.token(), [&](const DeliveryBatch& batch) {
    context_.recorder.OnOutcome(instance, batch, outcome);
    if (WorkflowDispatcher::IsStoppedStep(*batch[0])) outcome.clear_throttle();
    if (IsThrottled(outcome)) return HandleThrottled(context_, outcomes_, instance, batch, outcome);
    const bool is_done = outcome.verdict() == wire::Outcome::DONE;
    context_.back_off.OnAnswered(outcome.token(), is_done);
    instance.back_off.OnAnswered(outcome.token(), is_done);
    if (batch[0]->run_work && context_.workflows->OnOutcome(instance, *batch[0], outcome, outcomes_)) return;
    succeeded = outcomes_.Apply(instance, batch, outcome);
  });
  return succeeded;
}

bool QueueDispatcher::Cancel(uint64_t position) {
  for (const auto& [connection, instance] : context_.instances.all()) {
    for (const auto& [token, batch] : instance.held) {
      if (instance.router_batch > 0 || batch.size() > 1 || batch[0]->position() != position) continue;
      context_.deps.effects.after_commit.To(connection).add_cancellations(token);
      Release(*context_.instances.Find(connection), token,
              [&](const DeliveryBatch& held) { queue_.End(*held[0], admin::MessageReport::CANCELLED); });
      return true;
    }
  }
  return false;
}

void QueueDispatcher::TakeBack(Instance& instance, uint64_t token) {
  while (!instance.held.empty() && instance.held.rbegin()->first > token)
    Release(instance, instance.held.rbegin()->first,
            [&](const DeliveryBatch& batch) { outcomes_.GiveBack(batch); });
}

// A worker that crashes sends no outcome, so its death counts as the attempt, but only of a message that is
// known to be at fault: one that it held alone, or a suspect that has been there too often.
void QueueDispatcher::OnInstanceDied(Instance& instance) {
  uint64_t at_fault = 0;
  for (const auto& [token, batch] : instance.held) {
    const bool alone = instance.held.size() == 1 && batch.size() == 1;
    if (alone || (token == instance.suspect_token && batch[0]->state.crashes() >= kCrashesToBlame))
      at_fault = token;
    for (Entry* entry : batch) {
      const uint32_t crashes = entry->state.crashes() + 1;
      entry->state.set_crashes(alone ? std::max(crashes, kCrashesToBlame) : crashes);
    }
  }
  const absl::Status why = absl::UnavailableError("the instance went away while it held the message");
  Release(instance, at_fault, [&](const DeliveryBatch& batch) {
    const wire::Status error = wire::Encode(why, wire::MAY_HAVE_RUN);
    for (Entry* entry : batch) context_.recorder.OnFailure(&instance, *entry, error);
    outcomes_.FailAttempt(instance, batch, {error});
  });
  for (const auto& [token, batch] : instance.held) context_.recorder.OnInterrupted(instance, batch);
  TakeBack(instance, 0);
}

std::string QueueDispatcher::LimitReason(const wire::Message& message) const {
  if (context_.back_off.blocks() || !context_.instances.AnyWithoutBackOff()) return kBackOffReason;
  const std::optional<Limiter::Wait> wait = context_.limiter.Check(message, context_.deps.now.steady);
  return wait ? context_.limiter.Describe(*wait, message) : "";
}

std::string QueueDispatcher::WaitReason(const wire::Message& message) const {
  const bool halted = context_.deps.now.steady < outcomes_.halted_until();
  return halted || queue_.loader().waits_for_disk() ? DiskBudget::kWaitReason : LimitReason(message);
}

}  // namespace waybill::core
