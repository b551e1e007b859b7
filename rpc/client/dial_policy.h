#pragma once

#include <chrono>
#include <cstddef>
#include <set>
#include <string>

#include "absl/random/random.h"
#include "absl/status/status.h"
#include "rpc/transport/target.h"
#include "waybill/client_options.h"

namespace waybill::internal {

// Decides where a client dials next, with which protocol, and after what pause.
class DialPolicy {
 public:
  // With a `connector`, every dial goes to that.
  DialPolicy(const ClientOptions& options, transport::LocalConnector connector);

  // Whether it never dials anything but gRPC.
  bool is_grpc_only() const { return grpc_only_; }

  const transport::Target& Next();
  // For a stream that has closed before its Welcome. Returns whether the peer knows no framed streams, like
  // a broker of release 0.1 or a proxy. Next() then gives the same address with gRPC.
  bool FallsBackToGrpc(const absl::Status& why);
  // It grows with each call, until ResetPause().
  std::chrono::milliseconds NextPause();
  void ResetPause() { pauses_ = 0; }

 private:
  const std::string addresses_;
  const TlsOptions tls_;
  const transport::LocalConnector connector_;
  const bool grpc_only_;
  transport::Target last_;
  size_t attempts_ = 0;
  bool falls_back_ = false;
  // These have taken a framed stream and not answered. That may be a proxy, so each gets one try with gRPC.
  std::set<std::string> silent_;
  int pauses_ = 0;
  absl::InsecureBitGen random_;
};

}  // namespace waybill::internal
