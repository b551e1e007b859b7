// Readers for options. rpc/wire/units.h has those for durations and sizes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "waybill/address.h"
#include "waybill/call_options.h"
#include "waybill/message.pb.h"
#include "waybill/message_id.h"

namespace waybill::cli {

absl::StatusOr<std::string> ReadText(std::string_view text);
// For a value whose emptiness would mean "not given", as an unset shell variable would make it.
absl::StatusOr<std::string> ReadNonEmpty(std::string_view text);

// The same, for a value that must be UTF-8.
absl::StatusOr<std::string> ReadUtf8(std::string_view text);

absl::StatusOr<std::string> ReadApplication(std::string_view text);
// An application, or a queue for another node, as TransitStatus in admin.proto names it.
absl::StatusOr<std::string> ReadQueue(std::string_view text);
absl::StatusOr<std::string> ReadNode(std::string_view text);
// A node, or a fleet.
absl::StatusOr<std::string> ReadNodePattern(std::string_view text);
absl::StatusOr<std::string> ReadRouteName(std::string_view text);
absl::StatusOr<std::string> ReadTopic(std::string_view text);
absl::StatusOr<std::string> ReadTopicPattern(std::string_view text);
absl::StatusOr<std::string> ReadMethod(std::string_view text);
absl::StatusOr<Address> ReadAddress(std::string_view text);
// HOST:PORT or unix:PATH.
absl::StatusOr<std::string> ReadListenAddress(std::string_view text);
// The same, or several with commas between.
absl::StatusOr<std::string> ReadBrokerAddresses(std::string_view text);
absl::StatusOr<MessageId> ReadId(std::string_view text);

// 1 or more.
absl::StatusOr<int64_t> ReadCount(std::string_view text);
// A count, or "unlimited", which is kUnlimited.
inline constexpr int64_t kUnlimited = INT64_MAX;
absl::StatusOr<int64_t> ReadLimit(std::string_view text);

absl::StatusOr<absl::Time> ReadTime(std::string_view text);
// A time, or a duration that counts back from now.
absl::StatusOr<absl::Time> ReadPastTime(std::string_view text);

// As the admin API takes a time: zero for none.
int64_t UnixMillisOf(std::optional<absl::Time> time);

absl::StatusOr<Delivery> ReadDelivery(std::string_view text);
absl::StatusOr<wire::Rule> ReadRule(std::string_view text);
std::string_view DeliveryName(Delivery delivery);

// NAME=VALUE.
using Header = std::pair<std::string, std::string>;
absl::StatusOr<Header> ReadHeader(std::string_view text);

}  // namespace waybill::cli
