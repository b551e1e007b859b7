#include "rpc/client/broker_stream.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <utility>

#include "absl/random/random.h"
#include "absl/strings/str_cat.h"
#include "rpc/wire/features.h"
#include "rpc/wire/status.h"

namespace waybill::internal {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kHandshakeTimeout{30'000};
constexpr milliseconds kTick{20};

// Dialling again would get the same answer.
bool IsFinal(const absl::Status& why) {
  return absl::IsInvalidArgument(why) || absl::IsFailedPrecondition(why) || absl::IsUnimplemented(why) ||
         absl::IsUnauthenticated(why) || absl::IsPermissionDenied(why);
}

// For a frame that Fill() has had. Cheaper than asking for its size.
bool IsEmpty(const wire::OutgoingFrame& frame) {
  return frame.encoded.empty() && frame.fields.calls().empty() && frame.fields.outcomes().empty() &&
         frame.fields.request_parts().empty() && frame.fields.reply_parts().empty() &&
         frame.fields.ByteSizeLong() == 0;
}

std::string DescribeProcess() {
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), HOST_NAME_MAX);
  return absl::StrCat(host.data(), ":", getpid());
}

}  // namespace

BrokerStream::BrokerStream(std::string application, const ClientOptions& options,
                           const gateway_api::InProcessOptions& in_process)
    : broker_(options.broker),
      reconnect_(options.reconnect),
      dial_policy_(options, in_process.connector),
      thread_(IoThread::Shared(
          {.grpc_only = dial_policy_.is_grpc_only(), .runs_user_code = options.run_inline})) {
  wire::Hello& hello = *hello_.mutable_hello();
  hello.set_protocol(wire::kProtocolVersion);
  hello.set_application(std::move(application));
  hello.set_incarnation(absl::Uniform<uint64_t>(absl::BitGen()));
  hello.set_token(options.token);
  hello.set_description(in_process.connector ? in_process.description : DescribeProcess());
  wire::ListFeatures(hello);
  last_failure_ = absl::UnavailableError(absl::StrCat("no answer from a broker at ", broker_));
}

BrokerStream::~BrokerStream() { Close(Clock::now()); }

absl::Status BrokerStream::Open(Delegate& delegate, absl::Duration timeout) {
  delegate_ = &delegate;
  handle_->Attach(*this);
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, DeadlineIn(timeout), [this] { return !node_.empty() || !closed_.ok(); });
  return node_.empty() ? last_failure_ : absl::OkStatus();
}

bool BrokerStream::Close(Clock::time_point deadline) {
  if (delegate_ == nullptr) return false;
  std::unique_lock lock(mutex_);
  close_deadline_ = deadline;
  handle_->Schedule();
  changed_.wait(lock, [this] { return finished_; });
  return goodbye_confirmed_;
}

void BrokerStream::Fail(const absl::Status& why) {
  const std::scoped_lock lock(mutex_);
  closed_.Update(why);
}

bool BrokerStream::connected() const {
  const std::scoped_lock lock(mutex_);
  return connected_;
}

absl::Status BrokerStream::closed() const {
  const std::scoped_lock lock(mutex_);
  return closed_;
}

std::string BrokerStream::node() const {
  const std::scoped_lock lock(mutex_);
  return node_;
}

void BrokerStream::Step(Clock::time_point now) {
  was_active_ = true;
  next_tick_ = std::min(next_tick_, now + kTick);
  Advance(now);
}

void BrokerStream::OnTimer(Clock::time_point now) {
  if (now >= next_tick_) {
    const bool has_deadlines = delegate_->Tick(now);
    next_tick_ = std::exchange(was_active_, false) || has_deadlines ? now + kTick : Clock::time_point::max();
  }
  Advance(now);
}

bool BrokerStream::SendFromOtherThread() {
  was_active_ = true;
  return !welcomed_ || SendNextFrame(/*closing=*/false) || next_tick_ == Clock::time_point::max();
}

