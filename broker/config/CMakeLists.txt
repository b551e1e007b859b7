waybill_library(config
  SOURCES config.cc listen_address.cc network_tables.cc section.cc toml_value.cc
  PUBLIC waybill::wire
  PRIVATE tomlplusplus::tomlplusplus)
