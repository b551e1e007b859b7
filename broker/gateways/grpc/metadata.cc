#include "broker/gateways/grpc/metadata.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "broker/gateways/grpc/details.h"
#include "rpc/wire/names.h"

namespace waybill::plain_grpc {
namespace {

// Credentials must not be stored or shown to a handler. The others describe this one connection.
constexpr std::array kOwnNames{
    "authorization", "proxy-authorization", "accept-encoding", "content-length", "content-type", "host", "te",
    "user-agent"};
constexpr std::array kOwnPrefixes{":", "grpc-", "waybill-"};

bool IsForTheBroker(const std::string& name) {
  return std::ranges::count(kOwnNames, name) > 0 ||
         std::ranges::any_of(kOwnPrefixes, [&](const char* prefix) { return name.starts_with(prefix); });
}

bool IsAllowed(const wire::Header& header) {
  const auto in_name = [](char c) {
    return absl::ascii_islower(c) || absl::ascii_isdigit(c) || c == '-' || c == '_' || c == '.';
  };
  return !header.name().empty() && std::ranges::all_of(header.name(), in_name) &&
         (IsBinaryName(header.name()) || std::ranges::all_of(header.value(), absl::ascii_isprint));
}

}  // namespace

gateway::Credentials CredentialsOf(const transport::IncomingCall& exchange) {
  const transport::IncomingCall::Metadata metadata = exchange.metadata();
  const auto authorization = metadata.find("authorization");
  return {.authorization = authorization == metadata.end() ? "" : authorization->second,
          .certified_name = exchange.certified_name()};
}

absl::StatusOr<Headers> HeadersOf(const transport::IncomingCall::Metadata& metadata) {
  Headers headers;
  for (const auto& [name, value] : metadata) {
    if (IsForTheBroker(name)) continue;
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

transport::IncomingCall::Metadata MetadataOf(const google::protobuf::RepeatedPtrField<wire::Header>& said) {
  transport::IncomingCall::Metadata metadata;
  for (const wire::Header& header : said) {
    if (IsAllowed(header) && !IsForTheBroker(header.name())) metadata.emplace(header.name(), header.value());
  }
  return metadata;
}

}  // namespace waybill::plain_grpc
