waybill_library(config
  SOURCES application_tables.cc config.cc files.cc listen_address.cc network_tables.cc secret.cc section.cc
          security_tables.cc toml_value.cc
  PUBLIC waybill::wire
  PRIVATE tomlplusplus::tomlplusplus)
