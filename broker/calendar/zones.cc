#include "broker/calendar/zones.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "rpc/wire/names.h"

namespace waybill::calendar {

// Abseil would also take a path, or "localtime", which differs between a broker and its standby.
absl::Status CheckZoneName(std::string_view name) {
  constexpr size_t kMaxZoneNameBytes = 64;
  const auto allowed = [](char c) {
    return absl::ascii_isalnum(c) || c == '/' || c == '_' || c == '-' || c == '+';
  };
  if (!name.empty() && name.size() <= kMaxZoneNameBytes && absl::ascii_isupper(name.front()) &&
      std::ranges::all_of(name, allowed) && name.find("//") == std::string_view::npos) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      absl::StrCat("bad time zone ", wire::Quoted(name),
                   ": use an IANA name with its capitals, such as Europe/Berlin or UTC"));
}

absl::StatusOr<absl::TimeZone> LoadZone(std::string_view name) {
  if (name.empty() || name == "UTC") return absl::UTCTimeZone();
  if (absl::Status form = CheckZoneName(name); !form.ok()) return form;
  const char* chosen = std::getenv("TZDIR");
  const std::filesystem::path folder = chosen != nullptr && *chosen != '\0' ? chosen : "/usr/share/zoneinfo";
  // Abseil remembers a failure for ever, so it is asked only for a file that is there.
  std::error_code ignored;
  absl::TimeZone zone;
  if (std::filesystem::is_regular_file(folder / name, ignored) && absl::LoadTimeZone(wire::Absl(name), &zone))
    return zone;
  const bool has_zones = std::filesystem::exists(folder / "UTC", ignored);
  return absl::InvalidArgumentError(
      absl::StrCat("no time zone ", wire::Quoted(name), " in ", folder.string(),
                   has_zones ? "; use an IANA name with its region, such as Europe/Berlin"
                             : "; see that the package tzdata is installed"));
}

}  // namespace waybill::calendar
