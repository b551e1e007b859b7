find_package(nlohmann_json CONFIG REQUIRED)

# JSON to and from messages. waybill::testing links it, so it must need no library that users lack.
waybill_library(protojson
  SOURCES json_value.cc masking.cc protojson/parser.cc protojson/printer.cc protojson/scalars.cc protojson/types.cc
          protojson/well_known.cc text.cc
  PUBLIC waybill::client
  PRIVATE absl::str_format $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

waybill_library(view
  SOURCES dead_letters.cc events.cc journal.cc json.cc merge_patch.cc payloads.cc proto_files.cc redaction.cc report.cc
          run_changes.cc run_diagnosis.cc runs.cc sagas.cc schedules.cc schema.cc states.cc
  PUBLIC waybill::client waybill::protojson
  PRIVATE absl::str_format nlohmann_json::nlohmann_json waybill::codegen)
