find_package(pugixml CONFIG REQUIRED)

waybill_library(import
  SOURCES document.cc dotnetmq.cc draft.cc routes.cc storage.cc
  PUBLIC absl::statusor
  PRIVATE pugixml::pugixml waybill::config)
