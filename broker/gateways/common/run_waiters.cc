#include "broker/gateways/common/run_waiters.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <future>
#include <optional>
#include <utility>

#include "rpc/client/gateway_api.h"
#include "rpc/wire/ids.h"
#include "view/runs.h"
#include "waybill/admin.h"

namespace waybill::gateway {
namespace {

using Pause = std::chrono::milliseconds;

constexpr Pause kFirstPause{10};
constexpr Pause kLongestPause{1000};
// While the start's result is awaited, asking again is only a fallback.
constexpr Pause kPauseWhileAttached{5000};
constexpr absl::Duration kAskTimeout = absl::Seconds(10);

}  // namespace

// Runs jobs at their times. Its thread ends whenever none is left.
class RunWaiters::NodeThread {
 public:
  void Post(Pause delay, std::function<void()> job) {
    const std::scoped_lock lock(mutex_);
    if (stopping_) return;
    jobs_.emplace(std::chrono::steady_clock::now() + delay, std::move(job));
    changed_.notify_one();
    if (!std::exchange(running_, true)) thread_ = std::async(std::launch::async, [this] { Run(); });
  }

  void Stop() {
    {
      const std::scoped_lock lock(mutex_);
      stopping_ = true;
    }
    changed_.notify_one();
    if (thread_.valid()) thread_.wait();
  }

 private:
  void Run() {
    std::unique_lock lock(mutex_);
    while (!stopping_ && !jobs_.empty()) {
      if (const auto due = jobs_.begin()->first; due > std::chrono::steady_clock::now()) {
        changed_.wait_until(lock, due);
        continue;
      }
      const std::function<void()> job = std::move(jobs_.extract(jobs_.begin()).mapped());
      lock.unlock();
      job();
      lock.lock();
    }
    running_ = false;
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::multimap<std::chrono::steady_clock::time_point, std::function<void()>> jobs_;
  bool running_ = false;
  bool stopping_ = false;
  std::future<void> thread_;
};

// The answer always comes from the run's report, since not every start has a result that is kept. The end of
// the start call tells when to ask again. Where that cannot be awaited, it asks at growing intervals.
class RunWaiters::PollingWait final : public Wait, public std::enable_shared_from_this<PollingWait> {
 public:
  PollingWait(std::shared_ptr<NodeThread> thread, RunQuery query, Callback callback)
      : thread_(std::move(thread)), query_(std::move(query)), callback_(std::move(callback)) {
    query_.selection.set_without_journal(true);
  }

  ~PollingWait() override {
    if (start_call_ && !has_ended_)
      start_call_->StopWaiting(absl::CancelledError("nobody waits for the run"));
  }

  void Finish() override {
    std::unique_lock lock(mutex_);
    const Callback callback = std::exchange(callback_, nullptr);
    if (!callback) return;
    const absl::StatusOr<wire::RunReport> seen = std::move(last_seen_);
    lock.unlock();
    callback(seen);
  }

  void PollAfter(Pause pause) {
    thread_->Post(pause, [weak = weak_from_this()] {
      if (const std::shared_ptr<PollingWait> wait = weak.lock()) wait->Poll();
    });
  }

 private:
  // The rest runs on the node's thread.

  void Poll() {
    if (!Look()) return;
    PollAfter(start_call_ && !start_call_->done() ? kPauseWhileAttached : pause_);
    pause_ = std::min(2 * pause_, kLongestPause);
  }

  // Returns whether the wait goes on.
  bool Look() {
    if (IsFinished()) return false;
    absl::StatusOr<wire::RunReport> run = query_.awaits_end ? AskForSameRun() : Ask();
    has_ended_ = run.ok() && !view::IsOpen(run->state());
    const bool may_come = run.ok() || absl::IsNotFound(run.status()) || absl::IsUnavailable(run.status()) ||
                          absl::IsDeadlineExceeded(run.status());
    const bool goes_on = query_.awaits_end && may_come && !has_ended_;
    // Awaiting the start of a failed run also counts as fetching its error.
    if (query_.awaits_end && run.ok() && !start_call_ && (goes_on || run->has_error()))
      AttachTo(run->start());
    {
      const std::scoped_lock lock(mutex_);
      last_seen_ = std::move(run);
    }
    if (!goes_on) Finish();
    return goes_on;
  }

  absl::StatusOr<wire::RunReport> Ask() {
    admin::Request request;
    request.set_node(query_.node);
    *request.mutable_show_run() = query_.selection;
    absl::StatusOr<admin::Response> response = Admin(*query_.client).Ask(std::move(request), kAskTimeout);
    if (!response.ok()) return response.status();
    if (response->runs().empty()) return absl::InternalError("the answer has no run");
    return std::move(*response->mutable_runs(0));
  }

  // It stays with the run that it has seen, even if the key gets a new one, but follows a restart.
  absl::StatusOr<wire::RunReport> AskForSameRun() {
    absl::StatusOr<wire::RunReport> run = Ask();
    const bool may_have_restarted =
        run.ok() ? run->state() == wire::RunReport::RESTARTED : absl::IsNotFound(run.status()) && start_call_;
    if (may_have_restarted) {
      query_.selection.clear_run();
      run = Ask();
    }
    if (!run.ok()) return run;
    query_.selection.set_method(run->method());
    query_.selection.set_run(run->run());
    return run;
  }

  void AttachTo(const wire::Id& start) {
    start_call_ = gateway_api::PendingCall::Attach(*query_.client, FromWire(start));
    start_call_->OnDone(
        [thread = thread_, weak = weak_from_this()](const gateway_api::PendingCall& /*call*/) {
          thread->Post(Pause(0), [weak] {
            if (const std::shared_ptr<PollingWait> wait = weak.lock()) wait->Look();
          });
        });
  }

  bool IsFinished() {
    const std::scoped_lock lock(mutex_);
    return !callback_;
  }

  const std::shared_ptr<NodeThread> thread_;
  RunQuery query_;
  Pause pause_ = kFirstPause;
  std::optional<gateway_api::PendingCall> start_call_;
  bool has_ended_ = false;

  std::mutex mutex_;
  // Guarded by `mutex_`.
  Callback callback_;
  absl::StatusOr<wire::RunReport> last_seen_ =
      absl::UnavailableError("the run's node has not answered in time");
};

RunWaiters::~RunWaiters() {
  for (const auto& [node, thread] : threads_) thread->Stop();
}

std::shared_ptr<RunWaiters::Wait> RunWaiters::Start(RunQuery query, Callback callback) {
  std::unique_lock lock(mutex_);
  std::shared_ptr<NodeThread>& thread = threads_[query.node];
  if (!thread) thread = std::make_shared<NodeThread>();
  const auto wait = std::make_shared<PollingWait>(thread, std::move(query), std::move(callback));
  lock.unlock();
  wait->PollAfter(Pause(0));
  return wait;
}

}  // namespace waybill::gateway
