#pragma once

#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "waybill/call.h"

namespace waybill {
namespace internal {

// Where a handler's result goes.
class ReplySink {
 public:
  virtual ~ReplySink() = default;
  virtual void Finish(RawResult result) = 0;
  // Called in place of Finish() if the call is left unfinished.
  virtual void Drop() = 0;
};

// Owns the right to finish one call. Destroying it unfinished fails the attempt, which is then retried.
class Obligation {
 public:
  explicit Obligation(std::shared_ptr<ReplySink> sink) : sink_(std::move(sink)) {}
  Obligation(Obligation&&) noexcept = default;
  Obligation& operator=(Obligation&& other) noexcept;
  ~Obligation();

  void Finish(RawResult result);

 private:
  std::shared_ptr<ReplySink> sink_;
};

RawResult EncodeReply(const google::protobuf::MessageLite& reply);

// Encodes what a handler returns.
inline RawResult EncodeResult(const absl::Status& result) {
  return result.ok() ? RawResult(std::string()) : result;
}
template <typename Response>
RawResult EncodeResult(const absl::StatusOr<Response>& result) {
  return result.ok() ? EncodeReply(*result) : result.status();
}

}  // namespace internal

// Finishes a call after its handler has returned, from any thread. The handler's context and request
// stay valid until then. Dropping it unfinished fails the attempt with UNAVAILABLE: "try again".
template <typename Response>
class Responder {
 public:
  explicit Responder(internal::Obligation obligation) : obligation_(std::move(obligation)) {}

  // Only the first call counts.
  void Finish(const ResultOf<Response>& result) { obligation_.Finish(internal::EncodeResult(result)); }

 private:
  internal::Obligation obligation_;
};

}  // namespace waybill
