#include "broker/gateways/http/target.h"

#include <algorithm>
#include <boost/url/ipv6_address.hpp>
#include <boost/url/parse.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "rpc/wire/names.h"

namespace waybill::http {
namespace {

namespace urls = boost::urls;

// Removes "http://AUTHORITY" from the front of an absolute URL, and returns the authority.
std::optional<std::string> TakeAuthority(std::string& url) {
  if (!absl::StartsWithIgnoreCase(url, "http://") && !absl::StartsWithIgnoreCase(url, "https://"))
    return std::nullopt;
  url.erase(0, url.find("//") + 2);
  std::string authority = url.substr(0, url.find_first_of("/?"));
  url.erase(0, authority.size());
  if (!url.starts_with('/')) url.insert(0, "/");
  return authority;
}

}  // namespace

absl::StatusOr<Target> Target::Parse(std::string_view text) {
  if (text == "*") return Target{.path = "*"};
  std::string rest(text);
  Target target{.authority = TakeAuthority(rest)};
  const urls::result<urls::url_view> url = urls::parse_origin_form(rest);
  if (!url || (target.authority && (target.authority->empty() || !IsValidHost(*target.authority)))) {
    return absl::InvalidArgumentError(absl::StrCat("the target ", wire::Quoted(text),
                                                   " is neither a path nor an http URL without a user; write "
                                                   "a special character as % and two hex digits"));
  }
  target.path = url->path();
  urls::encoding_opts form;
  form.space_as_plus = true;
  for (const urls::param_pct_view parameter : url->encoded_params()) {
    if (!parameter.key.empty() || parameter.has_value)
      target.query.emplace(parameter.key.decode(form), parameter.value.decode(form));
  }
  return target;
}

// Boost.URL 1.81 cannot do this: it refuses a name that starts like an IPv4 address, such
// as 10.0.0.1.example.
bool IsValidHost(std::string_view text) {
  const size_t colon = text.ends_with(']') ? std::string_view::npos : text.rfind(':');
  const std::string_view host = text.substr(0, colon);
  const std::string_view port = colon == std::string_view::npos ? "" : text.substr(colon + 1);
  if (!std::ranges::all_of(port, absl::ascii_isdigit)) return false;
  if (host.starts_with('[') && host.ends_with(']'))
    return urls::parse_ipv6_address(host.substr(1, host.size() - 2)).has_value();
  return std::ranges::all_of(
      host, [](char c) { return absl::ascii_isalnum(c) || absl::StrContains("-._~%!$&'()*+,;=", c); });
}

}  // namespace waybill::http
