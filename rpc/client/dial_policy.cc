#include "rpc/client/dial_policy.h"

#include <algorithm>
#include <utility>

#include "rpc/transport/framed/socket_address.h"
#include "rpc/wire/names.h"

namespace waybill::internal {
namespace {

bool CanBeFramed(const std::string& address, const TlsOptions& tls) {
  return transport::IsSocketAddress(address) && (tls.authority.empty() || address.starts_with("unix:"));
}

bool IsGrpcOnly(const ClientOptions& options) {
  return options.grpc_only ||
         std::ranges::none_of(wire::SplitAddresses(options.broker),
                              [&](const std::string& address) { return CanBeFramed(address, options.tls); });
}

}  // namespace

DialPolicy::DialPolicy(const ClientOptions& options, transport::LocalConnector connector)
    : addresses_(options.broker),
      tls_(options.tls),
      connector_(std::move(connector)),
      grpc_only_(!connector_ && IsGrpcOnly(options)) {}

const transport::Target& DialPolicy::Next() {
  if (connector_) return last_ = {.protocol = transport::Protocol::kLocal, .connector = connector_};
  if (std::exchange(falls_back_, false)) {
    last_.protocol = transport::Protocol::kGrpc;
    return last_;
  }
  last_ = transport::TargetOfAttempt(addresses_, attempts_++);
  last_.tls = tls_;
  if (!grpc_only_ && CanBeFramed(last_.address, tls_) && silent_.erase(last_.address) == 0)
    last_.protocol = transport::Protocol::kFramed;
  return last_;
}

bool DialPolicy::FallsBackToGrpc(const absl::Status& why) {
  if (last_.protocol != transport::Protocol::kFramed) return false;
  if (absl::IsDeadlineExceeded(why)) silent_.insert(last_.address);
  return falls_back_ = absl::IsUnimplemented(why);
}

std::chrono::milliseconds DialPolicy::NextPause() {
  constexpr int kFirstPauseMs = 10;
  constexpr int kMaxDoublings = 7;
  const int for_all = kFirstPauseMs << std::min(pauses_++, kMaxDoublings);
  // Each of several brokers is then dialled as often as a single one, so a takeover is found as soon.
  const int addresses = std::max(1, static_cast<int>(wire::SplitAddresses(addresses_).size()));
  const int longest = std::max(kFirstPauseMs, for_all / addresses);
  return std::chrono::milliseconds(absl::Uniform(random_, longest / 2, longest));
}

}  // namespace waybill::internal
