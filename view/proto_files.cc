#include "view/proto_files.h"

#include "absl/strings/str_cat.h"
#include "codegen/call_rules.h"
#include "codegen/source_schema.h"
#include "rpc/wire/limits.h"

namespace waybill::view {
namespace {

absl::Status CheckCallOptions(const google::protobuf::FileDescriptor& file) {
  absl::Status status;
  for (int i = 0; i < file.service_count(); ++i) {
    for (int j = 0; j < file.service(i)->method_count(); ++j)
      status.Update(codegen::CallRulesOf(*file.service(i)->method(j)).status());
  }
  return status;
}

}  // namespace

absl::StatusOr<ParsedProtos> ParseProtos(const codegen::ProtoFiles& protos) {
  codegen::SourceSchema source;
  const auto files = source.Load(protos);
  if (!files.ok()) return files.status();
  for (const google::protobuf::FileDescriptor* file : *files) {
    if (absl::Status usable = CheckCallOptions(*file); !usable.ok()) return usable;
  }
  ParsedProtos parsed{.schema = SchemaOfFiles(*files), .warnings = source.warnings()};
  if (parsed.schema.ByteSizeLong() <= wire::kMaxSchemaBytes) return parsed;
  return absl::InvalidArgumentError(
      absl::StrCat("the schema is over the limit of ", wire::kMaxSchemaBytes, " bytes"));
}

std::vector<std::string> ServiceNames(const wire::Schema& schema) {
  std::vector<std::string> names;
  for (const wire::HostedService& hosted : schema.services()) names.push_back(hosted.name());
  return names;
}

JsonObject SchemaReportJson(const SchemaReport& report) {
  const auto node_json = [](const Journey::Unreachable& one) {
    return JsonObject().Text("node", one.node).Text("why", std::string(one.why.message()));
  };
  JsonObject json;
  json.Flag("compatible", report.compatible()).Texts("reasons", report.reasons).Texts("notes", report.notes);
  return json.Objects("unreachable", EachAsJson(report.unreachable, node_json));
}

}  // namespace waybill::view
