#pragma once

#include <string_view>

#include "absl/status/status.h"

// Topics and their patterns, as Subscription in message.proto defines them.
namespace waybill::wire {

// The destination of every event that a client publishes, and the source of what a broker sends itself.
inline constexpr const char* kBrokerName = "waybill";
// A typed event's method is this and its type's full name.
inline constexpr std::string_view kEventMethodPrefix = "waybill.event/";

absl::Status CheckTopic(std::string_view topic);
absl::Status CheckTopicPattern(std::string_view pattern);
bool TopicMatches(std::string_view pattern, std::string_view topic);
// Whether `wide` matches every topic that `narrow` does.
bool TopicPatternCovers(std::string_view wide, std::string_view narrow);

}  // namespace waybill::wire
