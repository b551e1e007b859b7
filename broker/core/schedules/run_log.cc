#include "broker/core/schedules/run_log.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "rpc/wire/ids.h"

namespace waybill::core::run_log {
namespace {

using admin::ScheduleRun;

constexpr int kKeptRuns = 5;
constexpr size_t kKeptErrorBytes = 200;

// The newest run that was sent always stays, since the next firing may have to wait for its end.
void Prepend(ScheduleRun run, storage::ScheduleProgress& progress) {
  auto& runs = *progress.mutable_runs();
  *runs.Add() = std::move(run);
  std::rotate(runs.pointer_begin(), runs.pointer_end() - 1, runs.pointer_end());
  if (runs.size() <= kKeptRuns) return;
  const bool is_only_sent = runs[kKeptRuns].has_id() &&
                            std::count_if(runs.begin(), runs.end(), std::mem_fn(&ScheduleRun::has_id)) == 1;
  runs.DeleteSubrange(is_only_sent ? kKeptRuns - 1 : kKeptRuns, 1);
}

}  // namespace

void AddStarted(ScheduleRun run, Now now, storage::ScheduleProgress& progress,
                admin::ScheduleCounts& totals) {
  for (admin::ScheduleCounts* counts : {progress.mutable_counts(), &totals})
    counts->set_started(counts->started() + 1);
  progress.set_last_sent_steady_ms(now.steady);
  Prepend(std::move(run), progress);
}

void AddOmitted(ScheduleRun::State state, Millis first_due, uint64_t count,
                storage::ScheduleProgress& progress, admin::ScheduleCounts& totals) {
  for (admin::ScheduleCounts* counts : {progress.mutable_counts(), &totals}) {
    state == ScheduleRun::SKIPPED ? counts->set_skipped(counts->skipped() + count)
                                  : counts->set_missed(counts->missed() + count);
  }
  if (!progress.runs().empty() && progress.runs(0).state() == state)
    return progress.mutable_runs(0)->set_count(progress.runs(0).count() + count);
  ScheduleRun series;
  series.set_state(state);
  series.set_due_at_ms(first_due);
  series.set_count(count);
  Prepend(std::move(series), progress);
}

void CountFailure(storage::ScheduleProgress& progress, admin::ScheduleCounts& totals) {
  for (admin::ScheduleCounts* counts : {progress.mutable_counts(), &totals})
    counts->set_failed(counts->failed() + 1);
}

bool AddEnd(const wire::Id& id, const wire::Status& error, Millis wall, storage::ScheduleProgress& progress,
            admin::ScheduleCounts& totals) {
  auto& runs = *progress.mutable_runs();
  const auto run = std::find_if(runs.begin(), runs.end(), [&](const ScheduleRun& one) {
    return one.has_id() && wire::SameId(one.id(), id);
  });
  if (run == runs.end()) return false;
  if (error.code() != 0) {
    if (!run->has_error()) CountFailure(progress, totals);
    run->mutable_error()->set_code(error.code());
    run->mutable_error()->set_message(error.message().substr(0, kKeptErrorBytes));
  } else if (run->open_copies() == 0) {
    // Its dead letter was retried.
    run->clear_error();
  }
  if (run->open_copies() > 0) run->set_open_copies(run->open_copies() - 1);
  if (run->open_copies() > 0) return true;
  run->set_state(run->has_error() ? ScheduleRun::FAILED : ScheduleRun::SUCCEEDED);
  run->set_ended_at_ms(wall);
  return true;
}

const ScheduleRun* FindOpen(const storage::ScheduleProgress& progress, bool only_manual) {
  for (const ScheduleRun& run : progress.runs()) {
    if (!run.has_id()) continue;
    // An older one has been given up, or has ended unheard.
    if (run.state() != ScheduleRun::OPEN) break;
    if (run.manual() || !only_manual) return &run;
  }
  return nullptr;
}

bool IsFailing(const storage::ScheduleProgress& progress) {
  for (const ScheduleRun& run : progress.runs()) {
    if (run.has_id() && run.state() != ScheduleRun::OPEN) return run.state() == ScheduleRun::FAILED;
  }
  return false;
}

}  // namespace waybill::core::run_log
