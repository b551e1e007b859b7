#pragma once

#include <memory>
#include <string>

#include "broker/gateways/http/request_context.h"
#include "codegen/call_rules.h"

namespace waybill::http {

// A method that an application hosts, if the request's account may see it.
struct HostedMethod {
  // `name` is "pkg.Service/Method".
  static absl::StatusOr<HostedMethod> Find(const RequestContext& context, const Address& address,
                                           const std::string& name);

  std::shared_ptr<view::Schema> schema;
  const google::protobuf::MethodDescriptor* descriptor = nullptr;
  codegen::CallRules rules;
};

// Encodes a message that is given as JSON; a blank text is an empty message. If `options` has no key, it gets
// the message's key field.
absl::StatusOr<std::string> EncodeJson(view::Schema& schema, const google::protobuf::Descriptor& type,
                                       const std::string& json, CallOptions& options);

}  // namespace waybill::http
