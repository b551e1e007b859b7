#include "rpc/client/network_thread.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "rpc/common/client_thread.h"
#include "rpc/wire/features.h"
#include "rpc/wire/status.h"

namespace waybill::internal {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kHandshakeTimeout{30'000};
constexpr milliseconds kBusyTick{20};
constexpr milliseconds kIdleTick{1000};
constexpr int kFirstRedialMs = 10;
constexpr int kMaxRedialDoublings = 7;

// Dialling again would get the same answer.
bool IsFinal(const absl::Status& why) {
  return absl::IsInvalidArgument(why) || absl::IsFailedPrecondition(why) || absl::IsUnimplemented(why) ||
         absl::IsUnauthenticated(why) || absl::IsPermissionDenied(why);
}

std::string DescribeProcess() {
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), HOST_NAME_MAX);
  return absl::StrCat(host.data(), ":", getpid());
}

}  // namespace

// Lets another thread write a frame itself while the network thread waits. It may outlive the NetworkThread.
class NetworkThread::FlushingWaker final : public transport::Waker {
 public:
  explicit FlushingWaker(std::shared_ptr<transport::Waker> transport_waker)
      : transport_waker_(std::move(transport_waker)) {}

  void Wake() override { transport_waker_->Wake(); }
  void WakeOrFlush() override {
    // The end of the write wakes the network thread, which then sends whatever is left.
    const std::unique_lock lock(io_mutex, std::try_to_lock);
    if (!lock || owner == nullptr || !owner->welcomed_ || !owner->SendNextFrame(/*closing=*/false)) Wake();
  }

  // The network thread holds it, except while it waits.
  std::mutex io_mutex;
  // Set while the network thread runs.
  NetworkThread* owner = nullptr;

 private:
  const std::shared_ptr<transport::Waker> transport_waker_;
};

NetworkThread::NetworkThread(std::string application, const ClientOptions& options,
                             const gateway_api::InProcessOptions& in_process)
    : broker_(options.broker),
      reconnect_(options.reconnect),
      transport_(transport::Transport::Create(*this, {.tls = options.tls, .in_process = in_process.channel})),
      waker_(std::make_shared<FlushingWaker>(transport_->waker())) {
  wire::Hello& hello = *hello_.mutable_hello();
  hello.set_protocol(wire::kProtocolVersion);
  hello.set_application(std::move(application));
  hello.set_incarnation(absl::Uniform<uint64_t>(random_));
  hello.set_token(options.token);
  hello.set_account(in_process.account);
  hello.set_description(in_process.channel ? in_process.description : DescribeProcess());
  wire::ListFeatures(hello);
  last_failure_ = absl::UnavailableError(absl::StrCat("no answer from a broker at ", broker_));
}

NetworkThread::~NetworkThread() { Close(Clock::now()); }

std::shared_ptr<transport::Waker> NetworkThread::waker() const { return waker_; }

absl::Status NetworkThread::Open(Delegate& delegate, absl::Duration timeout) {
  delegate_ = &delegate;
  thread_ = std::thread([this] { Run(); });
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, DeadlineIn(timeout), [this] { return !node_.empty() || !closed_.ok(); });
  return node_.empty() ? last_failure_ : absl::OkStatus();
}

bool NetworkThread::Close(Clock::time_point deadline) {
  {
    const std::scoped_lock lock(mutex_);
    close_deadline_ = deadline;
  }
  waker_->Wake();
  if (thread_.joinable()) thread_.join();
  return goodbye_confirmed_;
}

void NetworkThread::Fail(const absl::Status& why) {
  const std::scoped_lock lock(mutex_);
  closed_.Update(why);
}

bool NetworkThread::connected() const {
  const std::scoped_lock lock(mutex_);
  return connected_;
}

absl::Status NetworkThread::closed() const {
  const std::scoped_lock lock(mutex_);
  return closed_;
}

std::string NetworkThread::node() const {
  const std::scoped_lock lock(mutex_);
  return node_;
}

