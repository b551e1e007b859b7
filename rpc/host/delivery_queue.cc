#include "rpc/host/delivery_queue.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/random/random.h"
#include "rpc/wire/acknowledgement.h"
#include "rpc/wire/features.h"
#include "rpc/wire/status.h"

namespace waybill::internal {

namespace {

constexpr std::chrono::seconds kMaxPolledBufferTime{5};

void SetOnCancel(Invocation& invocation, std::function<void()> callback) {
  if (!invocation.tracking().open) return callback();
  invocation.tracking().on_cancel = std::move(callback);
}

}  // namespace

DeliveryQueue::DeliveryQueue(const ClientOptions& options, std::shared_ptr<Flusher> flusher)
    : interceptors_(options.interceptors),
      max_prefetch_(std::max(options.prefetch, options.concurrency)),
      time_limit_(options.handler_timeout),
      flusher_(std::move(flusher)),
      id_stream_(absl::Uniform<uint64_t>(absl::BitGen())) {}

MessageId DeliveryQueue::NextId() {
  const std::scoped_lock lock(mutex_);
  return {node_, id_stream_, ++last_id_};
}

void DeliveryQueue::AddWorkers(int count) {
  const std::scoped_lock lock(mutex_);
  consumers_ += count;
}

std::shared_ptr<Invocation> DeliveryQueue::NextForWorker(Invocation* last, Wait wait) {
  std::unique_lock lock(mutex_);
  if (last != nullptr) {
    Invocation::Tracking& tracking = last->tracking();
    tracking.occupies_worker = false;
    if (tracking.cancelled_on_worker) ++consumers_;
    if (tracking.open && !last->direct()) ++deferred_;
    if (tracking.open || tracking.cancelled_on_worker) WakeIfWindowGrew();
  }
  if (wait == Wait::kNoneWanted) return nullptr;
  while (closed_.ok()) {
    if (has_work()) {
      if (std::shared_ptr<Invocation> invocation = Start(/*on_worker=*/true)) return invocation;
      continue;
    }
    if (wait == Wait::kNo) break;
    lock.unlock();
    flusher_->FlushDeferred();
    lock.lock();
    work_.Wait(lock, [this] { return has_work() || !closed_.ok(); });
  }
  return nullptr;
}

absl::StatusOr<std::shared_ptr<Invocation>> DeliveryQueue::Next(absl::Duration timeout) {
  const Clock::time_point deadline = DeadlineIn(timeout);
  std::unique_lock lock(mutex_);
  ++consumers_;
  WakeIfWindowGrew();
  std::shared_ptr<Invocation> invocation;
  while (!invocation &&
         work_.Wait(lock, [this] { return has_work() || !closed_.ok(); }, deadline) && closed_.ok()) {
    invocation = Start(/*on_worker=*/false);
  }
  --consumers_;
  polled_ = invocation == nullptr;
  if (invocation) return invocation;
  return closed_.ok() ? absl::DeadlineExceededError("no message came in time") : closed_;
}

// Returns null for a direct call whose deadline passed while it waited.
std::shared_ptr<Invocation> DeliveryQueue::Start(bool on_worker) {
  // Direct calls and queued messages take turns, so that neither kind can starve the other.
  const bool direct = !direct_.empty() && (queued_.empty() || !direct_went_last_);
  direct_went_last_ = direct;
  std::deque<Waiting>& waiting = direct ? direct_ : queued_;
  Waiting next = std::move(waiting.front());
  waiting.pop_front();

  const Clock::time_point now = Clock::now();
  const uint64_t token = next.token();
  if (direct && now >= next.arrived + std::chrono::milliseconds(next.delivery->messages(0).ttl_ms())) {
    Reject(token, absl::DeadlineExceededError("the deadline passed before a handler was free"),
           wire::DID_NOT_RUN);
    flusher_->Schedule();
    return nullptr;
  }
  absl::Duration limit = time_limit_;
  if (next.delivery->time_limit_ms() > 0) limit = absl::Milliseconds(next.delivery->time_limit_ms());
  // Only its caller's deadline bounds a direct stream.
  if (next.delivery->messages(0).streaming() != wire::UNARY) limit = absl::InfiniteDuration();

  auto invocation = std::make_shared<Invocation>(shared_from_this(), std::move(next.delivery), next.index);
  invocation->tracking().started = now;
  invocation->tracking().connection = connection_;
  invocation->tracking().occupies_worker = on_worker;
  if (limit != absl::InfiniteDuration()) {
    invocation->tracking().limit = DeadlineIn(limit);
    first_limit_ = std::min(first_limit_, invocation->tracking().limit);
  }
  open_[token] = invocation.get();
  if (!direct) last_started_ = token;
  if (!direct && !on_worker) ++deferred_;
  return invocation;
}

void DeliveryQueue::Complete(Invocation& invocation, std::unique_ptr<wire::Outcome> outcome) {
  bool is_last = false;
  bool more_follow = false;
  {
    const std::scoped_lock lock(mutex_);
    if (!invocation.tracking().open) return;
    const Clock::time_point now = Clock::now();
    const uint64_t run_us = 1 + (now - invocation.tracking().started) / std::chrono::microseconds(1);
    if (!invocation.direct()) {
      prefetch_window_.OnFinished(invocation.tracking().started, now);
      has_sent_outcomes_.store(true, std::memory_order_relaxed);
    }
    // The messages in the buffer must wait for the pause too.
    if (outcome && outcome->throttle() != wire::Outcome::NOT_THROTTLED && !invocation.direct())
      ReturnBuffered();
    if (outcome || !broker_has_runs_ || run_us > wire::kMaxAcknowledgedMicros) {
      if (!outcome) outcome = std::make_unique<wire::Outcome>();
      outcome->set_token(invocation.token());
      outcome->set_run_us(run_us);
      outcomes_.push_back(std::move(outcome));
    } else {
      acknowledgements_.Add(invocation.token());
    }
    more_follow = has_work() && Invocation::current() == &invocation;
    Close(invocation);
    is_last = open_.empty() && !has_work();
  }
  if (more_follow) return flusher_->Defer();
  is_last ? flusher_->FlushNow() : flusher_->Schedule();
}

std::shared_ptr<StreamPipe> DeliveryQueue::OpenPipe(Invocation& invocation) {
  auto pipe = std::make_shared<StreamPipe>(StreamPipe::Side::kHandler, invocation.messages()[0].streaming());
  const std::scoped_lock lock(mutex_);
  // The token of a cancelled invocation may be another's by now.
  if (invocation.tracking().open) streams_->Add(invocation.token(), pipe, max_message_bytes_);
  SetOnCancel(invocation, [pipe] {
    pipe->Abort(absl::CancelledError("the call was cancelled, passed its deadline or lost its connection"));
  });
  return pipe;
}

void DeliveryQueue::OnCancel(Invocation& invocation, std::function<void()> callback) {
  const std::scoped_lock lock(mutex_);
  SetOnCancel(invocation, std::move(callback));
}

void DeliveryQueue::Close(Invocation& invocation) {
  invocation.tracking().open = false;
  if (!invocation.direct() && !invocation.tracking().occupies_worker) --deferred_;
  open_.erase(invocation.token());
  if (open_.empty()) emptied_.notify_all();
}

void DeliveryQueue::CancelRunning(Invocation& invocation) {
  invocation.MarkCancelled();
  if (invocation.tracking().on_cancel) invocation.tracking().on_cancel();
  invocation.tracking().cancelled_on_worker = invocation.tracking().occupies_worker;
  if (invocation.tracking().cancelled_on_worker) --consumers_;
  Close(invocation);
}

void DeliveryQueue::Reject(uint64_t token, const absl::Status& why, wire::Progress progress) {
  auto outcome = std::make_unique<wire::Outcome>();
  outcome->set_token(token);
  outcome->set_verdict(wire::Outcome::RETRY);
  *outcome->mutable_error() = wire::Encode(why, progress);
  outcomes_.push_back(std::move(outcome));
  emptied_.notify_all();
}

uint32_t DeliveryQueue::Workers() const { return std::max(consumers_, polled_ ? 1 : 0) + deferred_; }

uint32_t DeliveryQueue::Window() const {
  if (!accepting_) return 0;
  return static_cast<uint32_t>(
      std::clamp(static_cast<int>(Workers()) + prefetch_window_.extra(), 0, max_prefetch_));
}

void DeliveryQueue::WakeIfWindowGrew() {
  if (Window() > credit_.window() || Workers() > credit_.workers()) flusher_->Schedule();
}

void DeliveryQueue::ReturnBuffered() {
  queued_.clear();
  polled_ = false;
  prefetch_window_.Reset();
  credit_.set_round(credit_.round() + 1);
  credit_.set_started(last_started_);
  credit_sent_ = false;
}

void DeliveryQueue::SetAccepting(bool accepting) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(accepting_, accepting) && !accepting) ReturnBuffered();
  flusher_->Schedule();
}

