#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>

#include "rpc/client/dial_policy.h"
#include "rpc/client/gateway_api.h"
#include "rpc/client/io_thread.h"
#include "rpc/common/clock.h"
#include "rpc/wire/framing.h"

namespace waybill::internal {

// Keeps a client's stream to its broker: dials, shakes hands, passes frames, and dials again.
class BrokerStream : private IoTask {
 public:
  // Its methods run on the I/O thread. Only Fill() may also run on a thread that calls Flusher::FlushNow()
  // while the I/O thread waits.
  class Delegate {
   public:
    virtual ~Delegate() = default;
    virtual void OnWelcome(const wire::Welcome& welcome) = 0;
    // The broker has repeated its Welcome on the same connection, because its limits have changed.
    virtual void OnLimitsChanged(const wire::Welcome& welcome) = 0;
    virtual void OnFrame(wire::Frame& frame) = 0;
    // Adds what is ready to be sent. Returns whether the frame is full, so that more may be left.
    virtual bool Fill(wire::OutgoingFrame& frame) = 0;
    // Runs some of the handlers and callbacks that have no thread of their own. Returns whether more are
    // left.
    virtual bool RunInline() = 0;
    // Enforces deadlines. Returns whether any are left.
    virtual bool Tick(Clock::time_point now) = 0;
    virtual void OnDisconnected(const absl::Status& why) = 0;
    // No other method is called after this one.
    virtual void OnClosed(const absl::Status& why) = 0;
  };

  BrokerStream(std::string application, const ClientOptions& options,
               const gateway_api::InProcessOptions& in_process);
  BrokerStream(const BrokerStream&) = delete;
  BrokerStream& operator=(const BrokerStream&) = delete;
  ~BrokerStream() override;

  // It leads to a call of Fill().
  std::shared_ptr<Flusher> flusher() const { return handle_; }

  // Dials, and waits for the first welcome.
  absl::Status Open(Delegate& delegate, absl::Duration timeout);
  // Sends a Goodbye if connected, and ends the stream. True if the broker answered by `deadline`.
  bool Close(Clock::time_point deadline);

  // Disconnects, and does not dial again.
  void Fail(const absl::Status& why);

  bool connected() const;
  // Why it will not dial again, or OK.
  absl::Status closed() const;
  std::string node() const;

 private:
  void Step(Clock::time_point now) override;
  void OnTimer(Clock::time_point now) override;
  bool SendFromOtherThread() override;
  // Does whatever is due.
  void Advance(Clock::time_point now);
  void Dial(Clock::time_point now);
  // With `closing`, it sends a Goodbye once nothing else is left. Returns whether more can be sent at once.
  bool SendNextFrame(bool closing);
  void Finish();
  void OnWelcome(const wire::Welcome& welcome);
  void OnFrame(transport::StreamId stream, wire::Frame& frame) override;
  void OnIdle(transport::StreamId /*stream*/) override { handle_->Schedule(); }
  void OnClosed(transport::StreamId stream, const absl::Status& why) override;

  const std::string broker_;
  const bool reconnect_;
  wire::Frame hello_;
  Delegate* delegate_ = nullptr;

  // Guarded by the I/O loop's mutex.
  DialPolicy dial_policy_;
  transport::StreamId stream_ = 0;
  bool welcomed_ = false;
  bool sent_goodbye_ = false;
  absl::Status goodbye_error_;
  // When to dial, or to give up on the handshake.
  Clock::time_point next_dial_;
  // Ticks go on for as long as there are deadlines, or something has happened since the last one.
  Clock::time_point next_tick_ = Clock::time_point::max();
  bool was_active_ = false;

  const std::shared_ptr<IoThread> thread_;
  const std::shared_ptr<IoLoop::Handle> handle_ = thread_->NewHandle();

  // Guards the fields below.
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::string node_;
  bool connected_ = false;
  bool finished_ = false;
  bool goodbye_confirmed_ = false;
  absl::Status last_failure_;
  absl::Status closed_;
  Clock::time_point close_deadline_ = Clock::time_point::max();
};

}  // namespace waybill::internal
