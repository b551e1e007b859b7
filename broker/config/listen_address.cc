#include "broker/config/listen_address.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/un.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "rpc/wire/names.h"

namespace waybill::config {
namespace {

constexpr std::string_view kUnix = "unix:";
constexpr size_t kMaxSocketPath = sizeof(sockaddr_un::sun_path) - 1;

std::string_view Host(std::string_view address) { return address.substr(0, address.rfind(':')); }

std::optional<in_addr> Ipv4(std::string_view host) {
  in_addr ip{};
  if (inet_pton(AF_INET, std::string(host).c_str(), &ip) != 1) return std::nullopt;
  return ip;
}

std::optional<in6_addr> Ipv6(std::string_view host) {
  in6_addr ip{};
  if (!host.starts_with('[') || !host.ends_with(']')) return std::nullopt;
  if (inet_pton(AF_INET6, std::string(host.substr(1, host.size() - 2)).c_str(), &ip) != 1)
    return std::nullopt;
  return ip;
}

bool IsHostName(std::string_view host) {
  const auto allowed = [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '.' || c == '_'; };
  return std::ranges::all_of(host, allowed) && std::ranges::any_of(host, absl::ascii_isalpha);
}

bool IsPort(std::string_view text) {
  uint16_t port = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), port);
  return error == std::errc() && end == text.data() + text.size();
}

// Returns an empty text if nothing is wrong.
std::string ProblemWith(std::string_view address) {
  if (std::ranges::any_of(address, absl::ascii_iscntrl)) return "it holds a control character";
  if (address.starts_with(kUnix)) {
    const size_t length = address.size() - kUnix.size();
    if (length > 0 && length <= kMaxSocketPath) return "";
    return absl::StrCat("a socket's path takes 1 to ", kMaxSocketPath, " bytes");
  }
  const std::string_view host = Host(address);
  if (host.size() == address.size() || !(Ipv4(host) || Ipv6(host) || IsHostName(host))) {
    return "write it as HOST:PORT, [IPV6]:PORT or unix:PATH, such as 127.0.0.1:10905";
  }
  return IsPort(address.substr(host.size() + 1)) ? "" : "the port must be a number from 0 to 65535";
}

}  // namespace

absl::Status CheckListenAddress(std::string_view address) {
  const std::string problem = ProblemWith(address);
  if (problem.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("bad listening address ", wire::Quoted(address), ": ", problem));
}

absl::StatusOr<std::string> ReadHttpAddress(std::string_view text) {
  if (absl::EqualsIgnoreCase(wire::Absl(text), "off")) return "";
  if (text.starts_with(kUnix)) return absl::InvalidArgumentError("HTTP listens on HOST:PORT, or is \"off\"");
  if (absl::Status valid = CheckListenAddress(text); !valid.ok()) return valid;
  return std::string(text);
}

absl::Status CheckHost(std::string_view host) {
  if (Ipv4(host) || Ipv6(host) || IsHostName(host)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "bad host ", wire::Quoted(host), ": write a name, an IPv4 address or [IPV6], without a port"));
}

bool IsLocalOnly(std::string_view address) {
  if (address.starts_with(kUnix)) return true;
  const std::string_view host = Host(address);
  if (const std::optional<in_addr> ip = Ipv4(host))
    return ntohl(ip->s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  if (const std::optional<in6_addr> ip = Ipv6(host)) return IN6_IS_ADDR_LOOPBACK(&*ip);
  return absl::EqualsIgnoreCase(wire::Absl(host), "localhost");
}

}  // namespace waybill::config
