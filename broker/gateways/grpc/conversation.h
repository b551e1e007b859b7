#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "broker/gateways/grpc/tray.h"
#include "rpc/transport/incoming_call.h"

namespace waybill::plain_grpc {

inline constexpr const char* kIdMetadata = "waybill-id";

// A failure as a gRPC client gets it: code, text and details, and trailers with its progress and its id.
transport::IncomingCall::Ending EndingOf(const absl::Status& error);

// One gRPC call, from its arrival to its end. All of it runs on the thread of its desk, which destroys it
// once it has ended or its peer has gone. No callback comes after that, so each may capture `this`.
class Conversation {
 public:
  explicit Conversation(std::shared_ptr<transport::IncomingCall> exchange) : exchange_(std::move(exchange)) {}
  Conversation(const Conversation&) = delete;
  Conversation& operator=(const Conversation&) = delete;
  virtual ~Conversation() = default;

 protected:
  virtual void Begin() = 0;
  // Must end the conversation.
  virtual void Dismiss(const absl::Status& why) { Refuse(why); }

  transport::IncomingCall& exchange() const { return *exchange_; }
  // Gives a function that any thread may call at any time, to have `task` run on this conversation's.
  std::function<void()> Here(std::function<void()> task) const;

  // `then` gets nothing once the peer has no more to say.
  void Read(std::function<void(std::optional<std::string>)> then);
  void Write(const std::string& message, std::function<void()> then);
  // There is one alarm, so this replaces any earlier one.
  void SetAlarm(absl::Duration span, std::function<void()> then);
  void ClearAlarm() { alarm_.reset(); }

  // `keepsake` lives until the ending has been written.
  void End(const transport::IncomingCall::Ending& ending, std::shared_ptr<void> keepsake = nullptr);
  // Ends with an error that says "did not run".
  void Refuse(const absl::Status& why);

 private:
  friend class Desk;

  struct Alarm {
    Clock::time_point due;
    std::function<void()> ring;
  };

  const std::shared_ptr<transport::IncomingCall> exchange_;
  std::shared_ptr<Tray> tray_;
  uint64_t number_ = 0;
  std::optional<Alarm> alarm_;
  bool writing_ = false;
  bool ended_ = false;
};

}  // namespace waybill::plain_grpc
