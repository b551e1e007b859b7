#pragma once

#include <memory>
#include <string>

#include "broker/gateways/http/visit.h"
#include "codegen/call_rules.h"

namespace waybill::http {

// A method that an application hosts, as far as a visit's account may know.
struct HostedMethod {
  // `name` is "pkg.Service/Method".
  static absl::StatusOr<HostedMethod> Find(const Visit& visit, const Address& address,
                                           const std::string& name);

  std::shared_ptr<view::Schema> schema;
  const google::protobuf::MethodDescriptor* descriptor = nullptr;
  codegen::CallRules rules;
};

// Gives a message's encoding, from its JSON; no text at all stands for an empty message. Its key field goes
// into `options`, unless that has a key.
absl::StatusOr<std::string> Encode(view::Schema& schema, const google::protobuf::Descriptor& type,
                                   const std::string& json, CallOptions& options);

}  // namespace waybill::http
