#pragma once

#include <string>
#include <utility>

#include "absl/status/status.h"
#include "waybill/context.h"
#include "waybill/responder.h"

namespace waybill {

// A message that its receiver has yet to acknowledge or reject. Move-only. Dropping it unanswered is a
// Reject().
//
// Only the first answer counts, and the message and its context are gone after it. An answer is
// recorded shortly after it is given, and Client::Close() waits for that; if the connection is lost
// first, a queued message is delivered again.
class Received {
 public:
  Received(Context& context, std::string payload, internal::Obligation obligation)
      : context_(&context), payload_(std::move(payload)), obligation_(std::move(obligation)) {}

  const std::string& payload() const { return payload_; }
  Context& context() const { return *context_; }

  void Acknowledge() { obligation_.Finish(std::string()); }
  // Acknowledges, and gives the sender this result.
  void Reply(std::string payload) { obligation_.Finish(std::move(payload)); }
  // Fails the attempt as a handler that returns `error` would. By default it is tried again.
  void Reject(absl::Status error = absl::UnavailableError("the receiver rejected the message"));

 private:
  Context* context_;
  std::string payload_;
  internal::Obligation obligation_;
};

}  // namespace waybill
