#include "broker/gateways/grpc/call_limiter.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace waybill::plain_grpc {
namespace {

constexpr size_t kShareToFreeRatio = 4;
// A reply of this size is never refused: the error would be about as large.
constexpr size_t kSmallReplyBytes = size_t{4} << 10;

// Whether a user that holds `own` out of `total` may not take `more`. Its first request is within its share,
// however large, so that no message is too large for an idle broker.
bool ExceedsShare(size_t own, size_t more, size_t total, size_t limit) {
  return own > 0 && own + more > kShareToFreeRatio * (limit - std::min(limit, total + more));
}

}  // namespace

absl::StatusOr<std::shared_ptr<CallLimiter::Slot>> CallLimiter::Admit(const std::string& connection) {
  const std::scoped_lock lock(mutex_);
  if (total_.calls == limits_.calls) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the broker has ", total_.calls, " plain gRPC calls under way, which is its limit"));
  }
  if (const size_t own = UsageOf(by_connection_, connection).calls;
      ExceedsShare(own, 0, total_.calls, limits_.calls)) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "this connection has ", own, " plain gRPC calls under way, which is its share of ", limits_.calls));
  }
  auto slot = std::make_shared<Slot>(shared_from_this(), connection);
  slot->SetUsage({.calls = 1});
  return slot;
}

void CallLimiter::AwaitNoCalls(absl::Duration timeout) {
  std::unique_lock lock(mutex_);
  no_calls_.wait_for(lock, absl::ToChronoMilliseconds(timeout), [this] { return total_.calls == 0; });
}

CallLimiter::Usage CallLimiter::UsageOf(const UsageByName& all, const std::string& name) {
  const auto found = all.find(name);
  return found == all.end() ? Usage() : found->second;
}

CallLimiter::Slot::~Slot() {
  const std::scoped_lock lock(limiter_->mutex_);
  SetUsage({});
}

absl::Status CallLimiter::Slot::SetAddress(const std::string& address) {
  const std::scoped_lock lock(limiter_->mutex_);
  const size_t calls = UsageOf(limiter_->by_address_, address).calls;
  if (calls == limiter_->limits_.calls_to_one_address) {
    return absl::ResourceExhaustedError(
        absl::StrCat(calls, " plain gRPC calls to ", address, " are under way, which is the limit; ",
                     "with waybill-wait: accepted, a queued call does not stay for its result"));
  }
  ++limiter_->by_address_[address_ = address].calls;
  return absl::OkStatus();
}

absl::Status CallLimiter::Slot::ReserveRequest(size_t bytes) {
  const std::scoped_lock lock(limiter_->mutex_);
  absl::Status allowed = CheckBytes(bytes);
  if (allowed.ok()) SetUsage({.calls = 1, .bytes = bytes});
  return allowed;
}

absl::Status CallLimiter::Slot::ReserveReply(size_t bytes) {
  const std::scoped_lock lock(limiter_->mutex_);
  SetUsage({});
  address_.clear();
  absl::Status allowed = bytes <= kSmallReplyBytes ? absl::OkStatus() : CheckBytes(bytes);
  SetUsage({.calls = 1, .bytes = allowed.ok() ? bytes : 0});
  return allowed;
}

void CallLimiter::Slot::ReleaseBytes() {
  const std::scoped_lock lock(limiter_->mutex_);
  SetUsage({.calls = 1});
}

void CallLimiter::Slot::DetachFromCaller() {
  const std::scoped_lock lock(limiter_->mutex_);
  const size_t bytes = usage_.bytes;
  SetUsage({});
  connection_.clear();
  SetUsage({.bytes = bytes});
}

void CallLimiter::Slot::SetUsage(Usage usage) {
  const Usage before = std::exchange(usage_, usage);
  const auto update = [&](Usage& sum) {
    sum = {.calls = sum.calls - before.calls + usage.calls, .bytes = sum.bytes - before.bytes + usage.bytes};
    return sum.calls > 0 || sum.bytes > 0;
  };
  const auto update_entry = [&](UsageByName& all, const std::string& name) {
    if (!name.empty() && !update(all[name])) all.erase(name);
  };
  update(limiter_->total_);
  update_entry(limiter_->by_connection_, connection_);
  update_entry(limiter_->by_address_, address_);
  if (limiter_->total_.calls == 0) limiter_->no_calls_.notify_all();
}

absl::Status CallLimiter::Slot::CheckBytes(size_t bytes) const {
  const size_t total = limiter_->total_.bytes;
  const size_t limit = limiter_->limits_.bytes;
  const auto refusal = [&](const std::string& which, size_t held, const char* bound) {
    return absl::ResourceExhaustedError(
        absl::StrCat("plain gRPC calls", which, " hold ", held, " bytes in the broker; ", bound, limit));
  };
  if (total >= limit) return refusal("", total, "the limit is ");
  const size_t of_connection = UsageOf(limiter_->by_connection_, connection_).bytes;
  if (ExceedsShare(of_connection, bytes, total, limit))
    return refusal(" on this connection", of_connection, "that is their share of ");
  const size_t of_address = UsageOf(limiter_->by_address_, address_).bytes;
  if (ExceedsShare(of_address, bytes, total, limit))
    return refusal(" to " + address_, of_address, "that is their share of ");
  return absl::OkStatus();
}

}  // namespace waybill::plain_grpc
