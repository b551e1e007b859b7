#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "broker/gateways/http/listener.h"
#include "broker/gateways/http/request_reader.h"

namespace waybill::http {

// One client's requests, one after another. It does no I/O itself, and is for the listener's thread.
class Connection {
 public:
  using Clock = std::chrono::steady_clock;

  // What it needs of its socket.
  class Socket {
   public:
    // Leads to OnTaken() for each piece that leaves, and then to OnWritten(). One at a time.
    virtual void Write(std::string bytes) = 0;
    // Leads to OnAlarm(), unless it is set again first.
    virtual void SetAlarm(Clock::time_point at) = 0;
    virtual void StopSending() = 0;
    virtual void Close() = 0;
    virtual std::string CertifiedName() = 0;
    // It leads to Respond() and GiveUpAfter(), with this number.
    virtual std::shared_ptr<Exchange> NewExchange(uint64_t number) = 0;

   protected:
    ~Socket() = default;
  };

  // `body_bytes` counts what all connections hold.
  Connection(Socket& socket, Listener::Handler& handler, uint64_t& body_bytes)
      : socket_(socket), handler_(handler), all_body_bytes_(body_bytes) {}

  void Start();
  void OnBytes(std::string_view bytes);
  void OnTaken(size_t bytes);
  void OnWritten();
  void OnAlarm();
  // No further request will be read: the client has stopped sending, or the listener stops.
  void Finish();
  void OnClosed();

  void Respond(uint64_t number, const Response& response);
  void GiveUpAfter(uint64_t number, std::chrono::milliseconds patience, std::function<void()> give_up);

  bool wants_bytes() const;
  // Since when the next step has been the client's. Nothing while it is the broker's.
  std::optional<Clock::time_point> stalled_since() const;

 private:
  enum class State : uint8_t {
    kIdle,
    kReading,
    // Writes "100 Continue".
    kInviting,
    kHandling,
    kAnswering,
    // Discards what still comes: closing on unread bytes would reset the connection, and lose the answer.
    kLingering,
    kClosed,
  };

  void Enter(State state, Clock::duration patience);
  void EarnTime(size_t bytes, Clock::duration most);
  void BeginRequest();
  void Read();
  void OnHead();
  bool CountBody();
  void Answer(const Response& response, bool keep_alive);
  void GiveUp();

  Socket& socket_;
  Listener::Handler& handler_;
  uint64_t& all_body_bytes_;
  uint64_t body_bytes_ = 0;

  State state_ = State::kIdle;
  Clock::time_point since_;
  Clock::time_point deadline_;
  std::string input_;
  std::optional<RequestReader> reader_;
  uint64_t number_ = 0;
  bool wants_only_head_ = false;
  bool keeps_alive_ = true;
  bool finishing_ = false;
  std::function<void()> give_up_;
};

}  // namespace waybill::http
