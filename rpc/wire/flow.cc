#include "rpc/wire/flow.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/names.h"
#include "rpc/wire/units.h"

namespace waybill::wire {
namespace {

constexpr std::array<std::string_view, 4> kPriorityNames = {"low", "normal", "high", "urgent"};

std::string Stripped(std::string_view text) { return std::string(absl::StripAsciiWhitespace(Absl(text))); }

}  // namespace

absl::StatusOr<absl::Duration> ParseRate(std::string_view text) {
  const auto refuse = [&](absl::string_view why) {
    return absl::InvalidArgumentError(absl::StrCat(Quoted(text), " is not a rate: ", why));
  };
  const size_t slash = text.find('/');
  if (slash == std::string_view::npos) return refuse("write a number and a time, as in 5/s, 100/m or 30/10s");

  double count = 0;
  if (!absl::SimpleAtod(Stripped(text.substr(0, slash)), &count) || !std::isfinite(count))
    return refuse("it must start with a number and nothing else before the slash, as in 1000/h or 0.5/s");
  if (count <= 0) return refuse("the number must be above zero; to stop all starts, pause the queue");

  std::string time = Stripped(text.substr(slash + 1));
  if (!time.empty() && absl::ascii_isalpha(time.front())) time.insert(0, "1");
  const absl::StatusOr<absl::Duration> period = ParseDuration(time);
  if (!period.ok() || *period <= absl::ZeroDuration())
    return refuse("a time must follow the slash, such as s, m, h, d or 10s");

  const absl::Duration interval = *period / count;
  if (interval < absl::Microseconds(1)) return refuse("it is over the limit of 1000000/s");
  if (interval > absl::Hours(24 * 366)) return refuse("it is less than one start a year");
  return interval;
}

absl::Status CheckRate(std::string_view text) { return ParseRate(text).status(); }

absl::StatusOr<waybill::Priority> ParsePriority(std::string_view text) {
  const auto* found = std::ranges::find(kPriorityNames, absl::AsciiStrToLower(Absl(text)));
  if (found == kPriorityNames.end())
    return absl::InvalidArgumentError(Quoted(text) + " is not low, normal, high or urgent");
  return static_cast<waybill::Priority>(found - kPriorityNames.begin() + LOW);
}

std::string_view PriorityName(int priority) {
  return kPriorityNames[std::clamp<int>(priority, LOW, URGENT) - LOW];
}

absl::StatusOr<int> ParseTenantWeight(std::string_view text) {
  uint32_t weight = 0;
  if (absl::SimpleAtoi(Absl(text), &weight) && weight >= 1 && weight <= kMaxTenantWeight)
    return static_cast<int>(weight);
  return absl::InvalidArgumentError(
      absl::StrCat(Quoted(text), " is not a whole number from 1 to ", kMaxTenantWeight));
}

}  // namespace waybill::wire
