find_package(nlohmann_json CONFIG REQUIRED)

waybill_library(view
  SOURCES json.cc json_value.cc masking.cc payloads.cc report.cc schema.cc states.cc text.cc
  PUBLIC waybill::client
  PRIVATE absl::str_format nlohmann_json::nlohmann_json waybill::codegen)
