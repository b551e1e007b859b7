#pragma once

#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "broker/gateways/endpoints/descriptors.h"
#include "waybill/message.pb.h"

namespace waybill::endpoints {

struct ReflectedSchema {
  wire::Schema schema{};
  // Why some methods have an empty placeholder for a message type, or OK.
  absl::Status error{};
};

// Makes a valid schema from the files that a server's reflection gave. A service whose file cannot be read
// keeps its name, methods and options. The same services and files always give the same bytes.
absl::StatusOr<ReflectedSchema> BuildSchema(const std::set<std::string>& services, FilesByName files);

}  // namespace waybill::endpoints