bool DeliveryQueue::AwaitEmpty(Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  return emptied_.wait_until(lock, deadline,
                             [this] { return open_.empty() && (direct_.empty() || consumers_ == 0); });
}

absl::Status DeliveryQueue::closed() {
  const std::scoped_lock lock(mutex_);
  return closed_;
}

void DeliveryQueue::OnWelcome(const wire::Welcome& welcome) {
  const std::scoped_lock lock(mutex_);
  node_ = welcome.node();
  max_message_bytes_ = welcome.max_message_bytes();
  broker_has_undo_ = wire::HasFeature(welcome, wire::kUndoFeature);
  broker_has_workflows_ = wire::HasFeature(welcome, wire::kWorkflowsFeature);
  ++connection_;
  broker_has_runs_ = wire::HasFeature(welcome, wire::kRunsFeature);
}

void DeliveryQueue::OnFrame(wire::Frame& frame) {
  streams_->OnParts(*frame.mutable_request_parts());
  if (frame.deliveries().empty() && frame.cancellations().empty() && frame.interruptions().empty()) return;
  std::vector<wire::Delivery*> deliveries(frame.deliveries_size());
  frame.mutable_deliveries()->ExtractSubrange(0, frame.deliveries_size(), deliveries.data());
  const Clock::time_point now = Clock::now();
  size_t count = 0;
  {
    const std::scoped_lock lock(mutex_);
    for (wire::Delivery* released : deliveries) {
      const std::shared_ptr<wire::Delivery> delivery(released);
      if (delivery->messages().empty()) continue;
      const bool is_direct = delivery->messages(0).rule() == wire::DIRECT;
      if (!is_direct && delivery->round() != credit_.round()) continue;
      for (int index = 0; index <= delivery->next_payloads_size(); ++index, ++count)
        (is_direct ? direct_ : queued_).push_back({delivery, index, now});
    }
    for (const uint64_t token : frame.cancellations()) Cancel(token);
    for (const uint64_t token : frame.interruptions()) Interrupt(token);
  }
  count == 1 ? work_.NotifyOne() : work_.NotifyAll();
}

