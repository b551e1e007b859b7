#include "waybill/responder.h"

#include "rpc/common/encoding.h"
#include "waybill/errors.h"
#include "waybill/received.h"

namespace waybill {
namespace internal {

Obligation& Obligation::operator=(Obligation&& other) noexcept {
  if (this == &other) return *this;
  if (sink_) sink_->Drop();
  sink_ = std::move(other.sink_);
  return *this;
}

Obligation::~Obligation() {
  if (sink_) sink_->Drop();
}

void Obligation::Finish(RawResult result) {
  if (const std::shared_ptr<ReplySink> sink = std::move(sink_)) sink->Finish(std::move(result));
}

RawResult EncodeReply(const google::protobuf::MessageLite& reply) {
  RawResult payload = EncodePayload(reply);
  if (payload.ok()) return payload;
  // The error is final, since a retry would build the same reply again.
  return Permanent(absl::InternalError(payload.status().message()));
}

}  // namespace internal

void Received::Reject(absl::Status error) {
  obligation_.Finish(error.ok() ? absl::UnknownError("rejected with an OK status") : std::move(error));
}

}  // namespace waybill
