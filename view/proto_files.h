#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "codegen/generate.h"
#include "view/json.h"
#include "waybill/message.pb.h"
#include "waybill/schema_check.h"

namespace waybill::view {

struct ParsedProtos {
  // It hosts every service of the files that were named, and none of their imports'.
  wire::Schema schema;
  std::vector<std::string> warnings;
};

// An error lists the first faults, one a line, as "file:line:column: what".
absl::StatusOr<ParsedProtos> ParseProtos(const codegen::ProtoFiles& protos);

std::vector<std::string> ServiceNames(const wire::Schema& schema);
JsonObject SchemaReportJson(const SchemaReport& report);

}  // namespace waybill::view
