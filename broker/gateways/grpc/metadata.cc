#include "broker/gateways/grpc/metadata.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "broker/gateways/grpc/details.h"
#include "rpc/wire/names.h"

namespace waybill::plain_grpc {
namespace {

// Credentials must not be stored; PlanCall() decides who else sees them. The others describe this one
// connection.
constexpr std::array kReservedNames{
    "authorization", "proxy-authorization", "accept-encoding", "content-length", "content-type", "host", "te",
    "user-agent"};
constexpr std::array kReservedPrefixes{":", "grpc-", "waybill-"};

bool IsReserved(const std::string& name) {
  return std::ranges::count(kReservedNames, name) > 0 ||
         std::ranges::any_of(kReservedPrefixes, [&](const char* prefix) { return name.starts_with(prefix); });
}

bool IsAllowed(const wire::Header& header) {
  const auto in_name = [](char c) {
    return absl::ascii_islower(c) || absl::ascii_isdigit(c) || c == '-' || c == '_' || c == '.';
  };
  return !header.name().empty() && std::ranges::all_of(header.name(), in_name) &&
         (IsBinaryName(header.name()) || std::ranges::all_of(header.value(), absl::ascii_isprint));
}

}  // namespace

gateway::Credentials CredentialsOf(const transport::IncomingCall& incoming) {
  const transport::IncomingCall::Metadata metadata = incoming.metadata();
  const auto authorization = metadata.find("authorization");
  return {.authorization = authorization == metadata.end() ? "" : authorization->second,
          .certified_name = incoming.certified_name()};
}

absl::StatusOr<Headers> HeadersOf(const transport::IncomingCall::Metadata& metadata) {
  Headers headers;
  for (const auto& [name, value] : metadata) {
    if (IsReserved(name) || name == "traceparent" || name == "tracestate") continue;
    const auto [header, is_first] = headers.emplace(name, value);
    if (is_first) continue;
    if (IsBinaryName(name)) {
      return absl::InvalidArgumentError(wire::Quoted(name) +
                                        " is given twice, and a message has one value for each header");
    }
    header->second.append(",").append(value);
  }
  return headers;
}

transport::IncomingCall::Metadata MetadataOf(
    const google::protobuf::RepeatedPtrField<wire::Header>& from_server) {
  transport::IncomingCall::Metadata metadata;
  for (const wire::Header& header : from_server) {
    if (IsAllowed(header) && !IsReserved(header.name())) metadata.emplace(header.name(), header.value());
  }
  return metadata;
}

}  // namespace waybill::plain_grpc
