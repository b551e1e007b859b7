#include "rpc/host/inbox.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/random/random.h"
#include "rpc/wire/features.h"
#include "rpc/wire/status.h"

namespace waybill::internal {

namespace {

constexpr std::chrono::seconds kPollPatience{5};

}  // namespace

Inbox::Inbox(const ClientOptions& options, std::shared_ptr<transport::Waker> waker)
    : interceptors_(options.interceptors),
      prefetch_(std::max(options.prefetch, options.concurrency)),
      time_limit_(options.handler_timeout),
      waker_(std::move(waker)),
      id_stream_(absl::Uniform<uint64_t>(absl::BitGen())) {}

MessageId Inbox::NextId() {
  const std::scoped_lock lock(mutex_);
  return {node_, id_stream_, ++last_id_};
}

void Inbox::AddWorkers(int count) {
  const std::scoped_lock lock(mutex_);
  takers_ += count;
}

std::shared_ptr<Job> Inbox::NextForWorker(Job* last) {
  std::unique_lock lock(mutex_);
  if (last != nullptr) {
    Job::Standing& standing = last->standing();
    standing.occupies_worker = false;
    if (standing.orphaned) ++takers_;
    if (standing.open && !last->direct()) ++deferred_;
    if (standing.open || standing.orphaned) AskForMore();
  }
  while (closed_.ok()) {
    if (!has_work()) {
      work_.wait(lock);
    } else if (std::shared_ptr<Job> job = Start(/*on_worker=*/true)) {
      return job;
    }
  }
  return nullptr;
}

absl::StatusOr<std::shared_ptr<Job>> Inbox::Next(absl::Duration timeout) {
  const Clock::time_point deadline = DeadlineIn(timeout);
  std::unique_lock lock(mutex_);
  ++takers_;
  AskForMore();
  std::shared_ptr<Job> job;
  while (!job && work_.wait_until(lock, deadline, [this] { return has_work() || !closed_.ok(); }) &&
         closed_.ok()) {
    job = Start(/*on_worker=*/false);
  }
  --takers_;
  polled_ = job == nullptr;
  if (job) return job;
  return closed_.ok() ? absl::DeadlineExceededError("no message came in time") : closed_;
}

// Null for a direct call whose time ran out while it waited.
std::shared_ptr<Job> Inbox::Start(bool on_worker) {
  // Direct calls and queued messages take turns, so that a flood of one starves none of the other.
  const bool direct = !direct_.empty() && (queued_.empty() || !direct_went_last_);
  direct_went_last_ = direct;
  std::deque<Waiting>& line = direct ? direct_ : queued_;
  Waiting next = std::move(line.front());
  line.pop_front();

  const Clock::time_point now = Clock::now();
  const uint64_t token = next.delivery->token();
  if (direct && now >= next.arrived + std::chrono::milliseconds(next.delivery->messages(0).ttl_ms())) {
    Reject(token, absl::DeadlineExceededError("the deadline passed before a handler was free"),
           wire::DID_NOT_RUN);
    waker_->Wake();
    return nullptr;
  }
  if (direct) {
    // A handler that passes the deadline on must not count the time that the call has waited here.
    wire::Message& call = *next.delivery->mutable_messages(0);
    call.set_ttl_ms(call.ttl_ms() - absl::ToInt64Milliseconds(absl::FromChrono(now - next.arrived)));
  }
  absl::Duration limit = time_limit_;
  if (next.delivery->time_limit_ms() > 0) limit = absl::Milliseconds(next.delivery->time_limit_ms());

  auto job = std::make_shared<Job>(shared_from_this(), std::move(next.delivery));
  job->standing().started = now;
  job->standing().occupies_worker = on_worker;
  if (limit != absl::InfiniteDuration()) {
    job->standing().limit = DeadlineIn(limit);
    first_limit_ = std::min(first_limit_, job->standing().limit);
  }
  open_[token] = job.get();
  if (!direct) last_started_ = token;
  if (!direct && !on_worker) ++deferred_;
  return job;
}

void Inbox::Complete(Job& job, std::unique_ptr<wire::Outcome> outcome) {
  bool is_last = false;
  {
    const std::scoped_lock lock(mutex_);
    if (!job.standing().open) return;
    if (!job.direct()) {
      appetite_.OnFinished(job.standing().started, Clock::now());
      has_answered_.store(true, std::memory_order_relaxed);
    }
    outcome->set_token(job.token());
    outcomes_.push_back(std::move(outcome));
    Close(job);
    is_last = open_.empty() && !has_work();
  }
  is_last ? waker_->WakeOrFlush() : waker_->Wake();
}

void Inbox::Close(Job& job) {
  job.standing().open = false;
  if (!job.direct() && !job.standing().occupies_worker) --deferred_;
  open_.erase(job.token());
  if (open_.empty()) emptied_.notify_all();
}

void Inbox::Orphan(Job& job) {
  job.MarkCancelled();
  job.standing().orphaned = job.standing().occupies_worker;
  if (job.standing().orphaned) --takers_;
  Close(job);
}

void Inbox::Reject(uint64_t token, const absl::Status& why, wire::Progress progress) {
  auto outcome = std::make_unique<wire::Outcome>();
  outcome->set_token(token);
  outcome->set_verdict(wire::Outcome::RETRY);
  *outcome->mutable_error() = wire::Encode(why, progress);
  outcomes_.push_back(std::move(outcome));
  emptied_.notify_all();
}

uint32_t Inbox::Window() const {
  if (!hungry_) return 0;
  return static_cast<uint32_t>(
      std::clamp(std::max(takers_, polled_ ? 1 : 0) + deferred_ + appetite_.extra(), 0, prefetch_));
}

void Inbox::AskForMore() {
  if (Window() > credit_.window()) waker_->Wake();
}

void Inbox::GiveBack() {
  queued_.clear();
  polled_ = false;
  appetite_.OnOverfed();
  credit_.set_round(credit_.round() + 1);
  credit_.set_started(last_started_);
  credit_told_ = false;
}

void Inbox::SetHungry(bool hungry) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(hungry_, hungry) && !hungry) GiveBack();
  waker_->Wake();
}

