waybill_library(view
  SOURCES json.cc payloads.cc report.cc schema.cc text.cc
  PUBLIC waybill::client
  PRIVATE absl::str_format waybill::codegen)
