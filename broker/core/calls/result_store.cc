#include "broker/core/calls/result_store.h"

#include <algorithm>
#include <utility>

#include "absl/status/status.h"
#include "broker/storage/records/keys.h"
#include "rpc/wire/status.h"

namespace waybill::core {

using records::Kind;

namespace {

// Long enough for a caller to notice a silent connection, and to ask again.
constexpr Millis kKeepFetchedAtLeast = 120'000;
// While a result is younger than this, each fetch starts that time anew.
constexpr Millis kRenewFetchedFor = 900'000;

}  // namespace

ResultStore::ResultStore(const Deps& deps, const records::StartupState& saved)
    : deps_(deps),
      fetched_(deps.retention, Kind::kFetchedResults, deps.settings.keep_results, saved, this),
      unfetched_(deps.retention, Kind::kUnfetchedResults, deps.settings.keep_results, saved, this),
      trimmed_(deps.retention, Kind::kTrimmedResults, deps.settings.keep_results, saved, this) {
  // Any result may have been on its way when the node stopped.
  NoteFetch(0);
  OnShrunk();
}

void ResultStore::Keep(wire::Result&& result, Details details) {
  const std::string key = records::ResultKey(result.id());
  storage::Retained value;
  *value.mutable_result() = std::move(result);
  value.set_unseen(details.unseen);
  value.set_sent_to(std::move(details.responder));
  (details.fetched ? fetched_ : unfetched_).Keep(key, value);
  if (!shrinking_ && bytes() > deps_.settings.results_bytes) OnShrunk();
}

void ResultStore::MarkPending(const wire::Message& call, const std::string& sent_to) {
  if (call.id().node() != deps_.settings.node) return;
  storage::Retained pending;
  pending.set_caller(call.source());
  pending.set_sent_to(sent_to);
  // A transient call may be lost on its way, and then no result ever replaces this record. So it is kept only
  // for a time.
  if (call.rule() == wire::TRANSIENT) return trimmed_.Keep(records::ResultKey(call.id()), pending);
  deps_.retention.effects.Put(records::ResultKey(call.id()), pending);
}

bool ResultStore::StaysPending(const wire::Message& call) const {
  return call.id().node() == deps_.settings.node && call.rule() == wire::PERSISTENT &&
         call.interest() != wire::ONE_WAY && call.topic().empty();
}

ResultStore::Found ResultStore::Read(records::Reader& reader, const wire::Id& id) {
  Found found{reader.Get<storage::Retained>(records::ResultKey(id))};
  if (const storage::Retained* value = reader.Peek(found.value); value != nullptr && value->has_result())
    found.unfetched_entry =
        reader.Get<std::string>(Retention::EntryKey(Kind::kUnfetchedResults, found.value.key(), *value));
  return found;
}

void ResultStore::MarkFetched(Found& found) {
  const store::Batch& writes = deps_.retention.effects.writes;
  const std::string* size = found.unfetched_entry ? found.unfetched_entry->Current(writes) : nullptr;
  // A fetch keeps all later results too, so a caller who polls an old one must not renew that for ever.
  if (const storage::Retained* value = found.value.Current(writes);
      value != nullptr &&
      (size != nullptr || deps_.retention.now.steady < value->written_steady_ms() + kRenewFetchedFor))
    NoteFetch(value->written_steady_ms());
  if (size != nullptr) fetched_.TakeOver(unfetched_, found.unfetched_entry->key(), records::NumberAt(*size));
}

// Rounding up to whole seconds bounds the list.
void ResultStore::NoteFetch(Millis written) {
  const Millis now = deps_.retention.now.steady;
  const Millis until = (now / 1000 * 1000) + 1000 + kKeepFetchedAtLeast;
  std::erase_if(recent_fetches_,
                [&](const Fetch& fetch) { return fetch.until <= now || fetch.written >= written; });
  if (recent_fetches_.empty() || recent_fetches_.back().until < until)
    recent_fetches_.push_back({written, until});
}

Millis ResultStore::EvictionTime(const Retention& retention, Millis written) const {
  if (&retention != &fetched_ || !deps_.disk.is_short()) return kNever;
  Millis time = written + kKeepFetchedAtLeast;
  for (const Fetch& fetch : recent_fetches_) {
    if (fetch.written <= written) time = std::max(time, fetch.until);
  }
  return time;
}

// It shrinks a little further than it must, so that it runs seldom. What is left of results without their
// replies may take a quarter of the limit.
bool ResultStore::MustShrink(const Retention& retention) const {
  const uint64_t limit = deps_.settings.results_bytes;
  const uint64_t target = shrinking_ ? limit - (limit / 32) : UINT64_MAX;
  if (&retention == &fetched_) return bytes() > target;
  if (&retention == &unfetched_) return unfetched_.bytes() + std::min(trimmed_.bytes(), limit / 4) > target;
  return unfetched_.bytes() + trimmed_.bytes() > target && trimmed_.bytes() > limit / 4;
}

void ResultStore::OnEvicted(const Retention& retention, const std::string& key, storage::Retained& value) {
  admin::Drops& drops = deps_.drops;
  if (&retention == &fetched_) return drops.set_fetched_results(drops.fetched_results() + 1);
  if (&retention == &trimmed_) return drops.set_unfetched_results(drops.unfetched_results() + 1);
  const absl::Status dropped =
      absl::DataLossError("the call ran; reply dropped at the limit of results_size");
  if (wire::Result& result = *value.mutable_result(); result.payload().size() > dropped.message().size()) {
    result.clear_payload();
    *result.mutable_error() = wire::Encode(dropped, wire::RAN);
    drops.set_replies(drops.replies() + 1);
  }
  trimmed_.Keep(key, value);
}

void ResultStore::OnShrunk() {
  const uint64_t limit = deps_.settings.results_bytes;
  shrinking_ = bytes() > (shrinking_ ? limit - (limit / 32) : limit);
  for (Retention* retention : {&fetched_, &unfetched_, &trimmed_}) retention->Schedule();
}

}  // namespace waybill::core
