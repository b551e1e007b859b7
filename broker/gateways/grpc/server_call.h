#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "broker/gateways/grpc/task_queue.h"
#include "rpc/transport/incoming_call.h"

namespace waybill::plain_grpc {

// The handler of one gRPC call. All of it runs on one CallThread, which destroys it once it has finished or
// its caller has gone. No callback runs after that, so each may capture `this`.
class ServerCall {
 public:
  explicit ServerCall(std::shared_ptr<transport::IncomingCall> incoming) : incoming_(std::move(incoming)) {}
  ServerCall(const ServerCall&) = delete;
  ServerCall& operator=(const ServerCall&) = delete;
  virtual ~ServerCall() = default;

 protected:
  virtual void Start() = 0;
  // Must finish the call.
  virtual void Abort(const absl::Status& why) { Refuse(why); }

  transport::IncomingCall& incoming() const { return *incoming_; }
  // Returns a function that any thread may call at any time, to run `task` on this call's thread.
  std::function<void()> BindToThread(std::function<void()> task) const;

  // `then` gets nothing once the caller has closed its side.
  void Read(std::function<void(std::optional<std::string>)> then);
  void Write(const std::string& message, std::function<void()> then);
  // Only once the headers have been sent.
  void WriteAll(std::vector<std::string> messages, std::function<void()> then);
  bool is_writing() const { return writing_; }
  // There is one timer, so this replaces any earlier one.
  void SetTimer(absl::Duration delay, std::function<void()> then);
  void ClearTimer() { timer_.reset(); }

  // `keep_alive` is held until the response has been written, or the caller has gone.
  void Finish(const transport::IncomingCall::Response& response, std::shared_ptr<void> keep_alive = nullptr);
  // Finishes with an error that says "did not run".
  void Refuse(const absl::Status& why);
  // Ends this handler, before any read or write. `successor` goes on with the call, on the same thread.
  void HandOver(std::shared_ptr<ServerCall> successor);

 private:
  friend class CallThread;

  struct Timer {
    Clock::time_point due;
    std::function<void()> callback;
  };

  std::function<void(bool)> BeginWrite(std::function<void()> then);

  const std::shared_ptr<transport::IncomingCall> incoming_;
  std::shared_ptr<ServerCall> successor_;
  std::shared_ptr<TaskQueue> tasks_;
  size_t connection_ = 0;
  uint64_t number_ = 0;
  std::optional<Timer> timer_;
  bool writing_ = false;
  bool finished_ = false;
};

}  // namespace waybill::plain_grpc
