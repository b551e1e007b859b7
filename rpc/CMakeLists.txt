waybill_library(wire
  SOURCES wire/address.cc wire/names.cc wire/units.cc
  PUBLIC waybill::wire_proto absl::status absl::statusor absl::strings absl::time)
target_include_directories(waybill_wire PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
