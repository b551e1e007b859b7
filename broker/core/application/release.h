#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "broker/core/schema/schema_types.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// What one build of a program offers. Instances with equal offers share one. It is immutable.
struct Release {
  // Of the offer and the account.
  uint64_t digest = 0;
  // Empty unless it is an application account.
  std::string account{};
  // Those that it names: as its handlers, or in the schema of an endpoint.
  std::set<std::string> methods{};
  // False for an instance that has no way to declare any, such as an endpoint.
  bool declares_subscriptions = false;
  std::vector<wire::Subscription> subscriptions{};
  // Both are absent if it offers no schema.
  std::optional<wire::Schema> schema{};
  std::optional<SchemaOutline> outline{};
};

}  // namespace waybill::core
