#include "broker/gateways/endpoints/event_loop.h"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

namespace waybill::endpoints {

namespace asio = boost::asio;

struct EventLoop::State {
  asio::io_context context{/*concurrency_hint=*/1};
};

EventLoop::EventLoop() : state_(std::make_unique<State>()) {}
EventLoop::~EventLoop() = default;

void EventLoop::Run() {
  const auto keep_running = asio::make_work_guard(state_->context);
  state_->context.run();
}

void EventLoop::Stop() { state_->context.stop(); }
void EventLoop::Post(std::function<void()> task) { asio::post(state_->context, std::move(task)); }

struct Timer::State {
  asio::steady_timer timer;
  // Asio cannot cancel a wait that has already ended, so each wait refers to its callback weakly.
  std::shared_ptr<std::function<void()>> callback{};
};

Timer::Timer(EventLoop& loop)
    : state_(std::make_unique<State>(State{asio::steady_timer(loop.state_->context)})) {}
Timer::~Timer() = default;

void Timer::Set(absl::Duration delay, std::function<void()> callback) {
  state_->callback = std::make_shared<std::function<void()>>(std::move(callback));
  state_->timer.expires_after(absl::ToChronoNanoseconds(delay));
  state_->timer.async_wait([this, weak = std::weak_ptr(state_->callback)](boost::system::error_code) {
    if (!weak.expired()) (*std::exchange(state_->callback, nullptr))();
  });
}

void Timer::Clear() {
  state_->callback = nullptr;
  state_->timer.cancel();
}

bool Timer::is_set() const { return state_->callback != nullptr; }

struct SocketWatcher::State : std::enable_shared_from_this<State> {
  struct Interest {
    bool wanted = false;
    bool waiting = false;
  };

  State(asio::io_context& context, std::function<void(Direction)> callback)
      : descriptor(context), on_ready(std::move(callback)) {}

  void Wait(Direction direction) {
    const bool reads = direction == Direction::kRead;
    Interest& interest = reads ? read : write;
    if (!interest.wanted || std::exchange(interest.waiting, true)) return;
    descriptor.async_wait(reads ? descriptor.wait_read : descriptor.wait_write,
                          [self = shared_from_this(), direction, &interest](boost::system::error_code error) {
                            interest.waiting = false;
                            if (error) return;
                            if (interest.wanted) self->on_ready(direction);
                            self->Wait(direction);
                          });
  }

  asio::posix::stream_descriptor descriptor;
  const std::function<void(Direction)> on_ready;
  Interest read;
  Interest write;
};

SocketWatcher::SocketWatcher(EventLoop& loop, int socket, std::function<void(Direction)> on_ready)
    : state_(std::make_shared<State>(loop.state_->context, std::move(on_ready))) {
  // If the kernel has no room for another watch, the socket is never reported and its request times out.
  boost::system::error_code ignored;
  state_->descriptor.assign(socket, ignored);  // NOLINT(bugprone-unused-return-value)
}

SocketWatcher::~SocketWatcher() {
  Watch(/*read=*/false, /*write=*/false);
  state_->descriptor.release();
}

void SocketWatcher::Watch(bool read, bool write) {
  state_->read.wanted = read;
  state_->write.wanted = write;
  state_->Wait(Direction::kRead);
  state_->Wait(Direction::kWrite);
}

}  // namespace waybill::endpoints
