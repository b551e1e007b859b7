#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "absl/random/random.h"
#include "rpc/client/gateway_api.h"
#include "rpc/common/clock.h"
#include "rpc/transport/transport.h"
#include "waybill/wire.pb.h"

namespace waybill::internal {

// A client's network thread: dials the broker, shakes hands, passes frames, and dials again.
class NetworkThread : private transport::Listener {
 public:
  // Its methods run on the network thread. Only Fill() may also run on a thread that calls
  // Waker::WakeOrFlush() while the network thread waits.
  class Delegate {
   public:
    virtual ~Delegate() = default;
    virtual void OnWelcome(const wire::Welcome& welcome) = 0;
    // The broker has repeated its Welcome on the same connection, because its limits have changed.
    virtual void OnLimitsChanged(const wire::Welcome& welcome) = 0;
    virtual void OnFrame(wire::Frame& frame) = 0;
    // Adds what is ready to be sent.
    virtual void Fill(wire::Frame& frame) = 0;
    // Enforces deadlines. Returns whether any are left.
    virtual bool Tick(Clock::time_point now) = 0;
    virtual void OnDisconnected(const absl::Status& why) = 0;
    // No other method is called after this one.
    virtual void OnClosed(const absl::Status& why) = 0;
  };

  NetworkThread(std::string application, const ClientOptions& options,
                const gateway_api::InProcessOptions& in_process);
  NetworkThread(const NetworkThread&) = delete;
  NetworkThread& operator=(const NetworkThread&) = delete;
  ~NetworkThread() override;

  // The waker makes the network thread call Fill().
  std::shared_ptr<transport::Waker> waker() const;

  // Starts the thread and waits for the first welcome.
  absl::Status Open(Delegate& delegate, absl::Duration timeout);
  // Sends a Goodbye if connected, and ends the thread. True if the broker answered by `deadline`.
  bool Close(Clock::time_point deadline);

  // Disconnects, and does not dial again.
  void Fail(const absl::Status& why);

  bool connected() const;
  // Why it will not dial again, or OK.
  absl::Status closed() const;
  std::string node() const;

 private:
  class FlushingWaker;

  void Run();
  void Dial(Clock::time_point now);
  // Returns whether it has sent a frame. With `closing`, it sends a Goodbye once nothing else is left.
  bool SendNextFrame(bool closing);
  void OnWelcome(const wire::Welcome& welcome);
  void OnFrame(transport::StreamId stream, wire::Frame& frame) override;
  void OnClosed(transport::StreamId stream, const absl::Status& why) override;

  const std::string broker_;
  const bool reconnect_;
  wire::Frame hello_;
  Delegate* delegate_ = nullptr;
  std::unique_ptr<transport::Transport> transport_;
  const std::shared_ptr<FlushingWaker> waker_;

  // Guarded by the waker's `io_mutex`.
  absl::BitGen random_;
  transport::StreamId stream_ = 0;
  bool welcomed_ = false;
  bool sent_goodbye_ = false;
  absl::Status goodbye_error_;
  // When to dial, or to give up on the handshake.
  Clock::time_point next_dial_;
  int failures_ = 0;

  // Guards the fields below.
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::string node_;
  bool connected_ = false;
  bool goodbye_confirmed_ = false;
  absl::Status last_failure_;
  absl::Status closed_;
  Clock::time_point close_deadline_ = Clock::time_point::max();

  std::thread thread_;
};

}  // namespace waybill::internal
