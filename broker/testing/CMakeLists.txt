waybill_library(testing
  SOURCES replay.cc test_broker.cc
  PUBLIC waybill::client
  PRIVATE waybill::calendar waybill::memory_store waybill::server)
target_include_directories(waybill_testing PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
