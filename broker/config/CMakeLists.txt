waybill_library(config
  SOURCES config.cc listen_address.cc section.cc toml_value.cc
  PUBLIC waybill::wire
  PRIVATE tomlplusplus::tomlplusplus)
