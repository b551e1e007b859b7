#include "broker/core/application/queued_desk.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "broker/core/application/deeds.h"
#include "broker/core/application/terms.h"
#include "broker/core/calls/aftermath.h"
#include "rpc/wire/status.h"

namespace waybill::core {
namespace {

// How far past other methods' messages a batch looks for its own.
constexpr size_t kMaxPassedOver = 1024;
constexpr uint64_t kMaxFruitlessPages = 2;
constexpr size_t kMaxRouterBatchWeight = 8 * kMiB;
// How long a message whose outcome found no room waits before it runs again.
constexpr Millis kNoRoomPause = 2000;

size_t WeightOf(const Parcel& parcel) {
  size_t weight = 0;
  for (const Entry* entry : parcel) weight += entry->weight;
  return weight;
}

bool GoesAlone(const Entry& entry) { return entry.stored.suspect() || entry.stored.unbatched(); }

}  // namespace

void QueuedDesk::Dispatch(Wake& wake) {
  if (place_.commons.now.steady < halted_until_) return wake.AtSteady(halted_until_);
  const Instance* any = place_.instances.AnyActive();
  if (any == nullptr) return;
  while (Entry* entry = queue_.Front()) {
    const std::string& method = entry->message().method();
    if (!entry->key().empty() && direct_.IsRunning(entry->key())) {
      queue_.Stall(*entry);
    } else if (Instance* instance = place_.instances.PickForQueued(*entry)) {
      Parcel parcel = instance->router_batch > 0 ? GatherForRouter(*entry, instance->router_batch)
                                                 : Gather(*entry, *instance->Handler(method));
      if (parcel.empty()) return;
      Deliver(*instance, std::move(parcel));
    } else if (place_.instances.AnyWith(method) == nullptr) {
      queue_.Take(*entry);
      FailAttempt(*any, {entry},
                  {wire::Encode(NoSuchMethod(queue_.name(), *any, method), wire::DID_NOT_RUN),
                   admin::MessageReport::SKIPPED});
    } else {
      return;
    }
  }
}

Parcel QueuedDesk::Gather(Entry& first, const wire::Offer::Method& handler) {
  Parcel parcel{&first};
  if (handler.bulk_messages() <= 1 || GoesAlone(first)) return parcel;
  size_t bytes = first.message().payload().size();
  size_t weight = first.weight;
  size_t passed_over = 0;
  for (Entry* next = queue_.Front(first.position()); next != nullptr; next = queue_.Front(next->position())) {
    if (next->message().method() != handler.name() || GoesAlone(*next) || direct_.IsRunning(next->key())) {
      if (++passed_over == kMaxPassedOver) return parcel;
      continue;
    }
    bytes += next->message().payload().size();
    weight += next->weight;
    if (bytes > handler.bulk_bytes() || weight > place_.commons.settings.max_message_bytes + kMiB)
      return parcel;
    parcel.push_back(next);
    if (parcel.size() == handler.bulk_messages()) return parcel;
  }
  return IsWorthWaiting(parcel.size()) ? Parcel() : parcel;
}

// Reading on may never fill a batch: its keys can be few, and senders can keep the backlog from ending.
bool QueuedDesk::IsWorthWaiting(size_t batch_size) {
  if (batch_size > waiting_batch_size_) {
    waiting_batch_size_ = batch_size;
    batch_grew_at_page_ = queue_.pages_read();
  }
  return queue_.is_filling() && queue_.pages_read() < batch_grew_at_page_ + kMaxFruitlessPages;
}

// One batch is out at a time, which is what keeps the order.
Parcel QueuedDesk::GatherForRouter(Entry& first, size_t batch) {
  if (place_.instances.AnyHolds()) return {};
  Parcel parcel{&first};
  for (size_t weight = first.weight; parcel.size() < batch && !GoesAlone(first);) {
    Entry* next = queue_.Front(parcel.back()->position());
    if (next == nullptr || GoesAlone(*next) || weight + next->weight > kMaxRouterBatchWeight) break;
    weight += next->weight;
    parcel.push_back(next);
  }
  return parcel;
}

void QueuedDesk::Deliver(Instance& instance, Parcel parcel) {
  waiting_batch_size_ = 0;
  const size_t weight = WeightOf(parcel);
  const uint64_t token = ++place_.last_token;
  const wire::Message& first = parcel[0]->message();
  wire::Delivery& delivery = place_.Deliver(instance, token, first.method(),
                                            parcel.size() == 1 ? first.key() : "", weight, /*held=*/true);
  delivery.set_attempt(parcel[0]->stored.attempts() + 1);
  for (Entry* entry : parcel) {
    queue_.Take(*entry);
    *delivery.add_messages() = entry->message();
  }
  instance.held_bytes += weight;
  instance.held.emplace_hint(instance.held.end(), token, std::move(parcel));
}

Parcel QueuedDesk::Release(Instance& instance, uint64_t token) {
  auto held = instance.held.extract(token);
  if (!held) return {};
  place_.states.Recall(token);
  instance.held_bytes -= WeightOf(held.mapped());
  return std::move(held.mapped());
}

template <typename Settle>
void QueuedDesk::Settling(const Parcel& parcel, Settle settle) {
  std::vector<std::string> keys;
  for (const Entry* entry : parcel) {
    if (!entry->key().empty()) keys.push_back(entry->key());
  }
  settle();
  for (const std::string& key : keys) direct_.Resume(key);
}

bool QueuedDesk::OnOutcome(Instance& instance, wire::Outcome& outcome) {
  const Parcel parcel = Release(instance, outcome.token());
  bool succeeded = false;
  if (!parcel.empty()) Settling(parcel, [&] { succeeded = Judge(instance, parcel, outcome); });
  return succeeded;
}

bool QueuedDesk::Judge(Instance& instance, const Parcel& parcel, wire::Outcome& outcome) {
  for (Entry* entry : parcel) entry->stored.clear_suspect();
  const wire::Outcome::Verdict verdict = outcome.verdict();
  if (verdict == wire::Outcome::DONE && instance.router_batch == 0) return Succeed(parcel, outcome);
  if (verdict == wire::Outcome::DONE) {
    Move(parcel, outcome);
  } else if (verdict == wire::Outcome::SKIP) {
    Skip(instance, parcel, std::move(*outcome.mutable_error()));
  } else if (verdict == wire::Outcome::FAIL || verdict == wire::Outcome::UNDECODABLE) {
    FailFinally(parcel, outcome);
  } else if (verdict == wire::Outcome::UNREACHED) {
    const Millis pause = std::clamp<Millis>(outcome.retry_after_ms(), 0, wire::kMaxSpanMs);
    for (Entry* entry : parcel) queue_.Rest(*entry, pause);
  } else {
    Failure failure{std::move(*outcome.mutable_error())};
    if (outcome.has_retry_after_ms())
      failure.retry_after = std::clamp<Millis>(outcome.retry_after_ms(), 0, wire::kMaxSpanMs);
    FailAttempt(instance, parcel, failure);
  }
  return false;
}

bool QueuedDesk::Succeed(const Parcel& parcel, wire::Outcome& outcome) {
  const bool stores_reply = !outcome.reply().empty() && HasListener(parcel[0]->message());
  if ((stores_reply || HasDeeds(outcome)) && !place_.HasRoomFor(outcome)) {
    for (Entry* entry : parcel) queue_.Rest(*entry, kNoRoomPause);
    return false;
  }
  if (HasDeeds(outcome)) place_.CommitDeeds(outcome, parcel.size() == 1 ? parcel[0]->key() : "");
  for (Entry* entry : parcel) {
    entry->stored.set_attempts(entry->stored.attempts() + 1);
    if (entry->stored.has_last_error()) entry->stored.clear_last_error();
    if (outcome.has_metadata()) *entry->stored.mutable_reply_metadata() = outcome.metadata();
    queue_.End(*entry, admin::MessageReport::HANDLED,
               stores_reply ? std::move(*outcome.mutable_reply()) : "");
  }
  return true;
}

bool QueuedDesk::HasRoomToMultiply(const Parcel& parcel) const {
  const auto is_transient = [](const Entry* entry) { return entry->message().rule() == wire::TRANSIENT; };
  return place_.HasRoom(std::ranges::any_of(parcel, is_transient));
}

void QueuedDesk::Move(const Parcel& parcel, const wire::Outcome& outcome) {
  const auto multiplies = [](const wire::Outcome::Move& move) { return move.destinations_size() > 1; };
  if (std::ranges::any_of(outcome.moves(), multiplies) && !HasRoomToMultiply(parcel)) {
    halted_until_ = place_.commons.now.steady + kNoRoomPause;
    return GiveBack(parcel);
  }
  int index = 0;
  for (Entry* entry : parcel) {
    const auto& move =
        index < outcome.moves_size() ? outcome.moves(index++) : wire::Outcome::Move::default_instance();
    if (const absl::Status fit = CheckMove(move, entry->message(), place_.commons); !fit.ok()) {
      *entry->stored.mutable_last_error() = wire::Encode(fit, wire::DID_NOT_RUN);
      queue_.Bury(*entry, admin::MessageReport::UNROUTABLE);
      continue;
    }
    PostMove(move, entry->message(), place_.commons, place_.mailbag);
    queue_.End(*entry, admin::MessageReport::FORWARDED);
  }
}

// A skeleton offers every method of its service, so only the attempt shows that one was left out.
void QueuedDesk::Skip(Instance& instance, const Parcel& parcel, wire::Status error) {
  const std::string method = parcel[0]->message().method();
  const auto lacking = instance.methods.extract(method);
  if (lacking && place_.instances.AnyWith(method) != nullptr) return GiveBack(parcel);
  FailAttempt(instance, parcel, {std::move(error), admin::MessageReport::SKIPPED});
}

void QueuedDesk::FailAttempt(const Instance& instance, const Parcel& parcel, const Failure& failure) {
  const RetryPolicy policy = RetryPolicyFor(place_.settings, instance, parcel[0]->message().method());
  // One pause for all, so that a batch comes back as a batch.
  const Millis pause =
      failure.retry_after.value_or(policy.Backoff(parcel[0]->stored.attempts() + 1, place_.commons.random));
  for (Entry* entry : parcel) {
    storage::Stored& stored = entry->stored;
    // What an earlier attempt may have done still stands.
    const bool ran_before = stored.has_last_error() && stored.last_error().progress() != wire::DID_NOT_RUN;
    *stored.mutable_last_error() = failure.error;
    if (ran_before && failure.error.progress() == wire::DID_NOT_RUN) {
      stored.mutable_last_error()->set_progress(wire::MAY_HAVE_RUN);
    }
    stored.set_attempts(stored.attempts() + 1);
    if (policy.IsExhausted(stored.attempts())) {
      queue_.Bury(*entry, failure.reason);
      continue;
    }
    ++place_.retried;
    if (instance.router_batch > 0) {
      queue_.GiveBack(*entry);  // A pause would let later messages pass it.
    } else {
      queue_.Retry(*entry, pause);
    }
  }
}

void QueuedDesk::FailFinally(const Parcel& parcel, wire::Outcome& outcome) {
  if (parcel.size() > 1) {
    // One at a time, only the culprit fails.
    for (Entry* entry : parcel) entry->stored.set_unbatched(true);
    return GiveBack(parcel);
  }
  Entry& entry = *parcel[0];
  entry.stored.set_attempts(entry.stored.attempts() + 1);
  *entry.stored.mutable_last_error() = std::move(*outcome.mutable_error());
  if (outcome.verdict() == wire::Outcome::UNDECODABLE)
    return queue_.Bury(entry, admin::MessageReport::UNDECODABLE);
  if (!HasListener(entry.message())) return queue_.Bury(entry, admin::MessageReport::FAILED_FINALLY);
  if (outcome.has_metadata()) *entry.stored.mutable_reply_metadata() = outcome.metadata();
  queue_.End(entry, admin::MessageReport::FAILED);
}

void QueuedDesk::GiveBack(const Parcel& parcel) {
  for (Entry* entry : parcel) queue_.GiveBack(*entry);
}

void QueuedDesk::TakeBack(Instance& instance, uint64_t token) {
  while (!instance.held.empty() && instance.held.rbegin()->first > token) {
    const Parcel parcel = Release(instance, instance.held.rbegin()->first);
    Settling(parcel, [&] { GiveBack(parcel); });
  }
}

// A crashed worker sends no rejection, so the disconnect counts as the attempt: but only against a message
// that the worker held alone. Any others are suspects, and get the chance to be held alone.
void QueuedDesk::OnInstanceDied(Instance& instance) {
  for (const auto& [token, parcel] : instance.held) {
    for (Entry* entry : parcel) entry->stored.set_suspect(true);
  }
  if (instance.held.size() != 1 || instance.held.begin()->second.size() != 1) return TakeBack(instance, 0);
  const Parcel parcel = Release(instance, instance.held.begin()->first);
  const absl::Status why = absl::UnavailableError("the instance went away while it held the message");
  Settling(parcel, [&] { FailAttempt(instance, parcel, {wire::Encode(why, wire::MAY_HAVE_RUN)}); });
}

}  // namespace waybill::core
