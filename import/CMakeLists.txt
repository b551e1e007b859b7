find_package(pugixml CONFIG REQUIRED)

waybill_library(import
  SOURCES config_writer.cc document.cc dotnetmq.cc routes.cc storage.cc
  PUBLIC absl::statusor
  PRIVATE pugixml::pugixml waybill::config)
