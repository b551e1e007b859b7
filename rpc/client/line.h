#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "absl/random/random.h"
#include "rpc/client/clock.h"
#include "rpc/client/gateway_api.h"
#include "rpc/transport/transport.h"
#include "waybill/wire.pb.h"

namespace waybill::internal {

// A client's network thread: dials the broker, shakes hands, passes frames, and dials again.
class Line : private transport::Listener {
 public:
  // Called on the network thread, but for Fill(), which one who hurries calls while that thread waits.
  class User {
   public:
    virtual ~User() = default;
    virtual void OnWelcome(const wire::Welcome& welcome) = 0;
    // The broker has repeated its Welcome on the same connection, because its limits have changed.
    virtual void OnLimitsChanged(const wire::Welcome& welcome) = 0;
    virtual void OnFrame(wire::Frame& frame) = 0;
    // Adds what there is to say.
    virtual void Fill(wire::Frame& frame) = 0;
    // Looks at deadlines. Returns whether there are any left to watch.
    virtual bool Tick(Clock::time_point now) = 0;
    virtual void OnDisconnected(const absl::Status& why) = 0;
    // The last call.
    virtual void OnClosed(const absl::Status& why) = 0;
  };

  Line(std::string application, const ClientOptions& options,
       const gateway_api::InProcessOptions& in_process);
  Line(const Line&) = delete;
  Line& operator=(const Line&) = delete;
  ~Line() override;

  // Has the network thread call Fill().
  std::shared_ptr<transport::Waker> waker() const;

  // Starts the thread and waits for the first welcome.
  absl::Status Open(User& user, absl::Duration timeout);
  // Says goodbye if connected, and ends the thread. True if the broker answered by `deadline`.
  bool Close(Clock::time_point deadline);

  // Ends the line for good.
  void Fail(const absl::Status& why);

  bool connected() const;
  // Why the line has ended for good, or OK.
  absl::Status closed() const;
  std::string node() const;

 private:
  class Bell;

  void Run();
  void Dial(Clock::time_point now);
  // Whether it has sent anything.
  bool Speak(bool leaving);
  void OnWelcome(const wire::Welcome& welcome);
  void OnFrame(transport::StreamId stream, wire::Frame& frame) override;
  void OnClosed(transport::StreamId stream, const absl::Status& why) override;

  const std::string broker_;
  const bool reconnect_;
  wire::Frame hello_;
  User* user_ = nullptr;
  std::unique_ptr<transport::Transport> transport_;
  const std::shared_ptr<Bell> waker_;

  // For whoever has the floor.
  absl::BitGen random_;
  transport::StreamId stream_ = 0;
  bool welcomed_ = false;
  bool said_goodbye_ = false;
  absl::Status dismissal_;
  // When to dial, or to give up on the handshake.
  Clock::time_point next_step_;
  int failures_ = 0;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::string node_;
  bool connected_ = false;
  bool parted_well_ = false;
  absl::Status last_failure_;
  absl::Status closed_;
  Clock::time_point leave_by_ = Clock::time_point::max();

  std::thread thread_;
};

}  // namespace waybill::internal
