#include "rpc/client/line.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "rpc/client/own_thread.h"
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

// It may outlive the line.
class Line::Bell final : public transport::Waker {
 public:
  explicit Bell(std::shared_ptr<transport::Waker> pumps) : pumps_(std::move(pumps)) {}

  void Wake() override { pumps_->Wake(); }
  void WakeOrFlush() override {
    // The end of the write wakes the network thread, which then sees to whatever is left.
    const std::unique_lock lock(floor, std::try_to_lock);
    if (!lock || line == nullptr || !line->welcomed_ || !line->Speak(/*leaving=*/false)) Wake();
  }

  // The network thread holds it, except while it waits.
  std::mutex floor;
  // Set while that thread runs.
  Line* line = nullptr;

 private:
  const std::shared_ptr<transport::Waker> pumps_;
};

Line::Line(std::string application, const ClientOptions& options,
           const gateway_api::InProcessOptions& in_process)
    : broker_(options.broker),
      reconnect_(options.reconnect),
      transport_(transport::Transport::Create(*this, {.tls = options.tls, .in_process = in_process.channel})),
      waker_(std::make_shared<Bell>(transport_->waker())) {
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

Line::~Line() { Close(Clock::now()); }

std::shared_ptr<transport::Waker> Line::waker() const { return waker_; }

absl::Status Line::Open(User& user, absl::Duration timeout) {
  user_ = &user;
  thread_ = std::thread([this] { Run(); });
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, DeadlineIn(timeout), [this] { return !node_.empty() || !closed_.ok(); });
  return node_.empty() ? last_failure_ : absl::OkStatus();
}

bool Line::Close(Clock::time_point deadline) {
  {
    const std::scoped_lock lock(mutex_);
    leave_by_ = deadline;
  }
  waker_->Wake();
  if (thread_.joinable()) thread_.join();
  return parted_well_;
}

void Line::Fail(const absl::Status& why) {
  const std::scoped_lock lock(mutex_);
  closed_.Update(why);
}

bool Line::connected() const {
  const std::scoped_lock lock(mutex_);
  return connected_;
}

absl::Status Line::closed() const {
  const std::scoped_lock lock(mutex_);
  return closed_;
}

std::string Line::node() const {
  const std::scoped_lock lock(mutex_);
  return node_;
}

void Line::Run() {
  AdoptThread("wb-network");
  const std::scoped_lock floor(waker_->floor);
  waker_->line = this;
  std::unique_lock lock(mutex_);
  while (closed_.ok()) {
    const Clock::time_point leave_by = leave_by_;
    const bool leaving = leave_by != Clock::time_point::max();
    const Clock::time_point now = Clock::now();
    if (leaving && (!welcomed_ || now >= leave_by)) break;
    lock.unlock();

    if (!welcomed_ && now >= next_step_) Dial(now);
    milliseconds wait = user_->Tick(now) || leaving ? kBusyTick : kIdleTick;
    if (welcomed_) {
      Speak(leaving);
    } else {
      wait = std::min(wait, std::chrono::ceil<milliseconds>(next_step_ - now));
    }
    transport_->Poll(wait, &waker_->floor);
    lock.lock();
  }
  closed_.Update(absl::CancelledError("the client is closed"));
  connected_ = false;
  const absl::Status why = closed_;
  lock.unlock();
  changed_.notify_all();
  waker_->line = nullptr;
  transport_.reset();
  user_->OnClosed(why);
}

void Line::Dial(Clock::time_point now) {
  next_step_ = now + kHandshakeTimeout;
  if (stream_ != 0) return transport_->Abort(stream_);
  stream_ = transport_->Dial(broker_);
  transport_->Send(stream_, hello_);
}

// Whatever gathers while one frame is being written goes into the next.
bool Line::Speak(bool leaving) {
  if (said_goodbye_ || !transport_->IsIdle(stream_)) return false;
  wire::Frame frame;
  user_->Fill(frame);
  if (frame.ByteSizeLong() == 0) {
    if (!leaving) return false;
    frame.mutable_goodbye();
    said_goodbye_ = true;
  }
  transport_->Send(stream_, frame);
  return true;
}

void Line::OnWelcome(const wire::Welcome& welcome) {
  welcomed_ = true;
  user_->OnWelcome(welcome);
  const std::scoped_lock lock(mutex_);
  node_ = welcome.node();
  connected_ = true;
  changed_.notify_all();
}

void Line::OnFrame(transport::StreamId stream, wire::Frame& frame) {
  if (frame.has_welcome()) welcomed_ ? user_->OnLimitsChanged(frame.welcome()) : OnWelcome(frame.welcome());
  if (welcomed_) user_->OnFrame(frame);
  if (!frame.has_goodbye()) return;
  if (frame.goodbye().has_error()) {
    dismissal_ = wire::Decode(frame.goodbye().error());
  } else {
    parted_well_ = said_goodbye_;
  }
  transport_->Abort(stream);
}

void Line::OnClosed(transport::StreamId /*stream*/, const absl::Status& why) {
  const absl::Status cause = dismissal_.ok() ? why : std::exchange(dismissal_, absl::OkStatus());
  const bool was_welcomed = std::exchange(welcomed_, false);
  const bool is_final = !was_welcomed && IsFinal(cause);
  const absl::Status failure(
      is_final ? cause.code() : absl::StatusCode::kUnavailable,
      absl::StrCat(was_welcomed ? "lost the connection to the broker at " : "cannot connect to a broker at ",
                   broker_, ": ", cause.message()));
  stream_ = 0;
  // A broker that dismisses this client would do so again at once.
  if (was_welcomed && !IsFinal(cause)) failures_ = 0;
  const int longest = kFirstRedialMs << std::min(failures_++, kMaxRedialDoublings);
  next_step_ = Clock::now() + milliseconds(absl::Uniform(random_, longest / 2, longest));
  if (was_welcomed) user_->OnDisconnected(failure);

  const std::scoped_lock lock(mutex_);
  connected_ = false;
  last_failure_ = failure;
  if (is_final || (was_welcomed && !reconnect_ && !said_goodbye_)) closed_ = failure;
}

}  // namespace waybill::internal
