#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "waybill/wire.pb.h"

namespace waybill::endpoints {

inline constexpr absl::Duration kConnectTimeout = absl::Seconds(5);

// Asked again and again while a courier waits. True ends the wait.
using GiveUp = std::function<bool()>;

// One attempt at one message.
struct Errand {
  const wire::Message& message;
  int attempt = 1;
  absl::Duration timeout{};
  size_t max_reply_bytes = 0;
  GiveUp give_up{};

  bool wants_reply() const;
};

// What an endpoint that can be reached has told about itself.
struct Contact {
  // UNIMPLEMENTED if it offers none.
  absl::StatusOr<wire::Schema> schema = absl::UnimplementedError("");
};

// Speaks one endpoint's protocol. Its methods block. Deliver() is for any number of threads, and the rest for
// one more.
class Courier {
 public:
  virtual ~Courier() = default;

  // Connects afresh, and delivers nothing.
  virtual absl::StatusOr<Contact> Reach(const GiveUp& give_up) = 0;
  // The verdict is UNREACHED only if no byte of the request has left.
  virtual wire::Outcome Deliver(const Errand& errand) = 0;

  // A courier that keeps a connection can tell, without traffic, that the last Reach() may no longer hold.
  virtual bool keeps_connection() const { return false; }
  virtual bool IsInDoubt() { return false; }
};

// `url` has passed wire::CheckEndpoint().
std::unique_ptr<Courier> GrpcCourierFor(const std::string& url, const admin::EndpointOptions& options);
std::unique_ptr<Courier> HttpCourierFor(const std::string& url, const admin::EndpointOptions& options);

// The options, with their defaults.
int ConcurrencyOf(const admin::EndpointOptions& options);
size_t MaxReplyBytesOf(const admin::EndpointOptions& options);

// The outcomes that both protocols have.
wire::Outcome Answered(const Errand& errand, std::string reply);
wire::Outcome AnsweredTooMuch(const Errand& errand);
wire::Outcome Unreached(const absl::Status& why);
wire::Outcome Failed(wire::Outcome::Verdict verdict, const absl::Status& error, wire::Progress progress);
// Makes a failure a retry, at the time that the endpoint has asked for.
void PutOff(wire::Outcome& failure, absl::Duration pause);

}  // namespace waybill::endpoints