bool Inbox::AwaitEmpty(Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  return emptied_.wait_until(lock, deadline,
                             [this] { return open_.empty() && (direct_.empty() || takers_ == 0); });
}

absl::Status Inbox::closed() {
  const std::scoped_lock lock(mutex_);
  return closed_;
}

void Inbox::OnWelcome(const wire::Welcome& welcome) {
  const std::scoped_lock lock(mutex_);
  node_ = welcome.node();
  max_message_bytes_ = welcome.max_message_bytes();
  broker_has_undo_ = wire::HasFeature(welcome, wire::kUndoFeature);
}

void Inbox::OnFrame(wire::Frame& frame) {
  if (frame.deliveries().empty() && frame.cancellations().empty()) return;
  std::vector<wire::Delivery*> deliveries(frame.deliveries_size());
  frame.mutable_deliveries()->ExtractSubrange(0, frame.deliveries_size(), deliveries.data());
  const Clock::time_point now = Clock::now();
  {
    const std::scoped_lock lock(mutex_);
    for (wire::Delivery* released : deliveries) {
      std::unique_ptr<wire::Delivery> delivery(released);
      if (delivery->messages().empty()) continue;
      if (delivery->messages(0).rule() == wire::DIRECT) {
        direct_.push_back({std::move(delivery), now});
      } else if (delivery->round() == credit_.round()) {
        queued_.push_back({std::move(delivery), now});
      }
    }
    for (const uint64_t token : frame.cancellations()) Cancel(token);
  }
  deliveries.size() == 1 ? work_.notify_one() : work_.notify_all();
}

void Inbox::Cancel(uint64_t token) {
  if (const auto job = open_.find(token); job != open_.end()) return Orphan(*job->second);
  const auto waiting =
      std::ranges::find(direct_, token, [](const Waiting& w) { return w.delivery->token(); });
  if (waiting != direct_.end()) direct_.erase(waiting);
  emptied_.notify_all();
}

void Inbox::Fill(wire::Frame& frame, size_t& frame_bytes) {
  const std::scoped_lock lock(mutex_);
  if (const uint32_t window = Window(); window != credit_.window() || !credit_told_) {
    credit_.set_window(window);
    credit_told_ = true;
    *frame.mutable_credit() = credit_;
  }
  for (; !outcomes_.empty() && frame_bytes < wire::kFrameBytes; outcomes_.pop_front()) {
    frame_bytes += outcomes_.front()->ByteSizeLong();
    frame.mutable_outcomes()->AddAllocated(outcomes_.front().release());
  }
}

bool Inbox::Tick(Clock::time_point now) {
  const std::scoped_lock lock(mutex_);
  const std::chrono::milliseconds patience = polled_ ? kPollPatience : Appetite::kPatience;
  if (!queued_.empty() && now - queued_.front().arrived > patience) GiveBack();
  if (now >= first_limit_) {
    first_limit_ = Clock::time_point::max();
    std::vector<Job*> late;
    for (const auto& [token, job] : open_) {
      if (job->standing().limit <= now) {
        late.push_back(job);
      } else {
        first_limit_ = std::min(first_limit_, job->standing().limit);
      }
    }
    for (Job* job : late) {
      Reject(job->token(), absl::DeadlineExceededError("the handler passed its time limit"),
             wire::MAY_HAVE_RUN);
      Orphan(*job);
    }
  }
  return has_work() || !open_.empty();
}

// Tokens and credit belong to one connection. The broker offers all that was held here again.
void Inbox::DropAll() {
  direct_.clear();
  queued_.clear();
  outcomes_.clear();
  std::vector<Job*> jobs;
  jobs.reserve(open_.size());
  for (const auto& [token, job] : open_) jobs.push_back(job);
  for (Job* job : jobs) Orphan(*job);
  appetite_.OnOverfed();
  credit_.Clear();
  last_started_ = 0;
  emptied_.notify_all();
}

void Inbox::OnDisconnected() {
  const std::scoped_lock lock(mutex_);
  DropAll();
}

void Inbox::OnClosed(const absl::Status& why) {
  const std::scoped_lock lock(mutex_);
  closed_ = why;
  DropAll();
  work_.notify_all();
}

}  // namespace waybill::internal