void NetworkThread::Run() {
  InitClientThread("wb-network");
  const std::scoped_lock io_lock(waker_->io_mutex);
  waker_->owner = this;
  std::unique_lock lock(mutex_);
  while (closed_.ok()) {
    const Clock::time_point close_deadline = close_deadline_;
    const bool closing = close_deadline != Clock::time_point::max();
    const Clock::time_point now = Clock::now();
    if (closing && (!welcomed_ || now >= close_deadline)) break;
    lock.unlock();

    if (!welcomed_ && now >= next_dial_) Dial(now);
    milliseconds wait = delegate_->Tick(now) || closing ? kBusyTick : kIdleTick;
    if (welcomed_) {
      SendNextFrame(closing);
    } else {
      wait = std::min(wait, std::chrono::ceil<milliseconds>(next_dial_ - now));
    }
    transport_->Poll(wait, &waker_->io_mutex);
    lock.lock();
  }
  closed_.Update(absl::CancelledError("the client is closed"));
  connected_ = false;
  const absl::Status why = closed_;
  lock.unlock();
  changed_.notify_all();
  waker_->owner = nullptr;
  transport_.reset();
  delegate_->OnClosed(why);
}

void NetworkThread::Dial(Clock::time_point now) {
  next_dial_ = now + kHandshakeTimeout;
  if (stream_ != 0) return transport_->Abort(stream_);
  stream_ = transport_->Dial(broker_);
  transport_->Send(stream_, hello_);
}

// Whatever gathers while one frame is being written goes into the next.
bool NetworkThread::SendNextFrame(bool closing) {
  if (sent_goodbye_ || !transport_->IsIdle(stream_)) return false;
  wire::Frame frame;
  delegate_->Fill(frame);
  if (frame.ByteSizeLong() == 0) {
    if (!closing) return false;
    frame.mutable_goodbye();
    sent_goodbye_ = true;
  }
  transport_->Send(stream_, frame);
  return true;
}

void NetworkThread::OnWelcome(const wire::Welcome& welcome) {
  welcomed_ = true;
  delegate_->OnWelcome(welcome);
  const std::scoped_lock lock(mutex_);
  node_ = welcome.node();
  connected_ = true;
  changed_.notify_all();
}

void NetworkThread::OnFrame(transport::StreamId stream, wire::Frame& frame) {
  if (frame.has_welcome())
    welcomed_ ? delegate_->OnLimitsChanged(frame.welcome()) : OnWelcome(frame.welcome());
  if (welcomed_) delegate_->OnFrame(frame);
  if (!frame.has_goodbye()) return;
  if (frame.goodbye().has_error()) {
    goodbye_error_ = wire::Decode(frame.goodbye().error());
  } else {
    goodbye_confirmed_ = sent_goodbye_;
  }
  transport_->Abort(stream);
}

void NetworkThread::OnClosed(transport::StreamId /*stream*/, const absl::Status& why) {
  const absl::Status cause = goodbye_error_.ok() ? why : std::exchange(goodbye_error_, absl::OkStatus());
  const bool was_welcomed = std::exchange(welcomed_, false);
  const bool is_final = !was_welcomed && IsFinal(cause);
  const absl::Status failure(
      is_final ? cause.code() : absl::StatusCode::kUnavailable,
      absl::StrCat(was_welcomed ? "lost the connection to the broker at " : "cannot connect to a broker at ",
                   broker_, ": ", cause.message()));
  stream_ = 0;
  // After a final error the back-off keeps growing, since the broker would disconnect this client again.
  if (was_welcomed && !IsFinal(cause)) failures_ = 0;
  const int longest = kFirstRedialMs << std::min(failures_++, kMaxRedialDoublings);
  next_dial_ = Clock::now() + milliseconds(absl::Uniform(random_, longest / 2, longest));
  if (was_welcomed) delegate_->OnDisconnected(failure);

  const std::scoped_lock lock(mutex_);
  connected_ = false;
  last_failure_ = failure;
  if (is_final || (was_welcomed && !reconnect_ && !sent_goodbye_)) closed_ = failure;
}

}  // namespace waybill::internal
