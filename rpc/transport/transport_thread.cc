#include "rpc/transport/transport_thread.h"

#include <pthread.h>

#include <chrono>
#include <utility>

namespace waybill::transport {
namespace {

constexpr size_t kMaxUnhandledBytes = size_t{4} << 20;
// The memory of a frame with nothing in it.
constexpr size_t kFrameOverhead = 1024;

}  // namespace

TransportThread::TransportThread(const char* name, const Factory& factory, SharedQueue<StreamEvent>& events,
                                 bool reports_idle)
    : events_(events),
      reports_idle_(reports_idle),
      transport_(factory(*this)),
      commands_(transport_->waker()),
      thread_([this, name] { Run(name); }) {}

TransportThread::~TransportThread() {
  stopping_ = true;
  Wake();
  thread_.join();
}

void TransportThread::Send(StreamId stream, wire::OutgoingFrame&& frame) {
  commands_.PushWithoutWaking(
      {.stream = stream, .frame = std::make_unique<wire::OutgoingFrame>(std::move(frame))});
}

void TransportThread::OnHandled(const StreamEvent& event) {
  const size_t before = unhandled_bytes_.fetch_sub(event.frame_bytes);
  if (before > kMaxUnhandledBytes && before - event.frame_bytes <= kMaxUnhandledBytes) Wake();
}

void TransportThread::Run(const char* name) {
  pthread_setname_np(pthread_self(), name);
  for (bool is_last = false; !is_last;) {
    is_last = stopping_;
    for (Command& command : commands_.TakeAll())
      command.frame ? transport_->Send(command.stream, std::move(*command.frame)) : command.task(*transport_);
    transport_->PauseReading(is_last || unhandled_bytes_ > kMaxUnhandledBytes);
    transport_->Poll(is_last ? std::chrono::hours(0) : std::chrono::hours(1), nullptr);
    if (std::exchange(has_reported_, false)) events_.Wake();
  }
}

void TransportThread::Report(StreamEvent event) {
  event.thread = this;
  events_.PushWithoutWaking(std::move(event));
  has_reported_ = true;
}

void TransportThread::OnFrame(StreamId stream, wire::Frame& frame) {
  StreamEvent event{.stream = stream, .frame_bytes = kFrameOverhead + frame.ByteSizeLong()};
  if (frame.has_hello() || frame.has_link_hello()) event.certified_name = transport_->CertifiedName(stream);
  event.frame = std::make_unique<wire::OutgoingFrame>(wire::OutgoingFrame{std::move(frame)});
  unhandled_bytes_ += event.frame_bytes;
  Report(std::move(event));
}

void TransportThread::OnIdle(StreamId stream) {
  if (reports_idle_) Report({.kind = StreamEvent::Kind::kIdle, .stream = stream});
}

void TransportThread::OnClosed(StreamId stream, const absl::Status& why) {
  Report({.kind = StreamEvent::Kind::kClosed, .stream = stream, .why_closed = why});
}

}  // namespace waybill::transport
