#include "cli/values.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "broker/config/listen_address.h"
#include "broker/config/network_tables.h"
#include "rpc/wire/names.h"
#include "rpc/wire/topics.h"
#include "rpc/wire/units.h"
#include "rpc/wire/utf8.h"

namespace waybill::cli {
namespace {

absl::StatusOr<std::string> TextIf(const absl::Status& valid, std::string_view text) {
  if (!valid.ok()) return valid;
  return std::string(text);
}

absl::Status IsNot(std::string_view text, absl::string_view wanted) {
  return absl::InvalidArgumentError(absl::StrCat(wire::Quoted(text), " is not ", wanted));
}

}  // namespace

absl::StatusOr<std::string> ReadText(std::string_view text) { return std::string(text); }

absl::StatusOr<std::string> ReadNonEmpty(std::string_view text) {
  if (text.empty()) return absl::InvalidArgumentError("the value is empty");
  return std::string(text);
}

absl::StatusOr<std::string> ReadUtf8(std::string_view text) {
  if (wire::ValidUtf8(text) != text) return absl::InvalidArgumentError("it is not UTF-8");
  return ReadNonEmpty(text);
}

int64_t UnixMillisOf(std::optional<absl::Time> time) {
  return time ? std::max<int64_t>(absl::ToUnixMillis(*time), 1) : 0;
}

absl::StatusOr<std::string> ReadApplication(std::string_view text) {
  return TextIf(wire::CheckName("application", text), text);
}

absl::StatusOr<std::string> ReadQueue(std::string_view text) {
  absl::string_view rest = wire::Absl(text);
  if (absl::StartsWith(rest, "events/") && std::ranges::count(rest, '/') == 2)
    absl::ConsumeSuffix(&rest, "/transient");
  if (absl::ConsumePrefix(&rest, "results/") || absl::ConsumePrefix(&rest, "replies/") ||
      absl::ConsumePrefix(&rest, "events/"))
    return TextIf(wire::CheckName("node", std::string(rest)), text);
  if (absl::ConsumePrefix(&rest, "overflow/"))
    return TextIf(wire::CheckName("application", std::string(rest)), text);
  if (absl::StrContains(rest, '@')) absl::ConsumeSuffix(&rest, "/keyed");
  return TextIf(Address(std::string(rest)).Check(), text);
}

absl::StatusOr<std::string> ReadNode(std::string_view text) {
  return TextIf(config::CheckNodeName(text), text);
}

absl::StatusOr<std::string> ReadNodePattern(std::string_view text) {
  return TextIf(wire::CheckNodePattern(text), text);
}

absl::StatusOr<std::string> ReadRouteName(std::string_view text) {
  return TextIf(wire::CheckName("route", text), text);
}

absl::StatusOr<std::string> ReadTopic(std::string_view text) { return TextIf(wire::CheckTopic(text), text); }

absl::StatusOr<std::string> ReadTopicPattern(std::string_view text) {
  return TextIf(wire::CheckTopicPattern(text), text);
}

absl::StatusOr<std::string> ReadMethod(std::string_view text) {
  return TextIf(wire::CheckMethodName(text), text);
}

absl::StatusOr<Address> ReadAddress(std::string_view text) {
  Address address(text);
  if (absl::Status valid = address.Check(); !valid.ok()) return valid;
  return address;
}

absl::StatusOr<std::string> ReadListenAddress(std::string_view text) {
  return TextIf(config::CheckListenAddress(text), text);
}

absl::StatusOr<std::string> ReadBrokerAddresses(std::string_view text) {
  absl::Status status;
  for (const std::string& address : wire::SplitAddresses(text))
    status.Update(config::CheckListenAddress(address));
  return TextIf(status, text);
}

absl::StatusOr<MessageId> ReadId(std::string_view text) {
  return MessageId::Parse(std::string(absl::StripAsciiWhitespace(wire::Absl(text))));
}

absl::StatusOr<int64_t> ReadCount(std::string_view text) {
  int64_t count = 0;
  if (absl::SimpleAtoi(wire::Absl(text), &count) && count >= 1) return count;
  return IsNot(text, "a whole number from 1 up, in digits only");
}

absl::StatusOr<int64_t> ReadLimit(std::string_view text) {
  if (absl::EqualsIgnoreCase(wire::Absl(text), "unlimited")) return kUnlimited;
  if (absl::StatusOr<int64_t> count = ReadCount(text); count.ok()) return count;
  return IsNot(text, "a whole number from 1 up, or \"unlimited\"");
}

absl::StatusOr<absl::Time> ReadTime(std::string_view text) { return wire::ParseTime(text); }

absl::StatusOr<absl::Time> ReadPastTime(std::string_view text) {
  if (const absl::StatusOr<absl::Duration> ago = wire::ParseDuration(text); ago.ok())
    return absl::Now() - *ago;
  absl::StatusOr<absl::Time> time = wire::ParseTime(text);
  if (time.ok()) return time;
  return absl::InvalidArgumentError(
      absl::StrCat(time.status().message(), "; a duration such as 1h works too"));
}

absl::StatusOr<Delivery> ReadDelivery(std::string_view text) {
  for (const Delivery delivery : {Delivery::kPersistent, Delivery::kTransient, Delivery::kDirect}) {
    if (absl::EqualsIgnoreCase(wire::Absl(text), wire::Absl(DeliveryName(delivery)))) return delivery;
  }
  return IsNot(text, "persistent, transient or direct");
}

absl::StatusOr<wire::Rule> ReadRule(std::string_view text) {
  if (wire::Rule rule{}; wire::Rule_Parse(absl::AsciiStrToUpper(wire::Absl(text)), &rule)) return rule;
  return IsNot(text, "persistent, transient or direct");
}

std::string_view DeliveryName(Delivery delivery) {
  if (delivery == Delivery::kDirect) return "direct";
  return delivery == Delivery::kTransient ? "transient" : "persistent";
}

absl::StatusOr<Header> ReadHeader(std::string_view text) {
  const size_t equals = text.find('=');
  if (equals == 0 || equals == std::string_view::npos) return IsNot(text, "NAME=VALUE");
  return Header(text.substr(0, equals), text.substr(equals + 1));
}

}  // namespace waybill::cli