void BrokerStream::Advance(Clock::time_point now) {
  std::unique_lock lock(mutex_);
  const Clock::time_point close_deadline = close_deadline_;
  const bool closing = close_deadline != Clock::time_point::max();
  const bool is_over = !closed_.ok() || (closing && (!welcomed_ || now >= close_deadline));
  lock.unlock();
  if (is_over) return Finish();

  if (!welcomed_ && now >= next_dial_) Dial(now);
  const bool has_more_to_run = delegate_->RunInline();
  if ((welcomed_ && SendNextFrame(closing)) || has_more_to_run) handle_->Schedule();
  handle_->SetTimer(std::min({next_tick_, close_deadline, welcomed_ ? next_tick_ : next_dial_}));
}

void BrokerStream::Finish() {
  handle_->Detach();
  std::unique_lock lock(mutex_);
  closed_.Update(absl::CancelledError("the client is closed"));
  connected_ = false;
  const absl::Status why = closed_;
  lock.unlock();
  delegate_->OnClosed(why);
  while (delegate_->RunInline()) {
  }
  // This object may be destroyed as soon as the lock is released.
  lock.lock();
  finished_ = true;
  changed_.notify_all();
}

void BrokerStream::Dial(Clock::time_point now) {
  next_dial_ = now + kHandshakeTimeout;
  if (stream_ != 0) return handle_->transport().Abort(stream_);
  stream_ = handle_->Dial(dial_policy_.Next());
  handle_->transport().Send(stream_, {hello_});
}

// Whatever gathers while one frame is being written goes into the next.
bool BrokerStream::SendNextFrame(bool closing) {
  transport::Transport& transport = handle_->transport();
  if (sent_goodbye_ || !transport.IsIdle(stream_)) return false;
  wire::OutgoingFrame frame;
  const bool is_full = delegate_->Fill(frame);
  if (IsEmpty(frame)) {
    if (!closing) return false;
    frame.fields.mutable_goodbye();
    sent_goodbye_ = true;
  }
  transport.Send(stream_, std::move(frame));
  transport.Flush();
  return (is_full || closing) && transport.IsIdle(stream_);
}

void BrokerStream::OnWelcome(const wire::Welcome& welcome) {
  welcomed_ = true;
  delegate_->OnWelcome(welcome);
  const std::scoped_lock lock(mutex_);
  node_ = welcome.node();
  connected_ = true;
  changed_.notify_all();
}

void BrokerStream::OnFrame(transport::StreamId stream, wire::Frame& frame) {
  handle_->Schedule();
  if (frame.has_welcome())
    welcomed_ ? delegate_->OnLimitsChanged(frame.welcome()) : OnWelcome(frame.welcome());
  if (welcomed_) delegate_->OnFrame(frame);
  if (!frame.has_goodbye()) return;
  if (frame.goodbye().has_error()) {
    goodbye_error_ = wire::Decode(frame.goodbye().error());
  } else {
    goodbye_confirmed_ = sent_goodbye_;
  }
  handle_->transport().Abort(stream);
}

void BrokerStream::OnClosed(transport::StreamId /*stream*/, const absl::Status& why) {
  stream_ = 0;
  handle_->Schedule();
  if (!welcomed_ && dial_policy_.FallsBackToGrpc(why)) {
    next_dial_ = {};
    return;
  }
  const absl::Status cause = goodbye_error_.ok() ? why : std::exchange(goodbye_error_, absl::OkStatus());
  const bool was_welcomed = std::exchange(welcomed_, false);
  const bool is_final = !was_welcomed && IsFinal(cause);
  const absl::Status failure(
      is_final ? cause.code() : absl::StatusCode::kUnavailable,
      absl::StrCat(was_welcomed ? "lost the connection to the broker at " : "cannot connect to a broker at ",
                   broker_, ": ", cause.message()));
  // After a final error the back-off keeps growing, since the broker would disconnect this client again.
  if (was_welcomed && !IsFinal(cause)) dial_policy_.ResetPause();
  next_dial_ = Clock::now() + dial_policy_.NextPause();
  if (was_welcomed) delegate_->OnDisconnected(failure);

  const std::scoped_lock lock(mutex_);
  connected_ = false;
  last_failure_ = failure;
  if (is_final || (was_welcomed && !reconnect_ && !sent_goodbye_)) closed_ = failure;
}

}  // namespace waybill::internal
