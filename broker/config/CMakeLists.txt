find_package(nlohmann_json CONFIG REQUIRED)

waybill_library(config
  SOURCES application_settings.cc application_tables.cc broker_table.cc config.cc files.cc listen_address.cc
          network_tables.cc read_file.cc reload.cc secret.cc section.cc security_tables.cc toml_nesting.cc
          toml_value.cc telemetry_table.cc endpoint_headers.cc schedule_tables.cc
  PUBLIC waybill::wire
  PRIVATE absl::cleanup nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus waybill::calendar waybill::protojson)

file(READ application_settings.json descriptions)
file(CONFIGURE OUTPUT application_settings.inc CONTENT "R\"json(@descriptions@)json\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS application_settings.json)
target_include_directories(waybill_config PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
