find_package(nlohmann_json CONFIG REQUIRED)

waybill_library(view
  SOURCES json.cc json_value.cc masking.cc payloads.cc report.cc schema.cc states.cc text.cc
          dead_letters.cc merge_patch.cc proto_files.cc sagas.cc
          protojson/parser.cc protojson/printer.cc protojson/scalars.cc protojson/types.cc
          protojson/well_known.cc
  PUBLIC waybill::client
  PRIVATE absl::str_format nlohmann_json::nlohmann_json waybill::codegen)