void DeliveryQueue::Interrupt(uint64_t token) {
  if (const auto running = open_.find(token); running != open_.end()) return running->second->MarkCancelled();
  const auto waiting = std::ranges::find(queued_, token, &Waiting::token);
  if (waiting == queued_.end()) return;
  queued_.erase(waiting);
  Reject(token, absl::CancelledError("it was cancelled before a handler was free"), wire::DID_NOT_RUN);
  flusher_->Schedule();
}

void DeliveryQueue::Cancel(uint64_t token) {
  if (const auto invocation = open_.find(token); invocation != open_.end())
    return CancelRunning(*invocation->second);
  const auto waiting = std::ranges::find(direct_, token, &Waiting::token);
  if (waiting != direct_.end()) {
    direct_.erase(waiting);
  } else if (const auto queued = std::ranges::find(queued_, token, &Waiting::token);
             queued != queued_.end()) {
    queued_.erase(queued);
  }
  emptied_.notify_all();
}

void DeliveryQueue::Fill(wire::Frame& frame, size_t& frame_bytes) {
  const std::scoped_lock lock(mutex_);
  if (const uint32_t window = Window();
      window != credit_.window() || Workers() != credit_.workers() || !credit_sent_) {
    credit_.set_workers(Workers());
    credit_.set_window(window);
    credit_sent_ = true;
    *frame.mutable_credit() = credit_;
  }
  for (; !outcomes_.empty() && frame_bytes < wire::kFrameBytes; outcomes_.pop_front()) {
    frame_bytes += outcomes_.front()->ByteSizeLong();
    frame.mutable_outcomes()->AddAllocated(outcomes_.front().release());
  }
  frame.mutable_acknowledgements()->Swap(&acknowledgements_);
}

bool DeliveryQueue::Tick(Clock::time_point now) {
  const std::scoped_lock lock(mutex_);
  const std::chrono::milliseconds max_wait = polled_ ? kMaxPolledBufferTime : PrefetchWindow::kMaxBufferTime;
  if (!queued_.empty() && now - queued_.front().arrived > max_wait) ReturnBuffered();
  if (now >= first_limit_) {
    first_limit_ = Clock::time_point::max();
    std::vector<Invocation*> late;
    for (const auto& [token, invocation] : open_) {
      if (invocation->tracking().limit <= now) {
        late.push_back(invocation);
      } else {
        first_limit_ = std::min(first_limit_, invocation->tracking().limit);
      }
    }
    for (Invocation* invocation : late) {
      Reject(invocation->token(), absl::DeadlineExceededError("the handler passed its time limit"),
             wire::MAY_HAVE_RUN);
      CancelRunning(*invocation);
    }
  }
  return has_work() || !open_.empty();
}

// Tokens and credit are valid for one connection only. The broker delivers these messages again.
void DeliveryQueue::DropAll() {
  direct_.clear();
  queued_.clear();
  outcomes_.clear();
  acknowledgements_.Clear();
  std::vector<Invocation*> invocations;
  invocations.reserve(open_.size());
  for (const auto& [token, invocation] : open_) invocations.push_back(invocation);
  for (Invocation* invocation : invocations) CancelRunning(*invocation);
  prefetch_window_.Reset();
  credit_.Clear();
  last_started_ = 0;
  emptied_.notify_all();
}

void DeliveryQueue::OnDisconnected() {
  const std::scoped_lock lock(mutex_);
  DropAll();
}

void DeliveryQueue::OnClosed(const absl::Status& why) {
  const std::scoped_lock lock(mutex_);
  closed_ = why;
  DropAll();
  work_.NotifyAll();
}

}  // namespace waybill::internal
